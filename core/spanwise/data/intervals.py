"""The validated data set. Every rule about data alone is here."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.extrema import ColumnExtrema, column_extrema
from spanwise._engine.threads import Progress, no_progress
from spanwise.choices import MISSING
from spanwise.data.frames import cells_of, in_order_of, is_frame, labels_of
from spanwise.data.gaps import GapReport, fill_or_drop
from spanwise.data.validation import path, read_numbers, read_weights
from spanwise.errors import (
    MAX_FAULTS,
    Fault,
    InputError,
    check_choice,
    check_list,
    invalid_data,
    quoted,
)

# How far, relative to its bounds' magnitude, the sum behind a mean may have drifted.
_MEAN_ROUNDING = 1e-12

Names = Iterable[object] | None
Keys = Mapping[str, Iterable[object]] | None
Histograms = Iterable[Iterable[float]] | None
_NOT_NAMES = (type(None), list, dict)


class Intervals:
    """n objects by p features, each cell an interval [lower, upper].

    `mean` and `std` describe the points behind each cell, for `mu_sigma`. `ids` name the objects,
    `features` the columns, and `classes` are known groups to score a clustering against.
    `keys` give each object's value of, say, a station and a year, which downloads repeat.
    `missing` says what becomes of NaN and None: an `error`; `drop` the object; fill the cell with
    the `median` or from its `neighbors`; or `keep` the gap, which only `assign` takes.
    The arrays are copied and read-only. Bad input raises `InputError`.

    `lower` may be a pandas or Polars frame, whose index and columns are then the default `ids` and
    `features`. Other frames are matched to it by label where they have the same labels, and
    otherwise by position. `data[rows]` selects objects.
    """

    bounds: Floats
    """n x p x 2: each cell's lower and upper bound."""
    moments: Floats | None
    """n x p x 2: each cell's mean and standard deviation."""
    histograms: list[list[float]] | None
    """For each feature, the weights of equal bins: where the points fall within their intervals."""
    has_gaps: bool = False
    """Whether `missing="keep"` has left NaN in any cell."""
    warnings: tuple[str, ...] = ()
    """What `missing` has dropped or filled."""
    ids: tuple[str, ...] | None
    classes: tuple[str, ...] | None
    keys: dict[str, tuple[str, ...]] | None = None
    has_column_labels: bool = False
    """Whether `features` are only a frame's labels, which other data need not share."""

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
        *,
        ids: Names = None,
        features: Names = None,
        classes: Names = None,
        histograms: Histograms = None,
        keys: Keys = None,
        missing: str = "error",
    ) -> None:
        gaps = _allows_gaps(missing)
        if is_frame(lower):
            upper, mean, std = (cells_of(in_order_of(lower, each)) for each in (upper, mean, std))
            classes, labels = in_order_of(lower, classes), labels_of(lower)
            self.has_column_labels = features is None and labels.features is not None
            ids = labels.ids if ids is None else in_order_of(lower, ids)
            features = labels.features if features is None else features
            keys = labels.keys if keys is None else keys
        self._set_names(ids, features, classes, keys)
        lowers = read_numbers(cells_of(lower), "lower", self._name, gaps=gaps)
        uppers = self._read_like(lowers, upper, "upper", gaps)
        self._set_cells(np.stack([lowers, uppers], axis=-1), mean, std, missing)
        self.histograms = self._read_histograms(histograms)

    @classmethod
    def from_pairs(
        cls,
        intervals: ArrayLike,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
        *,
        ids: Names = None,
        features: Names = None,
        classes: Names = None,
        histograms: Histograms = None,
        keys: Keys = None,
        missing: str = "error",
        copy: bool = True,
    ) -> Self:
        """From n x p x 2 [lower, upper] pairs: the layout of the service's `data` object.

        Without `copy`, an array is taken over, and must not be changed afterwards.
        """
        data = cls.__new__(cls)
        data._set_names(ids, features, classes, keys)
        gaps = _allows_gaps(missing)
        bounds = read_numbers(intervals, "intervals", data._name, pairs=True, gaps=gaps)
        data._set_cells(bounds.copy() if copy else bounds, mean, std, missing)
        data.histograms = data._read_histograms(histograms)
        return data

    @staticmethod
    def from_frame(frame: Any, **options: Any) -> "Intervals":
        """Finds the intervals in a pandas or Polars frame, as in a file.

        frame: A row for each object, with columns like `t_min` and `t_max`, or pandas' intervals.
        options: Those of `tables.read_intervals`, whose warnings the data then have.
        """
        from spanwise.tables import read_intervals  # here, since it loads Polars

        reading = read_intervals(frame, **options)
        reading.data.warnings = tuple(reading.warnings)
        return reading.data

    @property
    def lower(self) -> Floats:
        return self.bounds[..., 0]

    @property
    def upper(self) -> Floats:
        return self.bounds[..., 1]

    @property
    def mean(self) -> Floats | None:
        return None if self.moments is None else self.moments[..., 0]

    @property
    def std(self) -> Floats | None:
        return None if self.moments is None else self.moments[..., 1]

    @property
    def gaps(self) -> Flags:
        """n x p: the cells that lack a bound."""
        lacking: Flags = np.isnan(self.lower) | np.isnan(self.upper)
        return lacking

    @property
    def n_objects(self) -> int:
        return len(self.bounds)

    @property
    def n_features(self) -> int:
        return int(self.bounds.shape[1])

    @cached_property
    def bound_extrema(self) -> ColumnExtrema:
        return column_extrema(self.bounds)

    def __len__(self) -> int:
        return self.n_objects

    def __getitem__(self, rows: Any) -> "Intervals":
        """The objects at a position, a slice, a list of positions or of ids, or a mask."""
        places = self._places_of(rows)
        if not len(places):
            raise invalid_data("rows", "select no object. Give at least one.")
        chosen = copy(self)
        chosen.bounds = self.bounds[places]
        chosen.moments = None if self.moments is None else self.moments[places]
        chosen.has_gaps = self.has_gaps and math.isnan(chosen.bounds.min())
        chosen._select_names(places)
        chosen._freeze()
        return chosen

    def __repr__(self) -> str:
        return f"<Intervals: {self.n_objects} objects x {self.n_features} features>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "bound_extrema"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._freeze()

    def feature_name(self, index: int) -> str:
        """A feature as a message shows it: by its name if it has one, else by position."""
        return _show(self.features, index)

    def aligned_with(self, reference: "Intervals") -> "Intervals":
        """These objects with `reference`'s features: by name if both have names, else as is."""
        if self.features is None or reference.features is None or self._is_by_position(reference):
            if self.n_features != reference.n_features:
                raise invalid_data(
                    "intervals",
                    f"has {self.n_features} features, but those that it is compared with have "
                    f"{reference.n_features}. Give both the same features.",
                )
            return self
        position = {name: index for index, name in enumerate(self.features)}
        wanted = set(reference.features)
        if position.keys() != wanted:
            odd = [f"lacks {quoted(name)}" for name in reference.features if name not in position]
            odd += [f"adds {quoted(name)}" for name in self.features if name not in wanted]
            raise invalid_data(
                "features",
                f"{', '.join(odd[:MAX_FAULTS])}. Give both data sets the same features.",
            )
        order = [position[name] for name in reference.features]
        mean, std = (None if part is None else part[:, order] for part in (self.mean, self.std))
        return Intervals.from_pairs(
            self.bounds[:, order],
            mean,
            std,
            ids=self.ids,
            features=reference.features,
            classes=self.classes,
            histograms=self.histograms and [self.histograms[index] for index in order],
            keys=self.keys,
            missing="keep",
        )

    def without_gaps(self, missing: str, *, progress: Progress = no_progress) -> "Intervals":
        """These objects with their gaps dropped or filled, which their `warnings` then name.

        missing: `drop`, `median` or `neighbors`.
        progress: Is told the share of the work done.
        """
        check_choice("missing", missing, ("drop", "median", "neighbors"))
        whole = copy(self)
        whole.warnings += tuple(whole._fill_or_drop(missing, progress).warnings)
        return whole

    def refuse(self, bad: Flags, field: str, explain: Callable[[tuple[int, ...]], str]) -> None:
        """Raise an `InputError` that names the `bad` cells, if there are any."""
        if bad.any():
            places = map(tuple, np.argwhere(bad))
            faults = (Fault(path(field, at), self._name(at) + explain(at)) for at in places)
            raise InputError("invalid_data", faults)

    def _is_by_position(self, reference: "Intervals") -> bool:
        """Whether a frame's labels differ from the other's names, but contradict no position."""
        if not (self.has_column_labels or reference.has_column_labels):
            return False
        places = {name: at for at, name in enumerate(reference.features or ())}
        return all(places.get(name, at) == at for at, name in enumerate(self.features or ()))

    def _places_of(self, rows: Any) -> Ints:
        if isinstance(rows, slice):
            return np.arange(len(self))[rows]
        wanted = np.atleast_1d(rows)
        if wanted.ndim > 1 or isinstance(rows, tuple):
            raise invalid_data("rows", "must select objects only, as in data[[0, 2]].")
        if wanted.dtype.kind not in "UO":
            return np.arange(len(self))[wanted] if len(wanted) else np.arange(0)
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.ids or ()):
            places.setdefault(name, []).append(place)
        return np.array([place for name in wanted.tolist() for place in places[name]], np.int64)

    def _select_names(self, places: Ints) -> None:
        def select(names: Sequence[str]) -> tuple[str, ...]:
            return tuple(names[at] for at in places.tolist())

        self.ids = self.ids and select(self.ids)
        self.classes = self.classes and select(self.classes)
        self.keys = self.keys and {name: select(key) for name, key in self.keys.items()}

    def _set_names(self, ids: Names, features: Names, classes: Names, keys: Keys) -> None:
        self.ids, self.classes = _read_names("ids", ids), _read_names("classes", classes)
        self.features = _read_names("features", features)
        self.keys = _read_keys(keys)

    def _set_cells(
        self, bounds: Floats, mean: ArrayLike | None, std: ArrayLike | None, missing: str
    ) -> None:
        self.bounds = np.ascontiguousarray(bounds)
        self.has_gaps = missing != "error" and math.isnan(self.bounds.min())
        self._check_names()
        self.refuse(
            self.lower > self.upper,
            "intervals",
            lambda at: (
                f"the lower bound {self.lower[at]} is above the upper bound {self.upper[at]}. "
                "Write each interval as [lower, upper]."
            ),
        )
        self.moments = self._read_moments(mean, std)
        if self.has_gaps and missing != "keep":
            self.warnings = tuple(self._fill_or_drop(missing).warnings)
        self._freeze()

    def _fill_or_drop(self, missing: str, progress: Progress = no_progress) -> GapReport:
        # Where objects are dropped, their places stand in as ids, so that they match the input.
        ids = self.ids or tuple(map(str, range(self.n_objects)))
        features = self.features or tuple(map(str, range(self.n_features)))
        kept, self.bounds, self.moments, report = fill_or_drop(
            self.bounds, self.moments, missing, ids, features, progress
        )
        self.has_gaps = math.isnan(self.bounds.min())
        self._freeze()
        if report.objects_dropped:
            self.ids = ids
            self._select_names(kept)
        return report

    def _freeze(self) -> None:
        for array in (self.bounds, self.moments):
            if array is not None:
                array.flags.writeable = False

    def _check_names(self) -> None:
        for field, names, count, each in (
            ("ids", self.ids, self.n_objects, "object"),
            ("classes", self.classes, self.n_objects, "object"),
            ("features", self.features, self.n_features, "feature"),
            *(
                (f"keys[{quoted(name)}]", key, self.n_objects, "object")
                for name, key in (self.keys or {}).items()
            ),
        ):
            if names is not None and len(names) != count:
                raise invalid_data(
                    field, f"has {len(names)} entries. Give {count}: one for each {each}."
                )
        for name, uses in Counter(self.features).most_common(1):
            if uses > 1:
                raise invalid_data(
                    "features", f"names {quoted(name)} {uses} times. Give each its own name."
                )

    def _read_moments(self, mean: ArrayLike | None, std: ArrayLike | None) -> Floats | None:
        if mean is None and std is None:
            return None
        if mean is None or std is None:
            raise invalid_data(
                "mean" if mean is None else "std", "is missing. Give both mean and std, or neither."
            )
        means = self._read_like(self.lower, mean, "mean", self.has_gaps)
        stds = self._read_like(self.lower, std, "std", self.has_gaps)
        if self.has_gaps:
            gaps, problem = self.gaps, "is missing, though its interval is not. Give a number."
            self.refuse(np.isnan(means) & ~gaps, "mean", lambda _: problem)
            self.refuse(np.isnan(stds) & ~gaps, "std", lambda _: problem)
            means, stds = np.where(gaps, np.nan, [means, stds])
        inside = np.clip(means, self.lower, self.upper)
        self.refuse(
            np.abs(means - inside) > _MEAN_ROUNDING * np.maximum(-self.lower, self.upper),
            "mean",
            lambda at: (
                f"{means[at]} lies outside its interval {self.bounds[at].tolist()}. "
                "Give the mean of the points within the interval."
            ),
        )
        self.refuse(stds < 0, "std", lambda at: f"{stds[at]} is negative. Give 0 or more.")
        return np.ascontiguousarray(np.stack([inside, stds], axis=-1))

    def _read_histograms(self, histograms: Histograms) -> list[list[float]] | None:
        if histograms is None:
            return None
        check_list("histograms", histograms, "with a list of bin weights for each feature")
        read = [read_weights(f"histograms[{at}]", row, "bin") for at, row in enumerate(histograms)]
        if len(read) != self.n_features:
            raise invalid_data(
                "histograms",
                f"has {len(read)} entries. Give {self.n_features}: one for each feature.",
            )
        return list(map(list, read))

    def _read_like(self, table: Floats, values: ArrayLike, field: str, gaps: bool) -> Floats:
        numbers = read_numbers(values, field, self._name, width=table.shape[1], gaps=gaps)
        if numbers.shape != table.shape:
            found, wanted = (" x ".join(map(str, array.shape)) for array in (numbers, table))
            raise invalid_data(field, f"is {found}. Give {wanted}: one number for each cell.")
        return numbers

    def _name(self, index: Sequence[int]) -> str:
        feature = f", feature {self.feature_name(index[1])}" if len(index) > 1 else ""
        return f"object {_show(self.ids, index[0])}{feature}: "


