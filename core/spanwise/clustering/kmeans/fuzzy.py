"""Fuzzy c-means on intervals (De Carvalho 2007): J = Σ membership^m · D², over all pairs."""

import math

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, CompiledMetric, aligned_empty, measure_part
from spanwise._engine.compilation import kernel, no_refcount
from spanwise._engine.intrinsics import lesser
from spanwise._engine.reductions import total, weighted_deviation
from spanwise._engine.threads import Progress, in_parallel, paused_at
from spanwise.clustering.kmeans.adaptive import Adaptation, Weights
from spanwise.clustering.kmeans.runs import RunResult, share_done
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.closest import closest
from spanwise.metrics.prepared import PreparedData

MOST_FUZZINESS = 100
# J is flat near its minimum, so this leaves the prototypes within about 1e-6 of theirs.
_TOLERANCE = 1e-13
# Objects are summed in this many parts at most, whatever the number of threads.
_PARTS = 16
_BLOCKS_PER_PART = 8
# A cluster's sums: J, all of it under the first; its mass; its pull on each bound; and then, for
# adaptive distances, each feature's share of J.
_CRITERION, _MASS, _PULLS = range(3)


def distances_per_pair(fuzziness: float, adapts: bool) -> float:
    """The work for one object and one prototype."""
    return (3 if fuzziness == 2 else 12) + 2 * adapts


