"""Greedy k-means++ starts (Arthur & Vassilvitskii 2007), with D^order in place of D²."""

import math

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, CompiledMetric, aligned_empty, measure
from spanwise._engine.compilation import kernel, subroutine
from spanwise._engine.reductions import total
from spanwise._engine.threads import Progress, in_parallel, stage
from spanwise.metrics.prepared import PreparedData

_TERMS_PER_CALL = 200_000_000
# A later candidate must win by more than rounding, or a change of origin could change the start.
_CLEARLY_LESS = 1 - 1e-6


def candidate_count(k: int) -> int:
    """Returns how many candidates are drawn for each of `k` prototypes."""
    return 2 + int(math.log(k))


def choose_starts(
    prepared: PreparedData,
    runs: int,
    k: int,
    random: np.random.Generator,
    progress: Progress,
    greatest_cost: float = np.inf,
) -> Ints:
    """Chooses the objects that each run starts from, and returns their indices: runs x k.

    No object's D^order counts as more than the `greatest_cost`.
    """
    compiled, cells, blocks = prepared.compiled, prepared.cells, prepared.blocks
    draws = random.random((runs, k, candidate_count(k)))
    chosen = np.empty((runs, k), np.int64)
    costs = np.zeros((runs, len(blocks) * LANES))
    costs[:, : len(prepared)] = greatest_cost
    step_terms = candidate_count(k) * len(prepared) * prepared.pair_cost
    steps = max(1, int(_TERMS_PER_CALL / step_terms))
    for first in range(0, k, steps):
        last = min(k, first + steps)

        def work(start: int, stop: int, first: int = first, last: int = last) -> None:
            for run in range(start, stop):
                _extend(compiled, cells, blocks, draws[run], first, last, costs[run], chosen[run])

        terms = runs * (last - first) * step_terms
        in_parallel(work, runs, terms, stage(progress, first / k, last / k))
    return chosen


@kernel
def _extend(
    compiled: CompiledMetric,
    cells: Floats,
    blocks: Floats,
    draws: Floats,
    first: int,
    last: int,
    costs: Floats,
    chosen: Ints,
) -> None:
    """Chooses starts `first` to `last` of one run, each the best of a few random candidates.

    Args:
        cells: n x p x fields, the objects in working units.
        blocks: The same objects, packed.
        draws: k x trials, uniform random numbers in [0, 1).
        costs: Updated: each object's D^order to its nearest start so far, and 0 for padding.
        chosen: k, written: the starts' indices.
    """
    count, tries = len(cells), draws.shape[1]
    outcomes, candidates = np.empty((tries, len(costs))), np.empty(tries, np.int64)
    distances, totals = aligned_empty(LANES), np.empty(tries)
    for step in range(first, last):
        tried = tries if step else 1
        whole = total(costs) if step else 0.0
        for trial in range(tried):
            draw = draws[step, trial]
            candidates[trial] = _locate(costs[:count], draw * whole) if step else int(draw * count)
        for block in range(len(blocks)):
            current = costs[block * LANES :]
            for trial in range(tried):
                measure(compiled, cells, candidates[trial], blocks, block, distances)
                outcome = outcomes[trial, block * LANES :]
                for lane in range(LANES):
                    outcome[lane] = min(current[lane], distances[lane])
        best = 0
        for trial in range(tried):
            totals[trial] = total(outcomes[trial])
            if totals[trial] < totals[best] * _CLEARLY_LESS:
                best = trial
        chosen[step] = candidates[best]
        for index in range(len(costs)):
            costs[index] = outcomes[best, index]


@subroutine
def _locate(costs: Floats, target: float) -> int:
    """Returns the index at which the running sum of `costs` passes `target`."""
    index = 0
    while index + LANES < len(costs):
        part = total(costs[index : index + LANES])
        if part > target:
            break
        target -= part
        index += LANES
    while index < len(costs) - 1 and costs[index] <= target:
        target -= costs[index]
        index += 1
    return index
