"""Interval PCA as a method: its options, estimate and reply."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.threads import Progress, no_progress, stage
from spanwise.clustering.presenting import object_frame
from spanwise.costs import Cost, preparing_cost, terms_cost
from spanwise.data.intervals import Intervals
from spanwise.data.validation import LARGEST
from spanwise.declaration import BYTES_PER_NUMBER, Method, MethodOptions, ObjectsReply, picture
from spanwise.errors import counted, invalid_parameter
from spanwise.metrics.metric import Metric, Scale, check_metric
from spanwise.metrics.principal_axes import fit_axes, holds_covariances
from spanwise.metrics.scaling import divisors
from spanwise.metrics.wild_cells import wild_cell_warnings
from spanwise.options import Choices, option, taking
from spanwise.reply_fields import Columns, Document

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

PcaVariant = Annotated[str, Choices("PcaVariant", ("centers", "vertices"))]

_USUAL_COMPONENTS = 2
_DOMINANT = 0.9  # one feature's share of the variance
_MOST_SAID = 10
_TERMS_PER_CUBE, _TERMS_PER_PRODUCT, _LIKELY_PRODUCTS = 4, 8, 60


def _names(count: int) -> tuple[str, ...]:
    return tuple(f"PC{place + 1}" for place in range(count))


def _bound_columns(bounds: Any) -> dict[str, Floats]:
    """The n x components x 2 `bounds` under names that `tables` reads as intervals."""
    sides = np.asarray(bounds, float).transpose(1, 2, 0)
    return {
        f"{name}_{end}": side
        for name, both in zip(_names(len(sides)), sides, strict=True)
        for end, side in zip(("min", "max"), both, strict=True)
    }


@dataclass
class PcaOptions(MethodOptions):
    """The options of `pca`."""

    components: int | None = option(
        f"How many to keep. Default {_USUAL_COMPONENTS}, or 1 of a single feature.", least=1
    )
    _: KW_ONLY
    method: PcaVariant = option(
        "The axes follow the variance of the `centers`, or of all `vertices` of the boxes, and so "
        "their widths too.",
        "centers",
    )
    scale: Scale = option(
        "What divides each feature first. Use `centers` for features in different units.", "none"
    )


@dataclass(eq=False)
class PCA:
    """The principal components that `pca` found.

    Attributes:
        data: The objects' intervals on the components, with their ids, classes and keys.
        loadings: components x p: each row is an axis, of length 1.
        explained: Each component's share of the whole variance.
        center: p: the mean of the centres, which was subtracted from each feature.
        scaling: p: what each was then divided by.
        warnings: Reasons to doubt the result, each a sentence.

    Examples:
        >>> sw.pca(sw.Intervals([[0, 0], [3, 4], [6, 8]], [[1, 1], [4, 5], [7, 9]]), 1)
        <PCA: 3 objects, 1 component with 100% of the variance>
    """

    data: Intervals
    loadings: Floats
    explained: Floats
    center: Floats
    scaling: Floats
    warnings: list[str]

    def __repr__(self) -> str:
        objects, kept = counted(len(self.data), "object"), counted(len(self.loadings), "component")
        return f"<PCA: {objects}, {kept} with {self.explained.sum():.0%} of the variance>"

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with each object's `PC1_min`, `PC1_max` and so on, and its keys."""
        return object_frame(self.data, _bound_columns(self.data.bounds))

    def plot(self, kind: str | None = None, features: Sequence[str] = ()) -> "Figure":
        """Draws the objects on the components.

        Args:
            kind: `boxes` (default) or `profiles`.
            features: For `boxes`, the two to draw. Default: `PC1` and `PC2`.

        Returns:
            A Matplotlib figure.
        """
        return _draw(self.data, kind or "boxes", features)


class PcaReply(ObjectsReply):
    """The components. `features` are those that went in."""

    loadings: Annotated[list[list[float]], "A row for each component: its axis, of length 1."]
    explained: Annotated[list[float], "Each component's share of the whole variance."]
    center: Annotated[list[float], "What was subtracted from each feature."]
    scaling: Annotated[list[float], "What each was then divided by."]
    data: Annotated[Intervals, "The objects' intervals on the components, fit for any route."]


