"""The top of the tree, on its side, so that the names can be read."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from spanwise.clustering.hierarchical.linkage_matrix import top_nodes
from spanwise.errors import invalid_parameter
from spanwise.plots.subject import PlotInput, colour, name_of

_ALL_LEAVES_UP_TO = 60
_USUAL_BRANCHES, _MOST_BRANCHES = 40, 80
_MIXED = -1


def dendrogram(figure: Figure, subject: PlotInput) -> None:
    """Draws the subject's tree, or the top branches of a large one, coloured by cluster."""
    if subject.tree is None:
        raise invalid_parameter(
            "kind", "a dendrogram needs a tree. Use boxes, profiles or heatmap."
        )
    merges, order = subject.tree.merges, subject.tree.leaf_order
    count = len(subject.data)
    clusters = int(subject.groups.max()) + 1
    shown = (
        count if count <= _ALL_LEAVES_UP_TO else np.clip(clusters, _USUAL_BRANCHES, _MOST_BRANCHES)
    )
    hidden = count - min(count, int(shown))

    # Each branch at which the drawing stops is a run of objects in leaf order.
    nodes = top_nodes(merges, hidden)[order]
    firsts = np.flatnonzero(np.diff(nodes, prepend=-1))
    sizes = np.diff(firsts, append=count)
    labels = np.full(count, _MIXED) if subject.labels is None else subject.labels[order]
    low, high = np.minimum.reduceat(labels, firsts), np.maximum.reduceat(labels, firsts)
    branches = zip(nodes[firsts].tolist(), np.where(low == high, low, _MIXED), strict=True)
    ends = {node: (0.0, float(row), label) for row, (node, label) in enumerate(branches)}

    lines = []
    shades: list[tuple[float, float, float]] = []
    for step in range(hidden, count - 1):
        sides = [ends[int(node)] for node in merges[step, :2]]
        height = merges[step, 2]
        (_, top, label), (_, bottom, other_label) = sides
        label = label if label == other_label else _MIXED
        ends[count + step] = height, (top + bottom) / 2, label
        lines += [[(x, y), (height, y)] for x, y, _ in sides] + [[(height, top), (height, bottom)]]
        shades += map(colour, (sides[0][2], other_label, label))

    figure.set_size_inches(8, max(2.8, 1.1 + 0.17 * len(firsts)))
    axes = figure.subplots()
    axes.add_collection(LineCollection(lines, colors=shades, linewidths=1.6, capstyle="projecting"))
    names = (name_of(subject.data.ids, at) for at in order[firsts])
    ticks = [
        f"{name} + {size - 1:,}" if size > 1 else name
        for name, size in zip(names, sizes, strict=True)
    ]
    axes.set_yticks(range(len(firsts)), ticks)
    axes.set_ylim(len(firsts) - 0.4, -0.6)
    axes.set_xlim(0, 1.03 * merges[:, 2].max(initial=0) or 1)
    axes.set_xlabel(f"Merge height ({subject.metric.name})")
    axes.tick_params(axis="y", length=0)
    axes.spines.left.set_visible(False)
    part = f"The top {len(firsts)} branches of " if hidden else "The tree of "
    axes.set_title(f"{part}{count:,} objects", loc="left")
    subject.add_legend(figure)
