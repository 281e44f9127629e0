"""An index across a tuning table, with the choice marked."""

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from spanwise.clustering.tuning.choosing import LOWER_IS_BETTER, choose
from spanwise.errors import invalid_parameter
from spanwise.plots.subject import MOST_IN_LEGEND, PlotInput, colour


def tuning(figure: Figure, subject: PlotInput) -> None:
    """Draws the index against k, with a line for each α; or against α, if there is only one k."""
    if not subject.table:
        raise invalid_parameter("kind", "tuning is for the result of tuning. Use another kind.")
    whole = [row for row in subject.table if row.k == 1]
    has_no_groups = whole and subject.labels is not None and not subject.labels.any()
    best = choose(whole if has_no_groups else subject.table, subject.by)
    index = subject.by or ("silhouette" if best.modularity is None else "silhouette · √modularity")
    rows = [(row.k, row.alpha, row.value_of(subject.by)) for row in (best, *subject.table)]
    numbers = np.array(rows, np.float64)
    ks, alphas, scores = numbers[1:].T
    along_alpha = len(set(ks)) == 1 and best.alpha is not None

    figure.set_size_inches(8, 4.5)
    axes = figure.subplots()
    shades = mpl.colormaps["viridis"]
    if along_alpha or best.alpha is None:
        axes.plot(alphas if along_alpha else ks, scores, "o-", color=colour(0), markersize=4)
    else:
        tried = np.unique(alphas)
        for alpha in tried:
            line = alphas == alpha
            name = f"{alpha:g}"
            axes.plot(ks[line], scores[line], "o-", c=shades(alpha), ms=3, lw=1.2, label=name)
        if len(tried) <= MOST_IN_LEGEND:
            figure.legend(title="α", loc="outside right upper")
        else:
            figure.colorbar(mpl.cm.ScalarMappable(cmap=shades), ax=axes, label="α")
    best_k, best_alpha, best_score = numbers[0]
    best_x = best_alpha if along_alpha else best_k
    axes.plot(best_x, best_score, "o", ms=13, mfc="none", mec="red", mew=2)
    if not along_alpha:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("α" if along_alpha else "k")
    axes.set_ylabel(f"{index} ({'lower' if index in LOWER_IS_BETTER else 'higher'} is better)")
    chosen = f"k = {best.k}" + ("" if best.alpha is None else f", α = {best.alpha:g}")
    axes.set_title(f"Chosen by {subject.by or 'the default rule'}: {chosen}", loc="left")
