"""Makes new objects ready to be measured against a model's prototypes."""

from copy import copy

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise.clustering.model import Model
from spanwise.data.intervals import Intervals
from spanwise.data.names import name_or_place
from spanwise.errors import invalid_data, invalid_parameter, listed, within
from spanwise.metrics.metric import Metric, check_intervals, check_metric
from spanwise.metrics.prepared import Calibration, PreparedData, check_other

_ROUNDING_ULPS = 4


def prepare_under(data: Intervals, model: Model) -> tuple[PreparedData, Floats]:
    """`data`, matched and without gaps, under the model's scaling; and its cells in the same units.

    Those are its prototypes, and then any exemplars.
    """
    calibration = Calibration(model.scaling, model.ranges, model.origin, model.plane)
    both = PreparedData(joined(model.prototypes, model.exemplars), model.metric, data, calibration)
    references = np.concatenate(
        [_exact_prototypes(both, model), both.cells[len(model.prototypes) :]]
    )
    prepared = both.with_cells(both.other_cells)
    prepared.data = data
    return prepared, references


def check_init_model(data: Intervals, model: Model, metric: Metric | str | None) -> Intervals:
    """`data` matched to the `model` that a clustering goes on from. `metric` must be its own."""
    if not isinstance(model, Model):
        raise TypeError("init_model must be a result's model, or Model.from_dict(model).")
    features = check_intervals(data).features or ()
    lacking = set(model.prototypes.features or ()) - set(features)
    if lacking and 0 < len(features) < model.prototypes.n_features:
        raise invalid_data(
            "data.features", f"lack {listed(sorted(lacking))} of init_model. Add them."
        )
    matched = matched_to_model(data, model)
    if metric is not None and check_metric(matched, metric) != model.metric:
        own = f"{model.metric.name} with scale {model.metric.scale}"
        raise invalid_parameter("metric", f"must be that of init_model, {own}. Leave it out.")
    check_metric(matched, model.metric)
    return matched


def matched_to_model(data: Intervals, model: Model) -> Intervals:
    """`data` with the model's features and histograms. A feature that it lacks becomes a gap."""
    with within("data"):
        aligned = copy(_with_every_feature(data, model).aligned_with(model.prototypes))
    if model.classifier is not None:
        model.classifier.check(aligned)
        if not model.classifier.reads_moments:
            aligned.moments = None
    check_other(model.prototypes, with_stand_ins(aligned, model), model.metric, "data")
    if aligned.has_gaps:
        unmeasured = aligned.gaps | (np.array(model.metric.weights or 1) == 0)
        empty = unmeasured.all(axis=1)
        if empty.any():
            row = int(empty.argmax())
            raise invalid_data(
                f"data.intervals[{row}]",
                f"object {name_or_place(data.ids, row)} has no whole cell to measure. "
                "Leave it out.",
            )
    aligned.histograms, aligned.warnings = model.prototypes.histograms, data.warnings
    return aligned


def _with_every_feature(data: Intervals, model: Model) -> Intervals:
    own, wanted = set(data.features or ()), model.prototypes.features or ()
    if not own or not own < set(wanted):
        return data
    lacking = [name for name in wanted if name not in own]
    padding = [(0, 0), (0, len(lacking)), (0, 0)]
    bounds, moments = (
        None if pairs is None else np.pad(pairs, padding, constant_values=np.nan)
        for pairs in (data.bounds, data.moments)
    )
    assert bounds is not None
    wider = data.with_cells(bounds, moments)
    wider.features, wider.histograms = (*(data.features or ()), *lacking), None
    return wider


def with_stand_ins(data: Intervals, model: Model, labels: Ints | int = 0) -> Intervals:
    """`data` with each gap filled from its object's prototype, for what takes no NaN."""
    if not data.has_gaps:
        return data
    gaps, prototypes, moments = data.gaps[..., None], model.prototypes, None
    if data.moments is not None:
        stand_ins = prototypes.bounds * [1, 0] if prototypes.moments is None else prototypes.moments
        moments = np.where(gaps, stand_ins[labels], data.moments)
    return data.with_cells(np.where(gaps, prototypes.bounds[labels], data.bounds), moments)


def joined(first: Intervals, second: Intervals | None) -> Intervals:
    """A model's `first` objects, which have no ids, and then any `second` ones."""
    if second is None:
        return first
    moments = None
    if first.moments is not None and second.moments is not None:
        moments = np.concatenate([first.moments, second.moments])
    return first.with_cells(np.concatenate([first.bounds, second.bounds]), moments)


def _exact_prototypes(prepared: PreparedData, model: Model) -> Floats:
    cells = prepared.cells[: len(model.prototypes)]
    if model.remainders is None or model.origin is None:
        return cells
    sizes = np.maximum(
        np.abs(model.metric.pairs(model.prototypes)), np.abs(prepared.normalisation.origin)
    )
    limits = _ROUNDING_ULPS * np.spacing(sizes) * (sizes > 0)
    remainders = model.remainders.clip(-limits, limits)
    exact: Floats = cells + np.ldexp(remainders, prepared.normalisation.exponents[:, None])
    return exact
