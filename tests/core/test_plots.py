import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

import spanwise as sw
from spanwise import plots
from spanwise.plots import PLOT_KINDS
from spanwise.plots.boxes import principal_boxes
from tests.samples import points, random_data


def draw(data, kind, k):
    tree = sw.hierarchical(data, k=k)
    table = sw.tune(data, sw.Metric("p_distance"), alphas=[0, 1]).table if kind == "tuning" else ()
    return tree, plots.draw(data, kind, labels=tree.labels, merges=tree.merges, table=table)


@pytest.mark.parametrize("kind", PLOT_KINDS)
@pytest.mark.parametrize(
    ("data", "k"),
    [
        (random_data(1), 1),
        (sw.Intervals.from_pairs([[[5, 5]] * 3] * 70), 2),
        (points(-1e100, 0, 1e100, ids=["\0", "x" * 999, "宽"]), 3),
        (random_data(3000, 2), 500),
        (random_data(5, 300), 2),
    ],
    ids=["one object", "all the same", "extremes", "many clusters", "many features"],
)
@pytest.mark.lengthy
def test_odd_data_still_give_a_picture_of_a_usual_size(kind, data, k):
    _, figure = draw(data, kind, k)
    assert max(figure.get_size_inches()) < 16
    assert plots.render(figure, "png").startswith(b"\x89PNG")


def test_a_large_dendrogram_accounts_for_every_object_in_leaf_order():
    tree, figure = draw(random_data(900, groups=4), "dendrogram", 4)
    ticks = [tick.get_text().split(" + ") for tick in figure.axes[0].get_yticklabels()]
    sizes = [1 + int(tick[1]) if tick[1:] else 1 for tick in ticks]
    assert (len(ticks), sum(sizes)) == (40, 900)
    assert [int(tick[0]) for tick in ticks] == tree.leaf_order[np.cumsum(sizes) - sizes].tolist()
    assert len(np.unique(figure.axes[0].collections[0].get_colors(), axis=0)) == 4 + 1


def test_the_heat_map_is_the_matrix_in_leaf_order(oils):
    tree, figure = draw(oils, "heatmap", 3)
    expected = sw.cdist(oils, oils)[np.ix_(tree.leaf_order, tree.leaf_order)]
    assert_array_equal(figure.axes[0].images[0].get_array(), expected)


def test_principal_boxes_are_the_shadows_of_the_corners(oils):
    centres = oils.bounds.mean(axis=2)
    mean, std = centres.mean(axis=0), centres.std(axis=0)
    fitted = PCA(2).fit((centres - mean) / std)
    sides, _ = principal_boxes(oils, np.arange(8))
    for box, ours in zip(oils.bounds, sides, strict=True):
        corners = fitted.transform((np.reshape(np.meshgrid(*box), (4, -1)).T - mean) / std)
        assert_allclose(ours.T, [corners.min(axis=0), corners.max(axis=0)])


def test_each_cluster_has_a_panel_with_its_own_mean_bounds():
    data = random_data(60, groups=6)
    tree, figure = draw(data, "profiles", 6)
    titles = [f"Cluster {at} ({size})" for at, size in enumerate(np.bincount(tree.labels))]
    assert [axes.get_title("left") for axes in figure.axes] == titles
    for label, axes in enumerate(figure.axes):
        middles = data.bounds[tree.labels == label].mean(axis=(0, 2))
        assert_allclose(axes.lines[-1].get_ydata()[::2], middles)


def test_wide_boxes_do_not_dwarf_their_centres():
    centres = random_data(300, 12, groups=3).lower
    (axes,) = draw(sw.Intervals(centres - 90, centres + 90), "boxes", 3)[1].axes
    axes.autoscale_view()
    assert np.ptp(axes.collections[0].get_offsets()[:, 0]) > 0.6 * np.ptp(axes.get_xlim())
    assert "Boxes are drawn at 1/" in axes.get_title("left")


def test_the_silhouette_plot_has_each_objects_bar():
    data = random_data(90, groups=3)
    tree, figure = draw(data, "silhouette", 4)
    widths = silhouette_samples(sw.cdist(data, data), tree.labels, metric="precomputed")
    for label, bars in enumerate(figure.axes[0].patches):
        assert_allclose(bars.get_data().values, np.sort(widths[tree.labels == label])[::-1])
