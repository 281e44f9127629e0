"""What the methods that divide objects into k clusters have in common."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.blocks import LANES
from spanwise._engine.threads import Progress, paused_at, stage
from spanwise.clustering.exemplars import exemplar_numbers
from spanwise.clustering.explaining.explanation import (
    EXPLAINED_COLUMNS,
    ExplanationFields,
    explaining_cost,
    explanation_bytes,
)
from spanwise.clustering.model import Model
from spanwise.clustering.model_partition import ModelPartition
from spanwise.clustering.partition import Cluster, Partition
from spanwise.clustering.prototypes.centres import TERMS_PER_CELL
from spanwise.costs import SECONDS_PER_CELL, Cost, pairs_cost, terms_cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import BYTES_PER_NUMBER, Method, MethodOptions, Reply
from spanwise.errors import all_of, counted, invalid_parameter
from spanwise.metrics.metric import Metric
from spanwise.options import Option, option
from spanwise.parts import Piece
from spanwise.quality import Quality
from spanwise.quality.by_prototypes import MOST_CLUSTERS
from spanwise.quality.pairs import FEWEST_REFERENCES
from spanwise.quality.sampling import PAIRS, sample_size
from spanwise.reply_fields import Document, ReplyPieces, as_json_value

if TYPE_CHECKING:
    import polars as pl

_SENTENCES_SAID = 50
_SECONDS_PER_CLUSTER = 10e-6  # to describe it
_SECONDS_PER_MATCH = 0.3e-9  # of one cluster with one class


@dataclass(kw_only=True)
class PartitionOptions(MethodOptions):
    """The base of a clustering's options.

    Attributes:
        explain: Whether its reply has an `explanation`.

    Examples:
        >>> from spanwise.methods import PartitionOptions
        >>> PartitionOptions().explain
        False
    """

    explain: bool = option(
        "Also say what sets the clusters apart, and which objects are odd.", False
    )


OptionalExplanation = Annotated[ExplanationFields | None, "With `explain`."]


class PartitionReply(Reply):
    """The fields of a reply whose result is a `Partition`.

    Examples:
        >>> from spanwise.methods import PartitionReply
        >>> list(PartitionReply.annotations())[-5:]
        ['labels', 'clusters', 'quality', 'model', 'explanation']
    """

    labels: Annotated[list[int], "From 0, in order of first appearance."]
    clusters: list[Cluster]
    quality: Quality
    model: Model
    explanation: OptionalExplanation = None


class PartitionsByK:
    """A method's partitions at each of `ks`, for tuning. Here each k is a run of its own.

    A method that can share work among them has a subclass. It is made with what `share` gave.
    """

    cophenetic: float | None = None
    """The correlation of their tree, if they are cuts of one."""

    def __init__(self, method: "ClusteringMethod[Any, Any]", shared: Piece) -> None:
        self.method = method

    @staticmethod
    def share(method: "ClusteringMethod[Any, Any]", ks: Sequence[int], progress: Progress) -> Piece:
        """Does the work that the partitions at all `ks` have in common."""
        return {}

    @staticmethod
    def costs(method: "ClusteringMethod[Any, Any]", ks: Sequence[int]) -> list[Cost]:
        """The cost of each step of making and scoring them."""
        return [method.varied(k=k).cost() for k in ks]

    def partition(self, k: int, progress: Progress) -> Partition:
        """The partition into `k` clusters."""
        call = self.method.varied(k=k)
        call.check()
        partition: Partition = call.run(progress)
        return partition

    def labels(self, k: int, progress: Progress) -> Ints:
        """The labels of that partition."""
        return self.partition(k, progress).labels


class PartitionMethod[OptionsT: MethodOptions, ResultT](Method[OptionsT, ResultT]):
    """A `Method` whose result is a `Partition`, or holds one."""

    reply_type: ClassVar[type[Reply]] = PartitionReply
    gives_model = True
    _exemplar_count = 0

    @property
    def explains(self) -> bool:
        """Whether its reply is to have an `explanation`."""
        return bool(getattr(self.options, "explain", False))

    @property
    def likely_k(self) -> int:
        """About how many clusters there will be."""
        return getattr(self.options, "k", None) or 1

    def full_cost(self) -> Cost:
        """Its `cost`, with that of any explanation."""
        if not self.explains:
            return self.cost()
        return self.cost().then(explaining_cost(self.data, self.metric, self.likely_k))

    def result(self) -> ResultT:
        """Runs the call for a Python caller, and explains the result if that was asked for."""
        progress, found = self.options.progress, super().result()
        if self.explains and (partition := self.partition_of(found)) is not None:
            partition.explain(paused_at(progress, 1))
            partition._shows_explanation = True
        return found

    def partition_of(self, result: ResultT) -> Partition | None:
        """The partition that a `result` is, or holds."""
        assert isinstance(result, Partition)
        return result

    def reply_bytes(self) -> int:
        """Estimates the length of a `PartitionReply` as JSON."""
        return self.partition_bytes(self.likely_k) + self.model_bytes()

    def model_bytes(self) -> int:
        """Estimates the length of what its model holds beside prototypes and exemplars."""
        return 0

    def partition_bytes(self, k: int) -> int:
        """That length for `k` clusters. Exemplars count only once they have been found."""
        exemplars = self._exemplar_count * exemplar_numbers(self.data, self.metric)
        explained = explanation_bytes(self.data, k) * self.explains
        return partition_bytes(self.data, self.metric, k) + exemplars * BYTES_PER_NUMBER + explained

    def reply(self, result: ResultT, progress: Progress, leave_out: Collection[str]) -> Document:
        """First computes the quality and the model, so that this work can be stopped too."""
        partition = self.partition_of(result)
        model_warnings = []
        if partition is not None and "quality" in self.reply_type.annotations():
            partition.score(stage(progress, 0, 0.5))
            if "model" not in leave_out:
                model = partition.make_model(stage(progress, 0.5, 1))
                model_warnings, self._exemplar_count = model.warnings, len(model.exemplars or ())
        reply = super().reply(result, progress, [*leave_out, "explanation"])
        reply["warnings"] += model_warnings
        if partition is not None and self.explains:
            reply["explanation"] = as_json_value(partition.explain(paused_at(progress, 1)))
        return reply

    def explanation_of(self, reply: Document) -> Document | None:
        """That in the `reply`, or else one made from its labels and its model."""
        chosen = reply.get("best", reply)
        if reply.get("explanation") or chosen["labels"] is None:
            return reply.get("explanation")
        model, labels = Model.from_dict(chosen["model"]), np.asarray(chosen["labels"])
        found: Document = ModelPartition(self.data, model, labels).explanation._asdict()
        return found

    @classmethod
    def table(cls, reply: ReplyPieces) -> "Iterator[pl.DataFrame]":
        """Each object's id, label, any explanation, other `columns` and keys."""
        from spanwise import export

        return export.object_table(reply, {"labels": "label", **EXPLAINED_COLUMNS, **cls.columns})

    @classmethod
    def findings(cls, reply: Document) -> list[str]:
        """The number of clusters in a `reply`, and their indices."""
        if reply["labels"] is None:
            return []
        indices = {name: at for name, at in reply["quality"].items() if isinstance(at, float)}
        scores = "".join(f"; {name} {value:.3f}" for name, value in indices.items())
        found = f"Found {counted(int(reply['labels'].max()) + 1, 'cluster')}{scores}."
        return [found, *explained_lines(reply)]


