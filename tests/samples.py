"""Data sets and metric settings that tests share."""

import numpy as np
import pytest

import spanwise as sw
from examples.papers.data import read_table, reference_file
from spanwise.warmup import every_metric

LINKAGES = ["complete", "single", "average", "weighted", "ward"]
SCALES = ["none", "range", "centers", "bounds", "robust"]

# Taken from the table of metrics, so that a new one meets every shared test.
METRICS = [
    {name: value for name, value in vars(metric).items() if value not in (None, "none")}
    for metric in every_metric()
]
# Those that take cells of no width, and so points.
POINT_METRICS = [spec for spec in METRICS if not sw.Metric(**spec).definition.over_width]
SUMMED_METRICS = [spec for spec in METRICS if not sw.Metric(**spec).definition.on_shadows]
KMEANS_METRICS = [spec for spec in METRICS if sw.Metric(**spec).centre is not None]


def name_of(spec):
    return "-".join(map(str, spec.values()))


each_metric = pytest.mark.parametrize("spec", METRICS, ids=name_of)
each_point_metric = pytest.mark.parametrize("spec", POINT_METRICS, ids=name_of)
each_kmeans_metric = pytest.mark.parametrize("spec", KMEANS_METRICS, ids=name_of)
each_summed_metric = pytest.mark.parametrize("spec", SUMMED_METRICS, ids=name_of)
each_linkage = pytest.mark.parametrize("linkage", LINKAGES)
each_scale = pytest.mark.parametrize("scale", SCALES)
with_and_without_moments = pytest.mark.parametrize("moments", [False, True], ids=["plain", "μσ"])


def tolerance(spec):
    """How far a distance may be from the twin's, which integrates some shapes only roughly."""
    return 1e-5 if spec.get("pdf") == "beta" else 2e-10


def suits(spec, data):
    return spec in POINT_METRICS or (data.lower < data.upper).all()


def random_data(count, features=3, seed=0, moments=False, groups=1, zero_widths=0.0, **names):
    random = np.random.default_rng(seed)
    shape = count, features
    lower = (
        random.normal(size=shape)
        + 6 * random.normal(size=(groups, features))[np.arange(count) % groups]
    )
    width = random.gamma(2, size=shape) * (random.random(shape) >= zero_widths)
    extra = [lower + width * random.random(shape), width * random.random(shape) / 2] * moments
    return sw.Intervals(lower, lower + width, *extra, **names)


def points(*values, **names):
    column = [[value] for value in values]
    return sw.Intervals(column, column, **names)


def transformed(data, factor=1.0, shift=0.0, order=slice(None)):
    extra = [] if data.mean is None else [data.mean * factor + shift, data.std * factor]
    parts = [data.lower * factor + shift, data.upper * factor + shift, *extra]
    return sw.Intervals(*(part[order] for part in parts))


def as_json(data):
    fields = {"intervals": data.bounds, "mean": data.mean, "std": data.std}
    names = {"ids": data.ids, "features": data.features, "classes": data.classes}
    names["histograms"] = data.histograms
    arrays = {name: value.tolist() for name, value in fields.items() if value is not None}
    return arrays | {name: list(value) for name, value in names.items() if value}


def reference_path(name):
    return reference_file(name) or pytest.skip(f"SPANWISE_REFERENCE_DATA does not hold {name}")


def reference_table(name):
    return read_table(reference_path(name))