class PcaMethod(Method[PcaOptions, PCA]):
    """The declaration of `pca`."""

    name = "pca"
    path = "/pca"
    summary = "Principal components"
    example: ClassVar[Mapping[str, Any]] = {"components": 2, "scale": "centers"}
    options_type = PcaOptions
    reply_type = PcaReply
    plot_kinds = ("boxes", "profiles")
    columns: ClassVar[Columns] = {"intervals": _bound_columns, "classes": "class"}

    def choose_metric(self) -> Metric:
        """It has none of its own. This one reads bounds, and scales them in the same way."""
        return check_metric(self.data, Metric("l2", scale=self.options.scale))

    def check(self) -> None:
        features = self.data.n_features
        self._count = self.options.components or min(_USUAL_COMPONENTS, features)
        if self._count > features:
            raise invalid_parameter(
                "components", f"is more than the features. Ask for {features:,} or fewer."
            )

    def cost(self) -> Cost:
        count, features, kept = len(self.data), self.data.n_features, self._count
        cost = preparing_cost(self.data, self.metric)
        cost = Cost(cost.seconds / 4, cost.memory).then(terms_cost(count * features * 10 * kept))
        if holds_covariances(features, kept):
            terms = features**2 * (count + _TERMS_PER_CUBE * features)
            return cost.then(terms_cost(terms)).then(Cost(0, 8 * 24 * features**2))
        products = _LIKELY_PRODUCTS + 4 * kept
        terms = products * features * (count + 4 * kept) * _TERMS_PER_PRODUCT
        return cost.then(terms_cost(terms)).then(Cost(0, 8 * features * (20 + 4 * kept)))

    def reply_bytes(self) -> int:
        data = self.data
        names = 2 + (data.classes is not None) + len(data.keys or ())
        numbers = len(data) * (names + 2 * self._count) + data.n_features * (self._count + 3)
        return numbers * BYTES_PER_NUMBER

    def run(self, progress: Progress) -> PCA:
        data, by_vertices = self.data, self.options.method == "vertices"
        scaling = divisors(data, self.options.scale)
        axes = fit_axes(
            data, self._count, scaling, by_vertices=by_vertices, progress=stage(progress, 0, 0.6)
        )
        bounds = axes.project(data.bounds, stage(progress, 0.6, 1))
        if 4 * axes.gains.sum() > LARGEST and max(bounds.max(), -bounds.min()) > LARGEST:
            raise invalid_parameter("scale", f"leaves components beyond {LARGEST:g}. Use range.")
        warnings = self._warnings(axes.feature_shares)
        return PCA(
            self._as_data(bounds), axes.loadings, axes.explained, axes.centre, scaling, warnings
        )

    def _as_data(self, bounds: Floats) -> Intervals:
        found = self.data.with_cells(bounds, None)
        found.features, found.has_column_labels = _names(bounds.shape[1]), False
        found.histograms, found.warnings = None, ()
        return found

    def _warnings(self, shares: Floats) -> list[str]:
        if not shares.any():
            remedy = " Use method vertices, which counts widths." * (
                self.options.method == "centers"
            )
            return [f"Nothing varies, so the axes are arbitrary.{remedy}"]
        said = wild_cell_warnings(self.data, self.metric)
        if self.options.scale == "none" and len(shares) > 1 and shares.max() > _DOMINANT:
            said.append(
                f"Feature {self.data.feature_name(int(shares.argmax()))} has {shares.max():.0%} of "
                "the variance, so the first component is little else. If the features have "
                "different units, set scale to centers."
            )
        return said

    def reply(self, result: PCA, progress: Progress, leave_out: Collection[str]) -> Document:
        fields = result.data.to_arrays() | {"ids": self.data.ids}
        data = {name: part for name, part in fields.items() if part is not None}
        return super().reply(result, no_progress, [*leave_out, "data"]) | {"data": data}

    @classmethod
    def findings(cls, reply: Document) -> list[str]:
        """How much of the variance each component holds."""
        shares = zip(_names(_MOST_SAID), reply["explained"], strict=False)
        return [f"Variance: {', '.join(f'{name} {share:.1%}' for name, share in shares)}."]

    def draw(self, reply: Document, kind: str, features: Sequence[str]) -> "Figure":
        return _draw(self._as_data(np.array(reply["data"]["intervals"], float)), kind, features)


def _draw(components: Intervals, kind: str, features: Sequence[str]) -> "Figure":
    if kind == "boxes" and not features and components.n_features > 2:
        features = _names(2)
    return picture(components, kind, features=features)


@taking(PcaOptions)
def pca(data: Intervals, options: PcaOptions) -> PCA:
    """Finds the few directions in which the objects vary most, and their intervals on those.

    Args:
        data: The objects.

    Returns:
        The components. Their `data` can be measured and clustered like any other.

    Examples:
        >>> data = sw.Intervals([[0, 0], [3, 4], [6, 8]], [[1, 1], [4, 5], [7, 9]])
        >>> found = sw.pca(data, 1)
        >>> found.loadings.round(9).tolist(), found.data.bounds[2].round(9).tolist()
        ([[0.6, 0.8]], [[4.3, 5.7]])
    """
    return PcaMethod(data, options).result()
