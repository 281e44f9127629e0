"""One call of a method, as the service runs it: within a memory limit, and with its picture."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

from spanwise import Intervals
from spanwise.errors import invalid_parameter
from spanwise.methods import Blocks, Cost, Document, Method, Progress, ReplyPieces
from spanwise.options import Choices

MethodType = type[Method[Any, Any]]


class Operation:
    """A request that has been checked in full, so that only the work remains.

    `sets` are its data by their roles, and `plot_kind` is the picture that its reply is to have.
    """

    def __init__(
        self, method: Method[Any, Any], sets: Mapping[str, Intervals], plot_kind: str | None = None
    ) -> None:
        self.method, self.sets, self.plot_kind = method, sets, plot_kind

    @classmethod
    def from_json(
        cls, kind: MethodType, options: Mapping[str, Any], sets: Mapping[str, Intervals]
    ) -> Self:
        """Checks a request to the method `kind`: its `options` as JSON, and its data `sets`."""
        own = dict(options)
        plot_kind = own.pop("plot", None)
        if plot_kind is not None:
            check_plot_kind(kind, "plot", plot_kind)
        return cls(kind.from_json(sets, own), sets, plot_kind)

    @cached_property
    def cost(self) -> Cost:
        """The method's estimate."""
        return self.method.full_cost()

    def run(self, memory: int, progress: Progress) -> Document:
        """The reply, computed within `memory` bytes. Its `Blocks` are computed as they are read."""
        self.method.spare_memory = memory - self.cost.memory
        return self.method.compute_reply(progress)

    def run_in_full(self, memory: int, progress: Progress) -> Document:
        """As `run`, with the `Blocks` computed too."""
        return {
            name: Blocks(list(value.arrays)) if isinstance(value, Blocks) else value
            for name, value in self.run(memory, progress).items()
        }

    def draw(
        self, reply: Document, kind: str | None, format: str, features: Sequence[str] = ()
    ) -> bytes:
        """A picture of its `reply`, as a file in `format`. `features` are the axes of boxes.

        A server calls this in another process: Matplotlib holds the GIL, and is not thread-safe.
        """
        from spanwise import plots

        if kind is None:
            kind = "boxes" if features else self.method.plot_kinds[0]
        check_plot_kind(type(self.method), "kind", kind)
        return plots.render(self.method.draw(reply, kind, features), format)

    def picture_field(self, reply: Document) -> Document:
        """What the request's `plot` adds to its `reply`."""
        return {"svg": self.draw(reply, self.plot_kind, "svg").decode()}


def check_plot_kind(method: MethodType, field: str, kind: str) -> None:
    """Refuses a `kind` of picture that the `method` does not have. `field` asked for it."""
    if kind not in method.plot_kinds:
        raise invalid_parameter(
            field, f"{method.name} has no {kind} plot. Use one of: {', '.join(method.plot_kinds)}."
        )


TABLES = Choices("Table", ("objects", "clusters"))
TABLE_HELP = "`clusters` gives a row for each cluster, in place of the usual rows."


def download(
    method: MethodType, reply: ReplyPieces, field: str, format: str, table: str = "objects"
) -> Iterator[bytes]:
    """The pieces of a `method`'s `reply` in `format`, if it has that. `field` asked for it."""
    downloads = method.cluster_downloads(reply) if table == "clusters" else method.downloads(reply)
    if format not in downloads:
        raise invalid_parameter(
            field, f"this result has no {format}. Use {' or '.join(downloads)}."
        )
    return downloads[format]()
