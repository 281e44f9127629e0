"""The part of a model that labels objects by a rule of its own, and not by the nearest one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from spanwise._engine.algebra import one_blas_thread
from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.groups import rows_alike
from spanwise._engine.threads import Progress, in_parallel, stage
from spanwise.costs import Cost
from spanwise.data.intervals import Intervals
from spanwise.errors import check_choice, invalid_data, invalid_parameter

AS_RETURNED = "Send the model as it was returned."

Scorer = Callable[[Floats], Floats]
"""Gives k x n scores for n x d columns. The highest is the object's cluster."""

_CELLS_AT_ONCE = 2**15
_TERMS_PER_CELL = 500
_TIE = 1e-10  # a product's last digits depend on where in a matrix the object lies


@dataclass(frozen=True, eq=False)
class Classifier(ABC):
    """Turns each cell into a few columns, and scores each cluster on those that are there.

    Attributes:
        reads_moments: Whether it was fitted on given means and deviations.
    """

    gives_memberships: ClassVar[bool] = False
    """Whether its scores are the logarithms of probabilities, but for a constant."""

    reads_moments: bool

    @abstractmethod
    def columns(self, data: Intervals, rows: Ints) -> Floats:
        """rows x p x q: the columns of each cell. Those of a gap may be anything."""

    @abstractmethod
    def scorer(self, present: Flags) -> Scorer:
        """Scores objects that have the `present` features, and 0 in the columns of the rest."""

    @classmethod
    @abstractmethod
    def read_numbers(cls, parts: Mapping[str, Any], k: int, features: int) -> dict[str, Any]:
        """Checks its arrays among a model's `parts`, for `k` clusters and so many `features`."""

    @abstractmethod
    def cost(self, count: int, patterns: int) -> Cost:
        """Estimates the work of labelling `count` objects, with so many `patterns` of gaps."""

    def passed_over(self, data: Intervals) -> Flags:
        """n x p: the cells that it does not read."""
        return data.gaps

    def check(self, data: Intervals) -> None:
        """Refuses `data` that it cannot label."""
        if self.reads_moments and data.moments is None:
            raise invalid_data(
                "data.mean", "is missing, and the model reads it. Give mean and std."
            )

    def classify(
        self, data: Intervals, priority: Ints, progress: Progress
    ) -> tuple[Ints, Floats | None]:
        """Each object's label, and any memberships. Labels win ties in the order of `priority`."""
        count, lacking = len(data), self.passed_over(data)
        labels = np.empty(count, np.int64)
        memberships = np.empty((count, len(priority))) if self.gives_memberships else None
        step, done = max(1, _CELLS_AT_ONCE // max(data.n_features, len(priority))), 0

        def label(objects: Ints, progress: Progress) -> None:
            absent = lacking[objects[0]]
            score = self.scorer(~absent)

            def work(start: int, stop: int) -> None:
                for first in range(start * step, stop * step, step):
                    rows = objects[first : first + step]
                    columns = self.columns(data, rows)
                    columns[:, absent] = 0
                    scores = score(columns.reshape(len(rows), -1))
                    best = scores.max(axis=0)
                    is_best = scores[priority] >= best - _TIE * np.maximum(abs(best), 1)
                    labels[rows] = priority[is_best.argmax(axis=0)]
                    if memberships is not None:
                        shares = np.exp(scores - best)
                        memberships[rows] = (shares / shares.sum(axis=0)).T

            terms = len(objects) * data.n_features * _TERMS_PER_CELL
            in_parallel(work, -(-len(objects) // step), terms, progress)

        with one_blas_thread():
            for objects in rows_alike(lacking):
                label(objects, stage(progress, done / count, (done + len(objects)) / count))
                done += len(objects)
        return labels, memberships

    def to_document(self) -> dict[str, Any]:
        """Its fields, for a model's JSON."""
        return {
            name: np.ascontiguousarray(part) if isinstance(part, np.ndarray) else part
            for name, part in vars(self).items()
        }

    @classmethod
    def from_dict(cls, parts: Any, k: int, features: int) -> Self:
        """Reads and checks the `parts` that `to_document` gave."""
        if not isinstance(parts, Mapping):
            raise invalid_parameter("fields", f"must be a JSON object. {AS_RETURNED}")
        for name in parts:
            check_choice("fields", name, [each.name for each in fields(cls)])
        switches = {
            each.name: parts.get(each.name) is True for each in fields(cls) if each.type is bool
        }
        return cls(**switches, **cls.read_numbers(parts, k, features))


def as_numbers(values: Any) -> Floats:
    """A part of a model as an array, which is empty if it holds anything but numbers."""
    try:
        return np.array(values, np.float64)
    except TypeError, ValueError, OverflowError:
        return np.empty(0)


def read_array(
    parts: Mapping[str, Any], name: str, shape: tuple[int, ...], least: float, most: float
) -> Floats:
    """The part of a model with that `name`, if it has that `shape` and is within the limits."""
    values = as_numbers(parts.get(name))
    if values.shape != shape or not ((least <= values) & (values <= most)).all():
        size = " x ".join(map(str, shape))
        raise invalid_parameter(
            name, f"must be {size} numbers from {least:g} to {most:g}. {AS_RETURNED}"
        )
    return values