def explained_lines(reply: Document) -> list[str]:
    """What the command line says of any explanation in a `reply`."""
    if not (explanation := reply.get("explanation")):
        return []
    sentences = enumerate(explanation["sentences"][:_SENTENCES_SAID])
    lines = [f"Cluster {label}: {_one_line(sentence)}" for label, sentence in sentences]
    return [*lines, f"Odd for their cluster: {counted(len(explanation['outliers']), 'object')}."]


def _one_line(text: str) -> str:
    """Without the control characters that a feature's name may hold."""
    return "".join(each if each.isprintable() else " " for each in text)


class GivenPartition(PartitionMethod[PartitionOptions, Partition]):
    """Stands for the call behind a partition of `data` that came from labels, or from a cut."""

    summary, options_type = "Clusters", PartitionOptions

    def __init__(self, data: Intervals, options: PartitionOptions, metric: Metric) -> None:
        super().__init__(data, options)
        self.metric = metric

    def check(self) -> None:
        """There are no options to check."""

    def cost(self) -> Cost:
        return Cost()

    def run(self, progress: Progress) -> Partition:
        raise TypeError("Its partition is given.")


class ClusteringMethod[OptionsT: MethodOptions, ResultT](PartitionMethod[OptionsT, ResultT]):
    """A `Method` that has the options `k` and `metric`, and whose result is a `Partition`.

    Tuning and `spanwise cluster` offer each one that is registered, with its options.

    Attributes:
        untuned_options: Those that tuning does not pass on.
        builds_tree: Whether its partitions are cuts of a tree.
        partitions_type: How tuning gets its partitions at several k.

    Examples:
        >>> from spanwise.methods import METHODS, ClusteringMethod
        >>> [name for name, each in METHODS.items() if issubclass(each, ClusteringMethod)]
        ['hierarchical', 'kmeans', 'mixture', 'spectral']
    """

    untuned_options: ClassVar[tuple[str, ...]] = ("k", "metric")
    builds_tree: ClassVar[bool] = False
    partitions_type: ClassVar[type[PartitionsByK]] = PartitionsByK

    @property
    def tuning_warnings(self) -> list[str]:
        """Reasons to doubt the k that tuning would choose for this call."""
        return []

    def varied(self, **changes: Any) -> Self:
        """The same call with `changes` to its options, not checked against the data."""
        varied = copy(self)
        varied.options = replace(self.options, **changes)
        varied.metric = changes.get("metric", self.metric)
        return varied

    def on(self, rows: Ints) -> Self:
        """The same call on some `rows` of its data, not checked against them."""
        part = copy(self)
        part.data = self.data.take(rows)
        return part


