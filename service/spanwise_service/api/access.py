"""Decides who is calling, before any route sees the request."""

import hmac
import re
from hashlib import sha256
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from spanwise_service.api.responses import problem_response
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.runtime.settings import Settings

DOCS_FILES = "/docs/static"
_OPEN_PATHS = {"/", "/health", "/ready", "/serving", "/docs", "/openapi.json"}


def is_loopback(host: str) -> bool:
    """Whether `host` is an address or a name of this machine alone."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    """Puts the caller's `owner` into the request's state. A path is closed unless listed open."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._any_host = settings.allow_anonymous
        # Digests are all of one length, so comparing them does not betray a key's.
        self._owners = [
            (sha256(key.encode()).digest(), owner) for key, owner in settings.owners_by_key.items()
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and not _is_open(scope["path"].removeprefix(scope["root_path"])):
            try:
                scope.setdefault("state", {})["owner"] = self._owner(Headers(scope=scope))
            except RefusalError as refusal:
                app = problem_response(refusal)
        await app(scope, receive, send)

    def _owner(self, headers: Headers) -> str:
        if not self._owners:
            self._refuse_web_pages(headers)
            return "default"
        scheme, _, key = headers.get("authorization", "").partition(" ")
        given = sha256(key.strip().encode("latin-1")).digest()
        matches = [owner for known, owner in self._owners if hmac.compare_digest(known, given)]
        if scheme.lower() != "bearer" or not matches:
            raise RefusalError(
                "unauthorized", "The key is missing or wrong. Send `Authorization: Bearer <key>`."
            )
        return matches[0]

    def _refuse_web_pages(self, headers: Headers) -> None:
        """With no key to lack, a page in the user's browser could otherwise use the service."""
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        name = re.sub(r":\d*$", "", host).strip("[]")
        if not (self._any_host or is_loopback(name)) or (origin and origin.split("//")[-1] != host):
            raise RefusalError(
                "foreign_origin",
                "Without keys, only local callers and the service's own pages are served. "
                "Call it as 127.0.0.1 or localhost, or set SPANWISE_API_KEYS.",
            )


def _is_open(path: str) -> bool:
    return path in _OPEN_PATHS or path.startswith(f"{DOCS_FILES}/")
