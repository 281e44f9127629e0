"""What every computation has: a checked request, its cost, and its reply."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, TypeVar

from spanwise import Intervals, Metric, Partition
from spanwise._engine.threads import Progress, stage
from spanwise.costs import Cost
from spanwise.errors import check_choice, within
from spanwise.metrics.metric import check_metric
from spanwise_service.runtime.encoding import Blocks
from spanwise_service.schemas.replies import Reply
from spanwise_service.schemas.requests import Options

Document = dict[str, Any]
"""A reply on its way to JSON. NumPy arrays stand for lists of numbers."""

BYTES_PER_NUMBER = 20

OptionsT = TypeVar("OptionsT", bound=Options)


class Operation(ABC, Generic[OptionsT]):
    """One request, checked in full when it is made, so that only the work remains."""

    name: ClassVar[str]
    path: ClassVar[str]
    summary: ClassVar[str]
    example: ClassVar[Document]
    """Options that suit the example data."""
    options_type: ClassVar[type[Options]]
    request_type: ClassVar[type[Options]]
    reply_type: ClassVar[type[Reply]]
    takes_gaps: ClassVar[bool] = False
    """Whether its data may have missing cells."""
    plot_kinds: ClassVar[tuple[str, ...]] = ("boxes", "profiles", "heatmap")
    """Those that a request's `plot` may ask for."""

    def __init__(self, options: OptionsT, sets: Mapping[str, Intervals]) -> None:
        self.options, self.sets, self.data = options, sets, sets["data"]
        self.plot_kind: str | None = options.given().get("plot")
        if self.plot_kind:
            check_choice("plot", self.plot_kind, self.plot_kinds)
        self.metric = self.choose_metric()
        self.check()

    def choose_metric(self) -> Metric:
        spec = self.options.given().get("metric")
        with within("metric"):
            chosen = spec.to_core() if spec else None
        return check_metric(self.data, chosen)

    def own_options(self) -> dict[str, Any]:
        """Those that were given, but for the metric and the plot."""
        given = self.options.given().items()
        return {name: value for name, value in given if name not in ("metric", "plot")}

    @abstractmethod
    def check(self) -> None:
        """Refuse options that do not fit the data."""

    @abstractmethod
    def cost(self) -> Cost: ...

    @abstractmethod
    def reply_bytes(self) -> int:
        """About how long its JSON will be."""

    @abstractmethod
    def run(self, memory: int, progress: Progress) -> Document:
        """The reply, computed within `memory` bytes."""

    def stored_bytes(self) -> int:
        """About how much a job's result will take in the store."""
        return self.reply_bytes()

    def sets_to_draw(self, reply: Document) -> Mapping[str, Intervals]:
        """The data as a picture of `reply` shows them."""
        return self.sets

    def run_in_full(self, memory: int, progress: Progress) -> Document:
        """The reply with its `Blocks` computed, where `run` leaves that to whoever reads them."""
        return {
            name: Blocks(list(value.arrays)) if isinstance(value, Blocks) else value
            for name, value in self.run(memory, progress).items()
        }

    def heading(self, warnings: list[str]) -> Document:
        """The fields that every reply has."""
        return {
            "metric": self.metric.to_dict(),
            "ids": ids_of(self.data),
            "features": self.data.features,
            "warnings": [
                *(said for data in self.sets.values() for said in data.warnings),
                *warnings,
            ],
        }

    def partition_bytes(self, k: int) -> int:
        numbers = self.data.n_features * (12 if self.metric.reads_moments(self.data) else 8)
        return len(self.data) * BYTES_PER_NUMBER + k * (numbers + 3) * BYTES_PER_NUMBER


def ids_of(data: Intervals) -> tuple[str, ...]:
    return data.ids or tuple(map(str, range(len(data))))


def describe(partition: Partition | None, progress: Progress) -> Document:
    if partition is None:
        return dict.fromkeys(("labels", "clusters", "quality", "model"))
    quality = partition.score(stage(progress, 0, 0.5))
    model = partition.make_model(stage(progress, 0.5, 1))
    return {
        "labels": partition.labels,
        "clusters": [cluster._asdict() for cluster in partition.clusters],
        "quality": quality._asdict(),
        "model": model.parts(),
    }
