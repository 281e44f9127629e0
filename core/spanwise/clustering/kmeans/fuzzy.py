"""Fuzzy c-means on intervals (De Carvalho 2007): J = Σ membership^m · D², over all pairs.

With a Gaussian kernel K (after Ren & Lü 2009), 1 - K takes the place of D², and an object's weight
in a prototype is multiplied by K.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, CompiledMetric, aligned_empty, measure_part
from spanwise._engine.compilation import kernel, subroutine
from spanwise._engine.intrinsics import lesser
from spanwise._engine.reductions import total, weighted_deviation
from spanwise._engine.threads import Progress, in_parallel, paused_at
from spanwise.clustering.kmeans.adaptive import Adaptation, Weights
from spanwise.clustering.kmeans.gaussian_kernel import working_scale
from spanwise.clustering.kmeans.quadratic import scatter
from spanwise.clustering.kmeans.runs import RunResult, Stopping, share_done
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.errors import check_number, invalid_parameter
from spanwise.metrics.definitions import METRICS, PrototypeRule
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData

MOST_FUZZINESS = 100
# J is flat near its minimum, so this leaves the prototypes within about 1e-6 of theirs.
_TOLERANCE = 1e-13
# Objects are summed in this many parts at most, whatever the number of threads.
_PARTS = 16
_BLOCKS_PER_PART = 8
# The places in a cluster's sums. With u = membership^m, they hold: J, all of it under the first
# cluster; Σ u; Σ u · (bound - prototype's bound) for each bound; and then, for adaptive distances,
# each feature's share of J.
_CRITERION, _MASS, _DEVIATIONS = range(3)


class Softness(NamedTuple):
    """How memberships follow from distances."""

    fuzziness: float
    kernel_width: float | None = None
    """The s of a Gaussian kernel, in the caller's units."""

    def distances_per_pair(self, adapts: bool = False) -> float:
        """Returns the work for one object and one prototype, as a multiple of one distance."""
        work = 3 if self.fuzziness == 2 else 12
        return work + 2 * adapts + 6 * (self.kernel_width is not None)

    def for_kernels(self, prepared: PreparedData) -> tuple[float, float]:
        """m, and 2s² in working units or 0."""
        return self.fuzziness, working_scale(prepared, self.kernel_width)


def check_fuzziness(fuzziness: float, metric: Metric) -> None:
    """Refuses a `fuzziness` that is out of range, or has no meaning under `metric`."""
    check_euclidean("fuzziness", metric)
    check_number("fuzziness", fuzziness, MOST_FUZZINESS, above=1)


def check_euclidean(field: str, metric: Metric) -> None:
    """Refuses the option `field`, unless the best prototypes under `metric` are means."""
    if metric.centre != PrototypeRule.MEANS:
        raise invalid_parameter(
            field,
            f"has no meaning for {metric.name}. Leave it out, or use one of these metrics: "
            f"{metrics_whose_centre(lambda centre: centre == PrototypeRule.MEANS)}.",
        )


def metrics_whose_centre(suits: Callable[[PrototypeRule | None], bool]) -> str:
    """Names, for a message, the metrics whose kind of prototype `suits`."""
    return ", ".join(name for name, row in METRICS.items() if any(map(suits, row.orders.values())))


