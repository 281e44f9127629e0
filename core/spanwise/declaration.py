"""How a method is declared. Its schemas, routes, jobs, command and downloads follow from that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np

from spanwise._engine.threads import Progress, no_progress, stage
from spanwise.costs import Cost
from spanwise.data.intervals import Intervals
from spanwise.errors import invalid_parameter
from spanwise.metrics.metric import DEFAULT_METRIC, Metric, check_metric
from spanwise.options import REQUIRED, Options, option, python_only
from spanwise.parts import Parts
from spanwise.reply_fields import Columns, Document, Fields, ReplyPieces, as_json_value

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

BYTES_PER_NUMBER = 20
"""About what a number takes in JSON."""

Download = Callable[[], Iterator[bytes]]

_RUNNING = 0.95  # of the progress. The rest is for describing the result


@dataclass(kw_only=True)
class MethodOptions(Options):
    """The base of a method's options.

    Attributes:
        progress: Is told the share of the work done. Only Python callers have it.

    Examples:
        >>> from spanwise.methods import METHODS, MethodOptions
        >>> issubclass(METHODS["kmeans"].options_type, MethodOptions)
        True
    """

    progress: Progress = python_only(
        "A function that is told the share of the work done. Raise in it to stop.", no_progress
    )


def metric_option() -> Any:
    """Declares a method's option `metric`, whose type is `Metric | str | None`.

    Returns:
        The field.

    Examples:
        >>> from spanwise.methods import metric_option
        >>> metric_option().default is None
        True
    """
    return option("How objects are compared. Default: `mu_sigma` with `scale: range`.")


def k_option() -> Any:
    """Declares a clustering's required option `k`."""
    return option("The number of clusters.", REQUIRED, least=1)


def seed_option() -> Any:
    """Declares a method's option `seed`."""
    return option("Seeds the random starts.", 0, least=0, most=2**64 - 1)


class ObjectsReply(Fields):
    """The fields that every reply has. A method's reply adds attributes of its result to them.

    Examples:
        >>> from spanwise.methods import ObjectsReply
        >>> list(ObjectsReply.annotations())
        ['ids', 'features', 'warnings']
    """

    ids: list[str]
    features: list[str] | None = None
    warnings: list[str]


class _Measured(Fields):
    metric: Annotated[Metric, "The metric used, with its defaults filled in."]


class Reply(ObjectsReply, _Measured):
    """The fields of every reply whose method has a metric.

    Examples:
        >>> from spanwise.methods import Reply
        >>> list(Reply.annotations())
        ['metric', 'ids', 'features', 'warnings']
    """