def iterate(
    prepared: PreparedData,
    prototypes: Floats,
    fuzziness: float,
    adaptive: Adaptation | None,
    max_iter: int,
    progress: Progress,
) -> list[RunResult]:
    """Run from each set of `prototypes`, runs x k x p x 2, which are moved in place."""
    runs, k, features, _ = prototypes.shape
    weights, shares = Weights(prepared, runs, k, adaptive), _PULLS + 2 * features
    compiled, blocks = weights.prepared.compiled, prepared.blocks
    parts = min(_PARTS, -(-len(blocks) // _BLOCKS_PER_PART))
    sums = np.zeros((runs, parts, k, shares + weights.adapts * features))
    active, before = np.arange(runs), np.full(runs, np.inf)
    results: dict[int, RunResult] = {}

    def work(start: int, stop: int) -> None:
        pieces = active, start, stop
        _add_up(compiled, blocks, len(prepared), prototypes, weights.rows, fuzziness, pieces, sums)

    terms = len(prepared) * k * prepared.pair_cost * distances_per_pair(fuzziness, weights.adapts)
    for iteration in range(max_iter + 1):
        report = paused_at(progress, share_done(len(active), runs, iteration))
        in_parallel(work, len(active) * parts, len(active) * terms, report)
        totals = sums.sum(axis=1)
        criteria = totals[..., _CRITERION].sum(axis=1)
        settled = criteria >= before * (1 - _TOLERANCE)
        for run in active[settled[active] | (iteration == max_iter)]:
            factors = weights.factors(run)
            weighted = prepared if factors is None else prepared.weighted(factors)
            labels, _ = closest(weighted, prototypes[run], report)
            reason = "converged" if settled[run] else "max_iter"
            found = labels, Prototypes(prototypes[run].copy()), iteration, reason, factors
            results[run] = RunResult(float(criteria[run]), *found)
        active, before = active[~settled[active]], criteria
        if not len(active):
            break
        if weights.adapts:  # before the prototypes move; J falls in either order
            weights.adapt(active, totals[..., shares:])
        pulls = totals[active, :, _PULLS:shares] / totals[active, :, _MASS, None].clip(5e-324)
        prototypes[active] += pulls.reshape(-1, k, features, 2)
        np.maximum(prototypes[..., 0], prototypes[..., 1], out=prototypes[..., 1])
    return [results[run] for run in range(runs)]


def memberships(
    prepared: PreparedData, prototypes: Floats, fuzziness: float, progress: Progress
) -> Floats:
    """n x k, with rows that add up to 1."""
    blocks, found = prepared.blocks, np.empty((len(prepared), len(prototypes)))
    weight_rows = np.arange(len(prototypes)) % len(prepared.compiled.weights)

    def work(start: int, stop: int) -> None:
        _fill(prepared.compiled, blocks, prototypes, weight_rows, fuzziness, start, stop, found)

    terms = found.size * prepared.pair_cost * distances_per_pair(fuzziness, False)
    in_parallel(work, len(blocks), terms, progress)
    return found


@kernel
def _new_scratch(k: int) -> Floats:
    return aligned_empty((2 * k + 2) * LANES).reshape(2, k + 1, LANES)


@no_refcount
def _block_memberships(
    compiled: CompiledMetric,
    blocks: Floats,
    block: int,
    prototypes: Floats,
    weight_rows: Ints,
    fuzziness: float,
    scratch: Floats,
) -> None:
    """Leaves in `scratch`, for each prototype: the least D² over its D², and the memberships.

    One more row of each holds the least D², and 1 over the greatest membership.
    """
    k, exponent = len(prototypes), 1 / (fuzziness - 1)
    ratios, shares, least, whole = scratch[0], scratch[1], scratch[0, k], scratch[1, k]
    for lane in range(LANES):
        least[lane], whole[lane] = np.inf, 0.0
    for cluster in range(k):
        part = weight_rows[cluster], 0, prototypes.shape[1]
        measure_part(compiled, part, prototypes, cluster, blocks, block, ratios[cluster])
        for lane in range(LANES):
            least[lane] = lesser(least[lane], ratios[cluster, lane])
    for cluster in range(k):
        ratio, share = ratios[cluster], shares[cluster]
        for lane in range(LANES):  # an object on a prototype belongs to that alone
            share[lane] = ratio[lane] = (
                least[lane] / ratio[lane] if ratio[lane] > least[lane] else 1
            )
        for lane in range(LANES if exponent != 1 else 0):
            share[lane] = math.exp2(exponent * math.log2(ratio[lane]))
        for lane in range(LANES):
            whole[lane] += share[lane]
    for cluster in range(k):
        for lane in range(LANES):
            shares[cluster, lane] /= whole[lane]


@kernel
def _fill(
    compiled: CompiledMetric,
    blocks: Floats,
    prototypes: Floats,
    weight_rows: Ints,
    fuzziness: float,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    scratch = _new_scratch(len(prototypes))
    for block in range(start, stop):
        _block_memberships(compiled, blocks, block, prototypes, weight_rows, fuzziness, scratch)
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
    fuzziness: float,
    pieces: tuple[Ints, int, int],
    sums: Floats,
) -> None:
    (active, start, stop), (_, parts, k, _) = pieces, sums.shape
    scratch, powers, terms = _new_scratch(k), aligned_empty(LANES), aligned_empty(LANES)
    features, damping = blocks.shape[1], aligned_empty(LANES)
    shares = _PULLS + 2 * features
    for piece in range(start, stop):
        run, part = active[piece // parts], piece % parts
        own, found = prototypes[run], sums[run, part]
        found.fill(0.0)
        for block in range(len(blocks) * part // parts, len(blocks) * (part + 1) // parts):
            _block_memberships(compiled, blocks, block, own, weight_rows[run], fuzziness, scratch)
            # membership^m = membership · ratio · damping, which saves a power for each pair.
            for lane in range(LANES):
                whole = scratch[1, k, lane]
                damping[lane] = 1 / whole if fuzziness == 2 else whole ** (1 - fuzziness)
                damping[lane] *= block * LANES + lane < count
            found[0, _CRITERION] += weighted_deviation(damping, scratch[0, k], 0.0)
            for cluster in range(k):
                for lane in range(LANES):
                    powers[lane] = scratch[1, cluster, lane] * scratch[0, cluster, lane]
                    powers[lane] *= damping[lane]
                found[cluster, _MASS] += total(powers)
                for j in range(features):
                    for side in range(2):
                        pull = weighted_deviation(
                            powers, blocks[block, j, side], own[cluster, j, side]
                        )
                        found[cluster, _PULLS + 2 * j + side] += pull
                for j in range(found.shape[1] - shares):
                    measure_part(compiled, (0, j, 1), own, cluster, blocks, block, terms)
                    found[cluster, shares + j] += weighted_deviation(powers, terms, 0.0)
