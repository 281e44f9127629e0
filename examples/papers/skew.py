"""What μσ is for: classes whose records fill the same bounds, and differ only in skew."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import spanwise as sw
from examples.papers.claim import Claim
from spanwise.tables import aggregate

_SHAPES = np.array([[2, 5], [3.5, 3.5], [5, 2]])  # of each class's beta density
_OBJECTS, _FEATURES, _RECORDS = 90, 3, 30
_JITTERS = (0, 0.05, 0.1, 0.2, 0.4)


def _aggregated(jitter: float, random: np.random.Generator, file: Path) -> sw.Intervals:
    """Each cell has a record at 0 and at 1, and the rest between. The jitter moves them all."""
    classes = np.arange(_OBJECTS) % len(_SHAPES)
    a, b = _SHAPES[classes].T[..., None, None]
    values = random.beta(a, b, (_OBJECTS, _RECORDS, _FEATURES))
    values[:, 0], values[:, 1] = 0, 1
    values += random.normal(0, jitter, (_OBJECTS, 1, _FEATURES))
    names = {"object": np.arange(_OBJECTS).repeat(_RECORDS), "class": classes.repeat(_RECORDS)}
    pl.DataFrame(values.reshape(-1, _FEATURES)).with_columns(**names).write_parquet(file)
    return aggregate(file, "object", class_column="class").data


def _score(data: sw.Intervals, name: str) -> float:
    try:
        return sw.kmeans(data, len(_SHAPES), sw.Metric(name)).quality.adjusted_rand or 0
    except sw.InputError:  # all objects have the same bounds, so it can only guess
        return 0


def simulation(repeats: int = 20) -> Iterator[Claim]:
    random, rows = np.random.default_rng(0), []
    with TemporaryDirectory() as folder:
        for jitter in _JITTERS:
            sets = (_aggregated(jitter, random, Path(folder, "a.parquet")) for _ in range(repeats))
            rows.append(np.mean([[_score(d, "mu_sigma"), _score(d, "hausdorff")] for d in sets], 0))
    ours, bounds = (" ".join(f"{score:.2f}" for score in column) for column in np.transpose(rows))
    yield Claim(
        f"Skewed records: adjusted Rand when bounds vary by {_JITTERS} of their width",
        "μσ sees what bounds cannot",
        f"mu_sigma {ours}; hausdorff {bounds}",
        bool(rows[0][0] > 0.9 and abs(rows[1][1]) < 0.1),
    )