def with_gap_report(data: Intervals, missing: str) -> tuple[Intervals, GapReport]:
    """As `without_gaps`, with the report apart. `keep` leaves out the objects that have no cell."""
    result = copy(data)
    return result, result._fill_or_drop(missing)


def outline(objects: int, features: int, has_moments: bool) -> Intervals:
    """Different objects in next to no memory, to estimate work on data that are not at hand."""
    data = Intervals.__new__(Intervals)
    data._set_names(None, None, None, None)
    pairs = np.lib.stride_tricks.sliding_window_view(np.arange(objects + 1.0), 2)
    data.bounds = np.broadcast_to(pairs[:, None], (objects, features, 2))
    data.moments, data.histograms = data.bounds if has_moments else None, [[1.0]] * features
    return data


def _allows_gaps(missing: str) -> bool:
    check_choice("missing", missing, MISSING)
    return missing != "error"


def _read_keys(keys: Keys) -> dict[str, tuple[str, ...]] | None:
    if keys is None:
        return None
    if not isinstance(keys, Mapping):
        raise invalid_data("keys", "must map each key's name to a list of its values.")
    read = {str(name): _read_names(f"keys[{quoted(str(name))}]", key) for name, key in keys.items()}
    return {name: key or () for name, key in read.items()} or None


def _read_names(field: str, names: Names) -> tuple[str, ...] | None:
    if names is None:
        return None
    check_list(field, names, "of names")
    listed = tuple(names)
    if set(map(type, listed)) == {str}:
        return cast(tuple[str, ...], listed)
    texts = []
    for place, name in enumerate(listed):
        fractional = isinstance(name, float | np.floating)
        if isinstance(name, _NOT_NAMES) or (fractional and not math.isfinite(cast(float, name))):
            raise invalid_data(f"{field}[{place}]", "is not a name. Give text or a finite number.")
        texts.append(str(name).removesuffix(".0") if fractional else str(name))  # 1.0 is 1
    return tuple(texts)


def _show(names: Sequence[str] | None, index: int) -> str:
    return quoted(names[index]) if names and index < len(names) else str(index)
