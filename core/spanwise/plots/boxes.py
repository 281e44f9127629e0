"""Each object as a rectangle: in two features, or in the first two principal components."""

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from spanwise._engine.arrays import Floats, Ints
from spanwise.data.intervals import Intervals
from spanwise.errors import invalid_parameter, quoted
from spanwise.metrics.principal_axes import fit_axes
from spanwise.metrics.scaling import divisors
from spanwise.plots.subject import PlotInput, colours, evenly, how_many, name_of

_MOST_DOTS, _MOST_BOXES = 2000, 50
_NAMED_UP_TO = 30
_LARGEST_BOX = 0.25  # of the centres' spread
_ROUND_DIVISORS = [digit * 10**power for power in range(4) for digit in (1, 2, 5)]


def boxes(figure: Figure, subject: PlotInput) -> None:
    """Draws each object as a rectangle, or of many objects their centres and a few rectangles."""
    data, groups = subject.data, subject.groups
    # In the order of the clusters, so that each is sampled in proportion; and none is left out.
    sample = evenly(np.argsort(groups, kind="stable"), _MOST_DOTS)
    shown = np.union1d(sample, np.unique(groups, return_index=True)[1][:_MOST_DOTS])
    chosen = [_find(data, axis, name) for axis, name in zip("xyz", subject.features, strict=False)]
    sides, titles = _project(data, chosen, shown)
    labels, centres = groups[shown], sides.mean(axis=2)
    is_as_given = len(data) <= _NAMED_UP_TO and (bool(chosen) or data.n_features <= 2)
    shrunk = 1 if is_as_given else _shrinking(sides)
    sides = centres[..., None] + (sides - centres[..., None]) / shrunk if shrunk > 1 else sides

    figure.set_size_inches(8, 6)
    axes = figure.subplots()
    title = how_many(len(shown), len(data))
    axes.scatter(centres[:, 0], centres[:, 1], s=9, c=colours(labels), linewidths=0, zorder=3)
    if len(data) <= _NAMED_UP_TO:
        axes.add_collection(_rectangles(sides, labels, fill=0.15, edge=1, width=0.8))
        _name_points(figure, centres, [name_of(data.ids, at) for at in shown.tolist()])
    else:  # every box would make one blot
        few = evenly(np.argsort(labels, kind="stable"), _MOST_BOXES)
        clusters = np.intersect1d(subject.largest_clusters(), labels)
        means = np.array([sides[labels == label].mean(axis=0) for label in clusters])
        axes.add_collection(_rectangles(sides[few], labels[few], fill=0, edge=0.25, width=0.6))
        axes.add_collection(_rectangles(means, clusters, fill=0.04, edge=1, width=2))
        title = f"Centres of {title}, {len(few)} of their boxes, and mean boxes in bold"
    title += f".\nBoxes are drawn at 1/{shrunk:g} of their size" * (shrunk > 1)
    axes.set(xlabel=titles[0], ylabel=titles[1])
    axes.set_title(title, loc="left", fontsize=10)
    subject.add_legend(figure)


def _shrinking(sides: Floats) -> float:
    """A round divisor with which most of the n x 2 x 2 boxes leave the centres in view."""
    spreads, widths = np.ptp(sides.mean(axis=2), axis=0), np.median(np.ptp(sides, axis=2), axis=0)
    with np.errstate(over="ignore"):
        excess = (widths / np.where(spreads > 0, _LARGEST_BOX * spreads, np.inf)).max()
    return float(next((each for each in _ROUND_DIVISORS if each >= excess), _ROUND_DIVISORS[-1]))


def _rectangles(
    sides: Floats, labels: Ints, fill: float, edge: float, width: float
) -> PolyCollection:
    (left, right), (bottom, top) = sides.transpose(1, 2, 0)
    corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
    fills, edges = (np.c_[colours(labels), np.full(len(labels), ink)] for ink in (fill, edge))
    return PolyCollection(
        list(corners.transpose(2, 0, 1)), facecolors=fills, edgecolors=edges, linewidths=width
    )


def _name_points(figure: Figure, points: Floats, names: list[str]) -> None:
    """Writes each name above its point, and as much higher as it takes to clear the others."""
    (axes,) = figure.axes
    axes.autoscale_view()
    places = axes.transLimits.transform(points) * figure.get_size_inches() * 72 * 0.8
    taken: list[tuple[float, float, int]] = []
    for at in np.argsort(places[:, 1], kind="stable"):
        x, y = places[at]
        width = 3 * len(names[at])
        rise = 4.0
        while any(abs(x - u) < width + w and abs(y + rise - v) < 10 for u, v, w in taken):
            rise += 3
        taken.append((x, y + rise, width))
        line = (
            {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0, "shrinkB": 0} if rise > 9 else None
        )
        axes.annotate(
            names[at],
            points[at],
            (0, rise),
            textcoords="offset points",
            ha="center",
            arrowprops=line,
        )


def _find(data: Intervals, axis: str, name: str) -> int:
    names = data.features or [str(at) for at in range(data.n_features)]
    if name not in names:
        known = ", ".join(map(quoted, names[:20]))
        raise invalid_parameter(axis, f"there is no feature {quoted(name)}. Use two of: {known}.")
    return names.index(name)


def _project(data: Intervals, chosen: list[int], shown: Ints) -> tuple[Floats, list[str]]:
    """The shown objects' intervals on two axes, and the axes' titles."""
    if len(chosen) not in (0, 2):
        raise invalid_parameter("x", "and y go together. Give both, or neither.")
    if chosen or data.n_features == 2:
        chosen = chosen or [0, 1]
        return data.bounds[shown][:, chosen], [name_of(data.features, at) for at in chosen]
    if data.n_features == 1:
        places = np.stack([shown - 0.3, shown + 0.3], axis=-1)
        titles = [name_of(data.features, 0), "Object"]
        return np.stack([data.bounds[shown, 0], places], axis=1), titles
    return principal_boxes(data, shown)


def principal_boxes(data: Intervals, shown: Ints) -> tuple[Floats, list[str]]:
    """The shown x 2 x 2 intervals of those objects on two principal components, and their titles.

    The axes are those of the standardised centres.
    """
    axes = fit_axes(data, 2, divisors(data, "centers"))
    shares = enumerate(axes.explained, 1)
    titles = [f"Component {place} ({share:.0%} of variance)" for place, share in shares]
    return axes.project(data.take(shown).bounds), titles
