"""Data with known classes, to compare methods on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn import datasets

import spanwise as sw
from examples.papers.data import OILS, reference_file
from spanwise.tables import aggregate, read_intervals

FAMILIES = (
    "position",
    "span",
    "both",
    "shared size",
    "narrow",
    "mixed units",
    "noise features",
    "outliers",
)
PUBLISHED = ("native", "records", "series")


def simulated(family: str, seed: int, gap: float | None = None) -> sw.Intervals:
    """30 to 300 objects, 2 to 10 features and 2 to 6 classes. `gap` is the least distance between
    two classes' means, in standard deviations: by default from 2.5 to 5.
    """
    random = np.random.default_rng([seed, FAMILIES.index(family)])
    count, features, k = random.integers([30, 2, 2], [301, 11, 7])
    classes = np.r_[np.arange(5 * k) % k, random.integers(k, size=count - 5 * k)]

    def cloud(apart: bool) -> np.ndarray:
        means = min((random.normal(size=(k, features)) for _ in range(50)), key=_unevenness)
        means *= apart * (gap or random.uniform(2.5, 5)) / _gaps(means).min()
        return means[classes] + random.normal(size=(count, features))

    centres, sizes = cloud(family != "span"), cloud(family in ("span", "both"))
    if family == "shared size":
        sizes = 1.5 * sizes[:, :1] + sizes / 4
    widths = np.exp(random.uniform(0.5, 2.5) + random.uniform(0.1, 0.3) * sizes)
    if family == "narrow":
        widths /= 1000
    elif family == "noise features":
        noise = centres.std() * random.normal(size=centres.shape)
        centres, widths = np.c_[centres, noise], np.c_[widths, random.permutation(widths)]
    elif family == "outliers":
        far = random.random(count) < 0.03
        centres[far] += 12 * random.normal(size=(far.sum(), features))
    units = 10 ** random.uniform(-2, 2, features) if family == "mixed units" else 1
    return sw.Intervals(
        (centres - widths / 2) * units, (centres + widths / 2) * units, classes=classes
    )


def _gaps(means: np.ndarray) -> np.ndarray:
    return np.linalg.norm(means[:, None] - means, axis=2)[np.triu_indices(len(means), 1)]


def _unevenness(means: np.ndarray) -> float:
    return _gaps(means).max() / _gaps(means).min()


def real() -> Iterator[sw.Intervals]:
    """Those of the reference sets that are there, and four of scikit-learn's."""
    yield read_intervals(OILS, class_column="use").data
    for name, column in (
        ("fish.csv", "regime"),
        ("china_temperature.csv", "station"),
        ("china_temperature.csv", "region"),
        ("layouts/cars_lb_ub.csv", "class"),
    ):
        if path := reference_file(name):
            yield read_intervals(path, class_column=column).data
    if path := reference_file("layouts/face_igap.csv"):
        faces = read_intervals(path).data
        yield sw.Intervals.from_pairs(faces.bounds, classes=[name[:3] for name in faces.ids])
    if path := reference_file("flights_records.csv"):
        yield _flights(path)
    for name in ("iris", "wine", "breast_cancer", "digits"):
        yield _in_fives(*getattr(datasets, f"load_{name}")(return_X_y=True))


def _flights(path: Path) -> sw.Intervals:
    months = aggregate(path, "unit", missing="drop").data
    carriers = [name.split("-")[1] for name in months.ids]
    return sw.Intervals.from_pairs(months.bounds, months.mean, months.std, classes=carriers)


def _in_fives(records: np.ndarray, classes: np.ndarray) -> sw.Intervals:
    """Each five records of a class as one object."""
    members = (np.flatnonzero(classes == name) for name in np.unique(classes))
    groups = np.concatenate([rows[: len(rows) // 5 * 5].reshape(-1, 5) for rows in members])
    cells = records[groups]
    moments = cells.mean(axis=1), cells.std(axis=1, ddof=1)
    return sw.Intervals(
        cells.min(axis=1), cells.max(axis=1), *moments, classes=classes[groups[:, 0]]
    )


def published(half: int) -> dict[str, list[sw.Intervals]]:
    """Every second one of the reference sets of each family, from the first or from the second."""
    folder = reference_file("labelled")
    paths = {name: sorted(folder.glob(f"{name}-*.npz")) for name in PUBLISHED} if folder else {}
    return {name: list(map(_load, each[half::2])) for name, each in paths.items()}


def _load(path: Path) -> sw.Intervals:
    with np.load(path) as arrays:
        moments = [arrays[name] for name in ("mean", "std") if name in arrays]
        classes = arrays["classes"].astype(str)
        return sw.Intervals.from_pairs(arrays["intervals"], *moments, classes=classes)
