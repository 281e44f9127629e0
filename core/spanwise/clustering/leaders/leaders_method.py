"""Rough leaders as a method: its options, estimate and reply."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.threads import Progress, no_progress, paused_at
from spanwise.clustering.clustering_method import (
    PartitionMethod,
    PartitionOptions,
    PartitionReply,
    describing_cost,
)
from spanwise.clustering.leaders.scan import BYTES_PER_LEADER, Scanned, Thresholds, scan
from spanwise.clustering.leaders.thresholds import FARTHEST, SAMPLED, choose_upper
from spanwise.clustering.model import Model
from spanwise.clustering.partition import Partition
from spanwise.clustering.prototypes import Prototypes, in_data_units
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.clustering.under_model import check_init_model, joined, prepare_under
from spanwise.costs import Cost, pairs_cost, preparing_cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import BYTES_PER_NUMBER, metric_option
from spanwise.errors import InputError, counted, invalid_parameter
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData, calibrate
from spanwise.metrics.saturation import comparison_warnings
from spanwise.options import option, taking
from spanwise.reply_fields import Columns, Document

if TYPE_CHECKING:
    import pandas as pd

MOST_LEADERS = 10_000
_NEARLY_ALL, _ALWAYS_ALLOWED = 0.9, 100  # as a share of the objects, and as a number of leaders
_BOUNDARIES_PER_OBJECT, _BOUNDARIES_ALWAYS_ALLOWED = 32, 1_000_000

_TRIED = 2048  # objects, to estimate the number of leaders
_USUAL_LEADERS, _USUAL_BOUNDARY = 20, 3
_SECONDS_TO_CHOOSE, _SECONDS_PER_OBJECT, _BYTES_PER_LIST = 12e-3, 0.15e-6, 100


@dataclass
class LeadersOptions(PartitionOptions):
    """The options of `leaders`."""

    metric: Metric | str | None = metric_option()
    _: KW_ONLY
    lower_threshold: float | None = option(
        "An object within this distance of a leader joins the nearest for certain. Default: half "
        "of the upper one.",
        least=0,
        most=FARTHEST,
    )
    upper_threshold: float | None = option(
        "An object beyond this distance from every leader becomes one. Default: twice the lower "
        "one, or with neither, where a sample's distances show a gap between groups.",
        least=0,
        most=FARTHEST,
    )
    init_model: Model | None = option(
        "An earlier model, whose scan this goes on with: from its leaders, which keep their "
        "numbers, and under its metric, scaling and thresholds."
    )

    def given_thresholds(self) -> Thresholds | None:
        """Those that were given, or that follow from them or from `init_model`."""
        lower, upper, model = self.lower_threshold, self.upper_threshold, self.init_model
        if model is not None and model.thresholds is not None:
            earlier = Thresholds(*model.thresholds.tolist())
            upper = max(earlier.upper, lower or 0) if upper is None else upper
            lower = min(earlier.lower, upper) if lower is None else lower
        if upper is None:
            return None if lower is None else Thresholds(lower, min(2 * lower, FARTHEST))
        return Thresholds(upper / 2 if lower is None else lower, upper)


class Leaders(Partition):
    """The result of `leaders`: a `Partition` whose prototypes are the leaders.

    Attributes:
        leaders: The objects that became leaders, in the order of their labels. Those of an
            `init_model` come before them, and are not listed.
        lower_threshold: The one that was used.
        upper_threshold: Likewise.

    Examples:
        >>> data = sw.Intervals([[0], [5], [3]], [[1], [6], [4]])
        >>> found = sw.leaders(data, "hausdorff", lower_threshold=1, upper_threshold=4)
        >>> found.leaders.tolist(), found.labels.tolist(), found.boundary
        ([0, 1], [0, 1, 1], [[], [], [0]])
    """

    def __init__(
        self,
        prepared: PreparedData,
        scanned: Scanned,
        thresholds: Thresholds,
        earlier: Intervals | None,
        doubts: Sequence[str],
    ) -> None:
        super().__init__(prepared, scanned.labels)
        self._scanned, self._earlier, self._doubts = scanned, earlier, doubts
        self.leaders = scanned.founders
        self.lower_threshold, self.upper_threshold = thresholds

    @cached_property
    def boundary(self) -> list[list[int]]:
        """For each object, the other clusters that it may belong to."""
        labels, ends = self._scanned.boundaries.tolist(), np.cumsum(self._scanned.boundary_sizes)
        return [labels[start:end] for start, end in pairwise([0, *ends.tolist()])]

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result, each a sentence."""
        if self._earlier is None:
            return [*self._doubts, *super().warnings]
        # No wild cell of these objects has set the scaling.
        return [*self._doubts, *comparison_warnings(self._prepared.data, self.metric, None)]

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with each object's `label`, `boundary` and keys, under its id."""
        frame = super().to_frame()
        frame.insert(1, "boundary", self.boundary, allow_duplicates=True)
        return frame

    def _prototypes(self, progress: Progress = no_progress) -> Prototypes:
        return Prototypes(self._scanned.leaders, self.leaders)

    @cached_property
    def _prototype_intervals(self) -> Intervals:
        if self._earlier is not None and not len(self.leaders):
            return self._earlier
        new = in_data_units(self._prepared, self._prototypes(), self.labels)
        return new if self._earlier is None else joined(self._earlier, new)

    def _learned(self, progress: Progress) -> dict[str, object]:
        cells = self._scanned.leaders
        nearest = nearest_prototypes(self._prepared, cells, progress)[0]
        return {
            "thresholds": np.array([self.lower_threshold, self.upper_threshold]),
            "reach": np.full(len(cells), self.upper_threshold),
            "agreement": float((nearest == self.labels).mean()),
        }


