"""The data set: making it from checked arrays, and selecting from it."""

import math
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.extrema import ColumnExtrema, column_extrema
from spanwise._engine.threads import Progress, no_progress
from spanwise.data.checks import (
    Histograms,
    check_names,
    check_order,
    place_name,
    read_histograms,
    read_like,
    read_moments,
)
from spanwise.data.frames import cells_of, in_order_of, is_frame, labels_of, mask_in_order_of
from spanwise.data.gaps import GapReport, fill_or_drop
from spanwise.data.names import (
    Keys,
    Names,
    agree_on_places,
    crossing_warnings,
    name_or_place,
    order_of_features,
    places_of_rows,
    read_keys,
    read_names,
)
from spanwise.data.validation import field_path, read_numbers
from spanwise.errors import (
    Fault,
    InputError,
    check_choice,
    counted,
    invalid_data,
)
from spanwise.file_options import MISSING


class Intervals:
    """n objects by p features, each cell an interval [lower, upper].

    The arrays are copied, checked and made read-only. `data[rows]` selects objects.

    Args:
        lower: n x p lower bounds. A pandas or Polars frame also gives the default `ids` and
            `features`.
        upper: n x p upper bounds. A frame with the same labels as `lower` is matched by them.
        mean: n x p: the mean of the points behind each cell, for `mu_sigma`.
        std: n x p: their sample standard deviation. It goes with `mean`.
        ids: A name for each object.
        features: A name for each feature.
        classes: Known groups, to score a clustering against.
        histograms: For each feature, where points fall within their intervals: bin weights.
        keys: By name, each object's station, year or the like. Tables of labels repeat them.
        missing: What becomes of NaN and None: an `error`; `drop` the object; fill the cell with the
            `median` or from its `neighbors`; or `keep` the gap, which only `assign` takes.

    Raises:
        InputError: For bad input, with the place of each fault.

    Examples:
        >>> data = sw.Intervals([[-7, 12], [3, 18]], [[-2, 22], [12, 31]], ids=["Oslo", "Rome"])
        >>> data
        <Intervals: 2 objects x 2 features>
        >>> data["Rome"].bounds.tolist()
        [[[3.0, 12.0], [18.0, 31.0]]]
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
    frame_index: Any = None
    """The index of the pandas frame that the objects came from, which `to_frame` gives back."""

    is_placeholder = False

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
            labels, upper = labels_of(lower), in_order_of(lower, upper)
            self.warnings = tuple(crossing_warnings(labels.features, labels_of(upper).features))
            upper, mean, std = (cells_of(in_order_of(lower, each)) for each in (upper, mean, std))
            classes = in_order_of(lower, classes)
            if ids is None:
                ids, self.frame_index = labels.ids, getattr(lower, "index", None)
            else:
                ids = in_order_of(lower, ids)
            if features is None:
                features, self.has_column_labels = labels.features, labels.features is not None
            if keys is None:
                keys = labels.keys
            elif isinstance(keys, Mapping):
                keys = {name: in_order_of(lower, key) for name, key in keys.items()}
        self._set_names(ids, features, classes, keys)
        lowers = read_numbers(cells_of(lower), "lower", partial(place_name, self), gaps=gaps)
        uppers = read_like(self, lowers, upper, "upper", gaps)
        self._set_cells(np.stack([lowers, uppers], axis=-1), mean, std, missing)
        self.histograms = read_histograms(self, histograms)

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
        """Makes data from pairs, which is the layout of the service's `data` object.

        Args:
            intervals: n x p x 2: each cell as [lower, upper].
            mean: As for `Intervals`, and so are the keywords but for `copy`.
            std: Likewise.
            copy: If false, an array is taken over, and must not be changed afterwards.

        Returns:
            The data.

        Examples:
            >>> sw.Intervals.from_pairs([[[0, 1], [5, 9]]]).upper.tolist()
            [[1.0, 9.0]]
        """
        data = cls.__new__(cls)
        data._set_names(ids, features, classes, keys)
        gaps = _allows_gaps(missing)
        bounds = read_numbers(
            intervals, "intervals", partial(place_name, data), pairs=True, gaps=gaps
        )
        data._set_cells(bounds.copy() if copy else bounds, mean, std, missing)
        data.histograms = read_histograms(data, histograms)
        return data

    @staticmethod
    def from_frame(frame: Any, **options: Any) -> "Intervals":
        """Finds the intervals in a pandas or Polars frame, as in a file.

        Args:
            frame: A row for each object, with columns like `t_min` and `t_max`, or with pandas'
                intervals.
            **options: Those of `tables.read_intervals`.

        Returns:
            The data, with the `warnings` of that reading.

        Examples:
            >>> import pandas as pd
            >>> sw.Intervals.from_frame(pd.DataFrame({"t_min": [-7], "t_max": [22]})).features
            ('t',)
        """
        from spanwise.tables import read_intervals  # here, since it loads Polars

        reading = read_intervals(frame, **options)
        reading.data.warnings = tuple(reading.warnings)
        return reading.data

    @property
    def lower(self) -> Floats:
        """n x p: the lower bounds."""
        return self.bounds[..., 0]

    @property
    def upper(self) -> Floats:
        """n x p: the upper bounds."""
        return self.bounds[..., 1]

    @property
    def mean(self) -> Floats | None:
        """n x p: the mean of the points behind each cell, if it was given."""
        return None if self.moments is None else self.moments[..., 0]

    @property
    def std(self) -> Floats | None:
        """n x p: their standard deviation, if it was given."""
        return None if self.moments is None else self.moments[..., 1]

    @property
    def gaps(self) -> Flags:
        """n x p: the cells that lack a bound."""
        lacking: Flags = np.isnan(self.lower) | np.isnan(self.upper)
        return lacking

    @property
    def n_objects(self) -> int:
        """n, which is also `len(data)`."""
        return len(self.bounds)

    @property
    def n_features(self) -> int:
        """p."""
        return int(self.bounds.shape[1])

    @property
    def shape(self) -> tuple[int, ...]:
        """(n, p, 2): that of `bounds`, which is also what `np.asarray(data)` gives."""
        return self.bounds.shape

    @property
    def ids_or_places(self) -> tuple[str, ...]:
        """`ids`, or without them each object's place as text."""
        return self.ids or tuple(map(str, range(len(self))))

    @cached_property
    def bound_extrema(self) -> ColumnExtrema:
        """The least and the greatest of each column of bounds."""
        return column_extrema(self.bounds)

    def __len__(self) -> int:
        return self.n_objects

    def __getitem__(self, rows: Any) -> "Intervals":
        """The objects at a position, a slice, a list of positions or of ids, or a mask."""
        if isinstance(rows, tuple) and len(rows) == 2 and rows[1] is Ellipsis:
            rows = rows[0]  # as scikit-learn selects
        if hasattr(rows, "iloc"):
            rows = mask_in_order_of(self.pandas_index(), rows)
        places = places_of_rows(rows, self.ids, len(self))
        if not len(places):
            raise invalid_data("rows", "select no object. Give at least one.")
        return self.take(places)

    def __contains__(self, name: object) -> bool:
        return name in (self.ids or ())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.bounds, dtype, copy=copy)

    def __repr__(self) -> str:
        warnings = f", {counted(len(self.warnings), 'warning')}" if self.warnings else ""
        return f"<Intervals: {self.n_objects} objects x {self.n_features} features{warnings}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "bound_extrema"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._freeze()

    def take(self, places: Ints) -> "Intervals":
        """The objects at `places`, in that order, with their ids, classes and keys."""
        moments = None if self.moments is None else np.ascontiguousarray(self.moments[places])
        chosen = self.with_cells(np.ascontiguousarray(self.bounds[places]), moments)
        chosen._select_names(places)
        return chosen

    def with_cells(self, bounds: Floats, moments: Floats | None) -> "Intervals":
        """The same names with other `bounds` and `moments`, which are taken over unchecked."""
        changed = copy(self)
        changed.bounds, changed.moments = bounds, moments
        changed.has_gaps = math.isnan(bounds.min())
        changed._freeze()
        return changed

    def to_arrays(self) -> dict[str, Any]:
        """Its contents by name, for storing: NumPy arrays, and lists that are fit for JSON."""
        arrays = {"intervals": self.bounds, "mean": self.mean, "std": self.std}
        names = {"ids": self.ids, "features": self.features, "classes": self.classes}
        optional = {"keys": self.keys, "warnings": self.warnings}
        return {
            **{field: array for field, array in arrays.items() if array is not None},
            **names,
            "histograms": self.histograms,
            **{field: value for field, value in optional.items() if value},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Reads the `arrays` that `to_arrays` gave. They are taken over, and not copied."""
        given = dict(arrays)
        warnings = tuple(given.pop("warnings", ()))
        data = cls.from_pairs(**given, missing="keep", copy=False)
        data.warnings = warnings
        return data

    @classmethod
    def placeholder(cls, n_objects: int, n_features: int, has_moments: bool) -> Self:
        """Distinct objects of that size in next to no memory, for estimating work on others.

        They lie along a line, where a search skips most. So real data's estimate is no less.
        """
        data = cls.__new__(cls)
        data._set_names(None, None, None, None)
        data.is_placeholder = True
        pairs = np.lib.stride_tricks.sliding_window_view(np.arange(n_objects + 1.0), 2)
        data.bounds = np.broadcast_to(pairs[:, None], (n_objects, n_features, 2))
        data.moments = data.bounds if has_moments else None
        data.histograms = [[1.0]] * n_features
        return data

    def pandas_index(self) -> Any:
        """The index of a result's `to_frame`: that of the frame that it came from, or the ids."""
        import pandas as pd

        if self.frame_index is not None:
            return self.frame_index
        return pd.RangeIndex(len(self)) if self.ids is None else pd.Index(self.ids, name="id")

    def feature_name(self, index: int) -> str:
        """The feature at `index` as a message shows it: by its name, or else by its place."""
        return name_or_place(self.features, index)

    def aligned_with(self, reference: "Intervals") -> "Intervals":
        """These objects with `reference`'s features: by name if both have names, else as is."""
        own, wanted = self.features, reference.features
        # A frame's labels need not be the other's names, so long as no place contradicts them.
        are_labels = self.has_column_labels or reference.has_column_labels
        if own is None or wanted is None or (are_labels and agree_on_places(own, wanted)):
            if self.n_features != reference.n_features:
                raise invalid_data(
                    "intervals",
                    f"has {self.n_features} features, but those that it is compared with have "
                    f"{reference.n_features}. Give both the same features.",
                )
            return self
        order = order_of_features(own, wanted)
        moments = None if self.moments is None else self.moments.take(order, axis=1)
        aligned = self.with_cells(self.bounds.take(order, axis=1), moments)
        aligned.features, aligned.has_column_labels = wanted, False
        if self.histograms is not None:
            aligned.histograms = [self.histograms[at] for at in order]
        return aligned

    def without_gaps(self, missing: str, *, progress: Progress = no_progress) -> "Intervals":
        """Drops or fills the gaps that `missing="keep"` has left.

        Args:
            missing: `drop`, `median` or `neighbors`.
            progress: Is told the share of the work done.

        Returns:
            The whole data, whose `warnings` say what was done.

        Examples:
            >>> data = sw.Intervals([[0], [None]], [[1], [None]], missing="keep")
            >>> len(data.without_gaps("drop"))
            1
        """
        check_choice("missing", missing, ("drop", "median", "neighbors"))
        whole = copy(self)
        whole.warnings += tuple(whole._fill_or_drop(missing, progress).warnings)
        return whole

    def refuse(self, bad: Flags, field: str, explain: Callable[[tuple[int, ...]], str]) -> None:
        """Raises an `InputError` at `field` for the `bad` cells, if any. `explain` says why."""
        if bad.any():
            places = map(tuple, np.argwhere(bad))
            faults = (
                Fault(field_path(field, at), place_name(self, at) + explain(at)) for at in places
            )
            raise InputError("invalid_data", faults)

    def _select_names(self, places: Ints) -> None:
        def select(names: Sequence[str]) -> tuple[str, ...]:
            return tuple(names[at] for at in places.tolist())

        if self.ids:
            self.ids = select(self.ids)
        if self.classes:
            self.classes = select(self.classes)
        if self.keys:
            self.keys = {name: select(key) for name, key in self.keys.items()}
        if self.frame_index is not None:
            self.frame_index = self.frame_index[places]

    def _set_names(self, ids: Names, features: Names, classes: Names, keys: Keys) -> None:
        self.ids, self.classes = read_names("ids", ids), read_names("classes", classes)
        self.features = read_names("features", features)
        self.keys = read_keys(keys)

    def _set_cells(
        self, bounds: Floats, mean: ArrayLike | None, std: ArrayLike | None, missing: str
    ) -> None:
        self.bounds = np.ascontiguousarray(bounds)
        self.has_gaps = missing != "error" and math.isnan(self.bounds.min())
        check_names(self)
        check_order(self)
        self.moments = read_moments(self, mean, std)
        if self.has_gaps and missing != "keep":
            self.warnings += tuple(self._fill_or_drop(missing).warnings)
        self._freeze()

    def _fill_or_drop(self, missing: str, progress: Progress = no_progress) -> GapReport:
        # Where objects are dropped, their places stand in as ids, so that they match the input.
        ids = self.ids_or_places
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


def with_gap_report(data: Intervals, missing: str) -> tuple[Intervals, GapReport]:
    """As `without_gaps`, with the report apart. `keep` leaves out the objects that have no cell."""
    result = copy(data)
    return result, result._fill_or_drop(missing)


def _allows_gaps(missing: str) -> bool:
    check_choice("missing", missing, MISSING)
    return missing != "error"
