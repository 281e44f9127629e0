"""Serves the app under a path prefix, whether or not a proxy has taken that off."""

from starlette.types import ASGIApp, Receive, Scope, Send


class UnderPrefix:
    """Every path then starts with `prefix`, which is the request's `root_path`, as ASGI has it."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and self._prefix:
            path = f"{scope['path']}/" if scope["path"] == self._prefix else scope["path"]
            if not path.startswith(f"{self._prefix}/"):
                path = self._prefix + path
            scope.update(path=path, root_path=self._prefix)
        await self._app(scope, receive, send)