class LeadersReply(PartitionReply):
    """What one scan of the objects found."""

    leaders: Annotated[list[int], "The objects that became leaders, after any of `init_model`."]
    boundary: Annotated[list[list[int]], "For each object, the other clusters it may belong to."]
    lower_threshold: float
    upper_threshold: float


def _boundary_column(lists: Sequence[Sequence[int]]) -> dict[str, list[str]]:
    """With spaces between the labels, so that no spreadsheet takes two for a number or a date."""
    return {"boundary": [" ".join(map(str, labels)) for labels in lists]}


class LeadersMethod(PartitionMethod[LeadersOptions, Leaders]):
    """The declaration of `leaders`."""

    name = "leaders"
    path = "/cluster/leaders"
    summary = "Rough leaders: clusters in one scan"
    example: ClassVar[Mapping[str, Any]] = {"lower_threshold": 0.3, "upper_threshold": 0.6}
    options_type = LeadersOptions
    reply_type = LeadersReply
    columns: ClassVar[Columns] = {"labels": "label", "boundary": _boundary_column}

    def choose_metric(self) -> Metric:
        if (model := self.options.init_model) is None:
            return super().choose_metric()
        self.data = check_init_model(self.data, model, self.options.metric)
        return model.metric

    def check(self) -> None:
        model, thresholds = self.options.init_model, self.options.given_thresholds()
        if model is not None and model.thresholds is None:
            raise invalid_parameter("init_model", "is not from leaders. Give a model that is.")
        if thresholds is not None and thresholds.lower > thresholds.upper:
            raise invalid_parameter(
                "lower_threshold", f"is above the upper one. Give {thresholds.upper:g} or less."
            )

    @property
    def _earlier_count(self) -> int:
        return 0 if self.options.init_model is None else len(self.options.init_model.prototypes)

    @property
    def _most_new(self) -> int:
        allowed = max(_ALWAYS_ALLOWED, int(_NEARLY_ALL * len(self.data)))
        if self.options.init_model is not None:  # a later batch may well be all new
            allowed = MOST_LEADERS
        return max(0, min(allowed, MOST_LEADERS - self._earlier_count))

    def _prepare(self, data: Intervals) -> tuple[PreparedData, Floats]:
        """Some or all of its objects, and the cells of the leaders that there are already."""
        if self.options.init_model is not None:
            return prepare_under(data, self.options.init_model)
        prepared = PreparedData(data, self.metric, calibration=calibrate(self.data, self.metric))
        return prepared, prepared.cells[:0]

    @cached_property
    def _outlook(self) -> tuple[float, float]:
        """About how many new leaders there would be, and entries in each object's boundary."""
        count, thresholds = len(self.data), self.options.given_thresholds()
        if thresholds is None or self.data.is_placeholder:
            return min(count, _USUAL_LEADERS), _USUAL_BOUNDARY * (not self.data.is_placeholder)
        rows = np.random.default_rng(0).choice(count, min(count, _TRIED), replace=False)
        sample, earlier = self._prepare(self.data.take(rows))
        found = scan(sample, thresholds.as_costs(sample), earlier, len(rows), np.inf, no_progress)
        # Their number grows about as a power of the number of objects.
        new, in_half = len(found.founders), np.count_nonzero(2 * found.founders < len(rows))
        growth = min(1, math.log2((new + 1) / (in_half + 1)))
        return new * (count / len(rows)) ** growth, float(found.boundary_sizes.mean())

    @property
    def likely_k(self) -> int:
        return max(1, self._earlier_count + min(self._most_new, round(self._outlook[0])))

    def cost(self) -> Cost:
        data, metric, k, (new, boundary) = self.data, self.metric, self.likely_k, self._outlook
        cost = preparing_cost(data, metric).then(Cost(0, k * BYTES_PER_LEADER))
        if self.options.given_thresholds() is None:
            cost = cost.then(Cost(_SECONDS_TO_CHOOSE * min(1, 0.1 + len(data) / SAMPLED), 2**24))
        # A scan that runs out of room ends there. Any other is followed by one for the model.
        is_refused = new > 2 * self._most_new
        scanned = len(data) * (self._most_new / new if is_refused else 2)
        cost = cost.then(pairs_cost(data, metric, scanned * (k + 4)))
        lists = int(len(data) * (_BYTES_PER_LIST + 24 * boundary))
        cost = cost.then(Cost(len(data) * _SECONDS_PER_OBJECT * (1 + boundary / 4), lists))
        return cost.then(describing_cost(data, metric, k), not is_refused)

    def reply_bytes(self) -> int:
        boundaries = len(self.data) * (1 + self._outlook[1]) * BYTES_PER_NUMBER / 4
        return super().reply_bytes() + int(boundaries)

    def run(self, progress: Progress) -> Leaders:
        (prepared, earlier), count = self._prepare(self.data), len(self.data)
        thresholds, doubts = self.options.given_thresholds(), []
        if thresholds is None:
            upper, parts_groups, parts_copies = choose_upper(prepared, paused_at(progress, 0))
            thresholds = Thresholds(upper / 2, upper)
            if not upper:
                doubts.append("All objects are alike, so the thresholds are 0. Give others.")
            elif not parts_groups and parts_copies:
                doubts.append(
                    "Few objects differ and no gap parts them, so each with its copies is a "
                    "cluster. If their values are merely rounded, give a threshold."
                )
            elif not parts_groups:
                doubts.append(
                    "The distances show no well-parted groups, so upper_threshold is their median, "
                    "and the clusters merely cut the objects up. Give a threshold, or use "
                    "/cluster/auto."
                )
        room = _BOUNDARIES_ALWAYS_ALLOWED + _BOUNDARIES_PER_OBJECT * count
        found = scan(
            prepared, thresholds.as_costs(prepared), earlier, self._most_new, room, progress
        )
        if len(found.labels) < count:
            raise self._refusal(prepared, found, thresholds, paused_at(progress, 1))
        if len(found.founders) > max(_NEARLY_ALL * count, 2):
            doubts.append("Nearly every object is a leader. Raise upper_threshold.")
        progress(1.0)
        model = self.options.init_model
        return Leaders(
            prepared, found, thresholds, None if model is None else model.prototypes, doubts
        )

    def _refusal(
        self, prepared: PreparedData, found: Scanned, thresholds: Thresholds, progress: Progress
    ) -> InputError:
        """The error for a scan that ran out of room."""
        if len(found.founders) < self._most_new:
            return invalid_parameter(
                "lower_threshold",
                f"leaves objects in the boundaries of over {_BOUNDARIES_PER_OBJECT} clusters on "
                f"average. Raise it towards the upper one, {thresholds.upper:.3g}.",
            )
        seen = int(found.founders.max(initial=0)) + 1
        made = f"{counted(len(found.founders), 'leader')} of the first {seen:,} objects"
        limit = f"At most {MOST_LEADERS:,} may lead, and not nearly all of a first batch"
        remedy = f"Raise it: {choose_upper(prepared, progress).upper:.3g} would suit these data."
        return invalid_parameter(
            "upper_threshold",
            f"is so low, at {thresholds.upper:.3g}, that it makes {made}. {limit}. {remedy}",
        )

    @classmethod
    def findings(cls, reply: Document) -> list[str]:
        """The clusters, the thresholds, and how many objects lie in a boundary."""
        unsure = counted(sum(map(bool, reply["boundary"])), "object")
        lower, upper = reply["lower_threshold"], reply["upper_threshold"]
        said = (
            f"Thresholds {lower:.3g} and {upper:.3g}; {unsure} may belong to another cluster too."
        )
        return [*super().findings(reply), said]


@taking(LeadersOptions)
def leaders(data: Intervals, options: LeadersOptions) -> Leaders:
    """Clusters the objects in one scan: each joins a near leader, or else becomes one.

    Args:
        data: The objects, in the order in which they are to be scanned.

    Returns:
        The clusters, and for each object the others that it may belong to.

    Examples:
        >>> data = sw.Intervals([[0], [1], [20], [21]], [[2], [2], [22], [24]])
        >>> sw.leaders(data).labels.tolist()
        [0, 0, 1, 1]
    """
    return LeadersMethod(data, options).result()