def iterate(
    prepared: PreparedData,
    prototypes: Floats,
    softness: Softness,
    adaptive: Adaptation | None,
    stopping: Stopping,
    progress: Progress,
) -> list[RunResult]:
    """Runs fuzzy c-means from each set of `prototypes`, runs x k x p x 2, moving them in place."""
    runs, k, features, _ = prototypes.shape
    weights = Weights(prepared, runs, k, adaptive)
    shares = _DEVIATIONS + 2 * features  # where the features' shares of J start
    compiled, blocks = weights.prepared.compiled, prepared.blocks
    parts = min(_PARTS, -(-len(blocks) // _BLOCKS_PER_PART))
    by_feature = weights.adapts and not weights.is_quadratic
    sums, soft = (
        np.zeros((runs, parts, k, shares + features * by_feature)),
        softness.for_kernels(prepared),
    )
    active = np.arange(runs)
    before = np.full(runs, np.inf)
    results: dict[int, RunResult] = {}

    def work(start: int, stop: int) -> None:
        pieces = active, start, stop
        _add_up(compiled, blocks, len(prepared), prototypes, weights.rows, soft, pieces, sums)

    terms = len(prepared) * k * weights.prepared.pair_cost * softness.distances_per_pair(by_feature)
    for iteration in range(stopping.max_iter + 1):
        report = paused_at(progress, share_done(len(active), runs, iteration))
        in_parallel(work, len(active) * parts, len(active) * terms, report)
        totals = sums.sum(axis=1)
        criteria = totals[..., _CRITERION].sum(axis=1)
        settled = criteria >= before * (1 - (stopping.tol or _TOLERANCE))
        for run in active[settled[active] | (iteration == stopping.max_iter)]:
            factors = weights.factors(run)
            weighted = prepared if factors is None else prepared.weighted(factors)
            labels, _ = nearest_prototypes(weighted, prototypes[run], report)
            reason = "converged" if settled[run] else "max_iter"
            results[run] = RunResult(
                criterion=float(criteria[run]),
                labels=labels,
                prototypes=Prototypes(prototypes[run].copy()),
                iterations=iteration,
                stop_reason=reason,
                factors=factors,
                kernel_width=softness.kernel_width,
            )
        active = active[~settled[active]]
        before = criteria
        if not len(active) or iteration == stopping.max_iter:
            break
        if weights.adapts:  # before the prototypes move; J falls in either order
            if by_feature:
                weights.sums[:] = totals[..., shares:]
            else:
                _find_scatters(prepared, prototypes, softness, weights, active, report)
            weights.adapt(active, report)
        moves = totals[active, :, _DEVIATIONS:shares] / totals[active, :, _MASS, None].clip(5e-324)
        prototypes[active] += moves.reshape(-1, k, features, 2)
        least = 0 if prepared.on_moments else prototypes[..., 0]  # which rounding may have crossed
        np.maximum(least, prototypes[..., 1], out=prototypes[..., 1])
    return [results[run] for run in range(runs)]


def _find_scatters(
    prepared: PreparedData,
    prototypes: Floats,
    softness: Softness,
    weights: Weights,
    runs: Ints,
    progress: Progress,
) -> None:
    """Writes the scatter of each cluster of `runs`, by membership^m, into `weights.sums`."""
    for run in runs:
        factors = weights.factors(run)
        assert factors is not None
        powers = memberships(prepared.weighted(factors), prototypes[run], softness, progress)
        powers **= softness.fuzziness
        for cluster, prototype in enumerate(prototypes[run]):
            own = powers[:, cluster]
            weights.sums[run, cluster] = scatter(prepared, prototype, None, own, progress)


def memberships(
    prepared: PreparedData, prototypes: Floats, softness: Softness, progress: Progress
) -> Floats:
    """Computes each object's membership of each cluster: n x k, with rows that add up to 1."""
    blocks, soft = prepared.blocks, softness.for_kernels(prepared)
    found = np.empty((len(prepared), len(prototypes)))
    weight_rows = np.arange(len(prototypes)) % len(prepared.compiled.weights)

    def work(start: int, stop: int) -> None:
        _fill_memberships(
            prepared.compiled, blocks, prototypes, weight_rows, soft, start, stop, found
        )

    terms = found.size * prepared.pair_cost * softness.distances_per_pair()
    in_parallel(work, len(blocks), terms, progress)
    return found


@kernel
def _new_scratch(k: int) -> Floats:
    """Allocates the 3 x (k + 1) x LANES `scratch` of `_block_memberships`."""
    return aligned_empty((3 * k + 3) * LANES).reshape(3, k + 1, LANES)


@subroutine
def _block_memberships(
    compiled: CompiledMetric,
    blocks: Floats,
    block: int,
    prototypes: Floats,
    weight_rows: Ints,
    softness: tuple[float, float],
    scratch: Floats,
) -> None:
    """Computes the memberships of the objects in `blocks[block]`.

    Args:
        blocks: blocks x p x fields x LANES, packed objects.
        prototypes: k x p x fields, in working units.
        weight_rows: k, each prototype's row of `compiled.weights`.
        softness: From `Softness.for_kernels`.
        scratch: 3 x (k + 1) x LANES, written. For cluster c, `[0, c]` is the least D² over the D²
            to c, and `[1, c]` the membership. `[0, k]` is the least D², and `[1, k]` is 1 over the
            greatest membership. With a kernel, `[2, c]` is K, and 1 - K stands for D².
    """
    k, (fuzziness, kernel_scale) = len(prototypes), softness
    exponent = 1 / (fuzziness - 1)
    ratios, least = scratch[0], scratch[0, k]
    shares, whole = scratch[1], scratch[1, k]
    for lane in range(LANES):
        least[lane], whole[lane] = np.inf, 0.0
    for cluster in range(k):
        part = weight_rows[cluster], 0, prototypes.shape[1]
        measure_part(compiled, part, prototypes, cluster, blocks, block, ratios[cluster])
        for lane in range(LANES if kernel_scale else 0):
            ratios[cluster, lane] = -math.expm1(-ratios[cluster, lane] / kernel_scale)
            scratch[2, cluster, lane] = 1 - ratios[cluster, lane]
        for lane in range(LANES):
            least[lane] = lesser(least[lane], ratios[cluster, lane])
    for cluster in range(k):
        ratio, share = ratios[cluster], shares[cluster]
        for lane in range(LANES):  # an object on a prototype belongs to that alone
            share[lane] = ratio[lane] = (
                least[lane] / ratio[lane] if ratio[lane] > least[lane] else 1
            )
        if exponent != 1:
            for lane in range(LANES):
                share[lane] = math.exp2(exponent * math.log2(ratio[lane]))
        for lane in range(LANES):
            whole[lane] += share[lane]
    for cluster in range(k):
        for lane in range(LANES):
            shares[cluster, lane] /= whole[lane]


@kernel
def _fill_memberships(
    compiled: CompiledMetric,
    blocks: Floats,
    prototypes: Floats,
    weight_rows: Ints,
    softness: tuple[float, float],
    start: int,
    stop: int,
    out: Floats,
) -> None:
    """Computes the memberships of the objects in blocks `start` to `stop`.

    Args:
        blocks: blocks x p x fields x LANES, packed objects.
        prototypes: k x p x fields, in working units.
        weight_rows: k, each prototype's row of `compiled.weights`.
        out: n x k, written.
    """
    scratch = _new_scratch(len(prototypes))
    for block in range(start, stop):
        _block_memberships(compiled, blocks, block, prototypes, weight_rows, softness, scratch)
        for lane, row in enumerate(out[block * LANES : (block + 1) * LANES]):
            for cluster in range(len(row)):
                row[cluster] = scratch[1, cluster, lane]


@kernel
def _add_up(
    compiled: CompiledMetric,
    blocks: Floats,
    count: int,
    prototypes: Floats,
    weight_rows: Ints,
    softness: tuple[float, float],
    pieces: tuple[Ints, int, int],
    sums: Floats,
) -> None:
    """Adds up the sums that one iteration needs, for some parts of some runs.

    Args:
        blocks: blocks x p x fields x LANES, the `count` objects.
        prototypes: runs x k x p x 2.
        weight_rows: runs x k, each prototype's row of `compiled.weights`.
        pieces: The active runs, and a start and a stop in the flattened active runs x parts.
        sums: runs x parts x k x sums, written. `_CRITERION` and its neighbours index the last axis.
    """
    (active, start, stop), (fuzziness, kernel_scale) = pieces, softness
    _, parts, k, _ = sums.shape
    features = blocks.shape[1]
    scratch = _new_scratch(k)
    powers, terms, damping = aligned_empty(LANES), aligned_empty(LANES), aligned_empty(LANES)
    shares = _DEVIATIONS + 2 * features
    for piece in range(start, stop):
        run, part = active[piece // parts], piece % parts
        own, found = prototypes[run], sums[run, part]
        found.fill(0.0)
        for block in range(len(blocks) * part // parts, len(blocks) * (part + 1) // parts):
            _block_memberships(compiled, blocks, block, own, weight_rows[run], softness, scratch)
            # membership^m = membership · ratio · damping, which saves a power for each pair.
            for lane in range(LANES):
                whole = scratch[1, k, lane]
                damping[lane] = 1 / whole if fuzziness == 2 else whole ** (1 - fuzziness)
                damping[lane] *= block * LANES + lane < count  # 0 for padding, with no branch
            found[0, _CRITERION] += weighted_deviation(damping, scratch[0, k], 0.0)
            for cluster in range(k):
                for lane in range(LANES):
                    powers[lane] = scratch[1, cluster, lane] * scratch[0, cluster, lane]
                    powers[lane] *= damping[lane]
                for lane in range(LANES if kernel_scale else 0):
                    powers[lane] *= scratch[2, cluster, lane]
                found[cluster, _MASS] += total(powers)
                for j in range(features):
                    for side in range(2):
                        deviation = weighted_deviation(
                            powers, blocks[block, j, side], own[cluster, j, side]
                        )
                        found[cluster, _DEVIATIONS + 2 * j + side] += deviation
                for j in range(found.shape[1] - shares):
                    measure_part(compiled, (0, j, 1), own, cluster, blocks, block, terms)
                    found[cluster, shares + j] += weighted_deviation(powers, terms, 0.0)