CLUSTERING_METHODS: dict[str, type[ClusteringMethod[Any, Any]]] = {}
"""The methods that tuning and `spanwise cluster` choose among. The first is their default."""


def joint_options() -> list[Option]:
    """Lists the options of all clustering methods, for an interface that chooses among them.

    Returns:
        Each option once, with no default. Unless all methods have it, its help names those that do.

    Examples:
        >>> from spanwise.methods import joint_options
        >>> [each.help for each in joint_options() if each.name == "seed"]
        ['For `kmeans`, `mixture` and `spectral`. Seeds the random starts. Default 0.']
    """
    joint: dict[str, Option] = {}
    owners: dict[str, dict[str, list[str]]] = {}  # of each option, by what it means to them
    for method in CLUSTERING_METHODS.values():
        for each in method.options_type.offered():
            joint.setdefault(each.name, each)
            owners.setdefault(each.name, {}).setdefault(each.help, []).append(f"`{method.name}`")

    def help_for(name: str) -> str:
        if len(_methods_with(name)) == len(CLUSTERING_METHODS):
            return joint[name].help
        return " ".join(f"For {all_of(them)}. {help}" for help, them in owners[name].items())

    return [each._replace(default=None, help=help_for(name)) for name, each in joint.items()]


def refuse_options_of_others(method: str, names: Iterable[str]) -> None:
    """Checks that a clustering method has each of some options.

    Args:
        method: Its name.
        names: The options that a caller gave.

    Raises:
        InputError: If only other methods have one of them.

    Examples:
        >>> from spanwise.methods import refuse_options_of_others
        >>> refuse_options_of_others("kmeans", ["linkage"])
        Traceback (most recent call last):
        spanwise.errors.InputError: linkage: is for method hierarchical. Use that, or leave it out.
    """
    for name in names:
        owners = _methods_with(name)
        if owners and method not in owners:
            raise invalid_parameter(
                name, f"is for method {' or '.join(owners)}. Use that, or leave it out."
            )


def _methods_with(option_name: str) -> list[str]:
    return [
        name
        for name, method in CLUSTERING_METHODS.items()
        if any(each.name == option_name for each in fields(method.options_type))
    ]


def partition_bytes(data: Intervals, metric: Metric, k: int) -> int:
    """About how long the labels, clusters and model of `k` clusters are as JSON."""
    numbers_per_cluster = 3 + data.n_features * (12 if metric.reads_moments(data) else 8)
    return (len(data) + k * numbers_per_cluster) * BYTES_PER_NUMBER


def describing_cost(data: Intervals, metric: Metric, k: int) -> Cost:
    """The cost of the `clusters` and `quality` of a partition into `k`."""
    count, classes = len(data), len(set(data.classes or ()))
    references = min(count, PAIRS / sample_size(count) + FEWEST_REFERENCES * k)
    pairs = 1.5 * sample_size(count) * references + 2 * min(k, MOST_CLUSTERS) ** 2 + 30 * count
    matching = min(k, classes) * (k + classes) * _SECONDS_PER_MATCH
    serial = k * (_SECONDS_PER_CLUSTER + data.n_features * SECONDS_PER_CELL) + matching
    cost = pairs_cost(data, metric, pairs, more_terms=10).then(Cost(serial))
    return cost.then(prototypes_cost(data, metric, k))


def prototypes_cost(data: Intervals, metric: Metric, k: int) -> Cost:
    """The cost of finding the best prototypes of `k` clusters."""
    if metric.centre is None:
        return pairs_cost(data, metric, len(data) * min(LANES + len(data) / k, 1000))
    return terms_cost(len(data) * data.n_features * TERMS_PER_CELL[metric.centre])