class Method[OptionsT: MethodOptions, ResultT](ABC):
    """A computation, declared once. An instance is one call, checked in full but not yet run.

    Args:
        data: The objects.
        options: An instance of `options_type`.

    Attributes:
        name: Names its command, its kind of job and its operation in the OpenAPI document.
        path: Its route.
        summary: What it does, in a few words.
        example: Options, as JSON, that suit four objects with two features.
        options_type: The dataclass of its options.
        reply_type: The fields of its reply.
        takes_gaps: Whether its data may have missing cells.
        gives_model: Whether its reply holds a `model`.
        formats: The download formats that it may offer.
        plot_kinds: The pictures that its reply has. The first is the default.
        columns: Maps each field of the reply that has an entry for each object to its column in
            downloads, or to a function that makes its columns.
        metric: The metric that this call uses.
        spare_memory: The bytes that it may use beyond its `cost`, if its caller limits that.
        parts: What `run` may give independent steps to, so that a job can spread them over workers.

    Examples:
        >>> from spanwise.methods import METHODS
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> call = METHODS["kmeans"].from_json({"data": data}, {"k": 2})
        >>> call.cost().seconds < 1, call.compute_reply()["labels"].tolist()
        (True, [0, 0, 1])
    """

    name: ClassVar[str]
    path: ClassVar[str]
    summary: ClassVar[str]
    example: ClassVar[Mapping[str, Any]]
    options_type: ClassVar[type[MethodOptions]]
    reply_type: ClassVar[type[ObjectsReply]]
    takes_gaps: ClassVar[bool] = False
    gives_model: ClassVar[bool] = False
    formats: ClassVar[tuple[str, ...]] = ("csv", "parquet")
    plot_kinds: ClassVar[tuple[str, ...]] = ("boxes", "profiles", "silhouette", "heatmap")
    columns: ClassVar[Columns] = {"labels": "label"}

    def __init__(self, data: Intervals, options: OptionsT) -> None:
        self.data, self.options = data, options
        self.spare_memory: int | None = None
        self.parts = Parts()
        self._data_warnings = list(getattr(data, "warnings", ()))
        self.metric = self.choose_metric()
        self.check()

    @classmethod
    def from_json(cls, sets: Mapping[str, Intervals], options: Mapping[str, Any]) -> Self:
        """Makes a call from its `options` as JSON, and its data `sets`: `data`, and any others."""
        given = {**options, **sets}
        for each in cls.options_type.offered():
            if each.name in options and hasattr(each.kind, "from_dict"):
                given[each.name] = each.kind.from_dict(options[each.name])
        return cls(given.pop("data"), cls.options_type.from_arguments(**given))  # type: ignore[arg-type]

    @classmethod
    def usual_metric(cls, options: Mapping[str, Any]) -> Metric:
        """The metric of a call that names none, and has these other `options`."""
        return DEFAULT_METRIC

    def choose_metric(self) -> Metric:
        """The metric to use: that of the options, if it suits the data."""
        given = getattr(self.options, "metric", None)
        usual = self.usual_metric(vars(self.options))
        return check_metric(self.data, usual if given is None else given)

    @abstractmethod
    def check(self) -> None:
        """Raises an `InputError` for options that do not fit the data. It must take little time."""

    @abstractmethod
    def cost(self) -> Cost:
        """Estimates the time and the memory that the call needs."""

    def full_cost(self) -> Cost:
        """Its `cost`, with that of whatever the options add to every such method's reply."""
        return self.cost()

    def reply_bytes(self) -> int:
        """Estimates the length of its reply as JSON: by default, that of its ids and `columns`."""
        return len(self.data) * (1 + len(self.columns)) * BYTES_PER_NUMBER

    def stored_bytes(self) -> int:
        """Estimates the room that its reply takes as a job's result."""
        return self.reply_bytes()

    @abstractmethod
    def run(self, progress: Progress) -> ResultT:
        """Computes the result, and tells `progress` the share done many times a second."""

    @classmethod
    def warm_up_steps(cls) -> list[Callable[[], object]]:
        """Small calls that compile the kernels that it needs. By default, its `example`."""
        return [cls.from_json({"data": warm_up_data(64)}, cls.example).compute_reply]

    def result(self) -> ResultT:
        """Runs the call for a Python caller. The result remembers it, for its report."""
        found = self.run(self.options.progress)
        self.options = copy(self.options)
        self.options.progress = no_progress  # the caller's may not be fit to keep, or to pickle
        vars(found)["_call"] = self
        return found

    def compute_reply(
        self, progress: Progress = no_progress, leave_out: Collection[str] = ()
    ) -> Document:
        """Runs the call, and gives its reply without the fields in `leave_out`."""
        result = self.run(stage(progress, 0, _RUNNING))
        return self.reply(result, stage(progress, _RUNNING, 1), leave_out)

    def reply(self, result: ResultT, progress: Progress, leave_out: Collection[str]) -> Document:
        """Reads each field of `reply_type` from the attribute of that name in `result`."""
        reply: Document = {
            "metric": getattr(result, "metric", self.metric).to_dict(),
            "ids": self.data.ids_or_places,
            "features": self.data.features,
            "warnings": [*self._data_warnings, *getattr(result, "warnings", ())],
        }
        if not issubclass(self.reply_type, Reply):
            del reply["metric"]
        for name in self.reply_type.annotations():
            if name not in reply and name not in leave_out:
                reply[name] = as_json_value(getattr(result, name))
        return reply

    def offers(self, format: str) -> bool:
        """Whether this call's reply will have a download in `format`."""
        return format in self.formats

    @classmethod
    def findings(cls, reply: Document) -> list[str]:
        """What the command line says of a `reply`, a line at a time."""
        return []

    @classmethod
    def table(cls, reply: ReplyPieces) -> "Iterator[pl.DataFrame]":
        """A `reply` as a table, in pieces: by default, each object's id, `columns` and keys."""
        from spanwise import export  # here, since it loads Polars

        return export.object_table(reply, cls.columns)

    @classmethod
    def cluster_downloads(cls, reply: ReplyPieces) -> dict[str, Download]:
        """As `downloads`, for the table of the clusters in a `reply`."""
        from spanwise import export

        if "labels" not in reply:
            raise invalid_parameter("table", "this result has no clusters. Leave it out.")
        return {
            format: partial(write, export.cluster_table(reply))
            for format, write in export.WRITERS.items()
        }

    def explanation_of(self, reply: Document) -> Document | None:
        """The explanation of any clusters in a `reply`, even if none was asked for."""
        return None

    def report(self, reply: Document, reading: Mapping[str, Any] | None = None) -> str:
        """One HTML page about a `reply`. `reading` is the summary of how its data were read."""
        from spanwise import report_page  # here, since it loads Matplotlib and Polars

        return report_page.write(self, reply, reading)

    @classmethod
    def downloads(cls, reply: ReplyPieces) -> dict[str, Download]:
        """For each format that a `reply` has, a function that gives the pieces of that file."""
        from spanwise import export

        return {
            format: partial(write, cls.table(reply)) for format, write in export.WRITERS.items()
        }

    def draw(self, reply: Document, kind: str, features: Sequence[str]) -> "Figure":
        """Draws a `reply` as one `kind` of picture. `features` names the two axes of `boxes`."""
        labels = reply.get("labels")
        return picture(self.data, kind, labels=labels, metric=self.metric, features=features)


METHODS: dict[str, type[Method[Any, Any]]] = {}
"""Every method, by its name. `methods.register` adds one."""


def picture(data: Intervals, kind: str | None, **subject: Any) -> "Figure":
    """Calls `plots.draw`, which is imported only now, since it loads Matplotlib."""
    from spanwise import plots

    return plots.draw(data, kind, **subject)


def warm_up_data(count: int, has_moments: bool = False) -> Intervals:
    """`count` random objects with two features, classes and histograms."""
    lower = np.random.default_rng(0).random((count, 2))
    moments = lower if has_moments else None
    return Intervals(
        lower, lower + 1, moments, moments, classes=range(count), histograms=[[1, 2]] * 2
    )
