"""Nearest neighbours in parts. The first step chooses the way, and puts the objects in order."""

from collections.abc import Sequence

import numpy as np

from spanwise._engine.blocks import LANES, pack
from spanwise._engine.spatial.all_pairs import round_count, search_all_pairs
from spanwise._engine.spatial.balls import choose_pivots, make_balls
from spanwise._engine.spatial.heaps import Found, empty_heaps, offer_all, sort_heaps
from spanwise._engine.spatial.search import balls_if_they_help, search
from spanwise._engine.threads import Progress, paused_at, read_ahead, stage
from spanwise.distances.neighbors import in_search_order
from spanwise.metrics.prepared import PreparedData
from spanwise.parts import Parts, Piece, share_of

_MOST_SETS_OF_HEAPS = 16  # each is as large as the result, and they are merged by one worker


def search_in_parts(
    prepared: PreparedData, is_across: bool, count: int, parts: Parts, progress: Progress
) -> Found:
    """Each object's `count` nearest others, or if it `is_across` those in the other data set."""
    others, searching = prepared.with_cells(prepared.other_cells), stage(progress, 0.02, 1)

    def prepare(report: Progress) -> Piece:
        sources = in_search_order(prepared, len(others), report)
        targets = in_search_order(others, len(prepared), report) if is_across else sources
        can_skip = is_across or balls_if_they_help(prepared, sources, count, report) is not None
        return {"sources": sources, "targets": targets, "can_skip": can_skip}

    plan = parts.once(prepare, paused_at(progress, 0))
    sources, targets = plan["sources"], plan["targets"]
    if not plan["can_skip"]:  # each pair is then measured once, for both of its objects
        step = min(parts.wanted, round_count(len(sources)), _MOST_SETS_OF_HEAPS)

        def meet(place: int, report: Progress) -> Piece:
            blocks, rounds = pack(prepared.cells, sources), slice(place, None, step)
            found = search_all_pairs(prepared, sources, blocks, count, report, rounds)
            indices = found.indices.astype(np.min_scalar_type(len(sources)))
            return {"indices": indices, "distances": found.distances}

        pieces = parts.run(step, meet, searching)
        return _merged(pieces, (len(sources), count), paused_at(progress, 1))
    block_count = -(-len(sources) // LANES)
    part_count = min(parts.wanted, block_count)

    def search_from_some(place: int, report: Progress) -> Piece:
        blocks, pivots = share_of(block_count, place, part_count), choose_pivots(prepared)
        own = sources[LANES * blocks.start : LANES * blocks.stop]
        # No object finds one of its own group, so across two sets none may share one.
        asking = make_balls(prepared, own, own + is_across * len(targets), pivots)
        found = search(
            prepared, asking, make_balls(others, targets, targets, pivots), count, report
        )
        return {"objects": own if part_count > 1 else np.arange(len(own)), **found._asdict()}

    whole = Found(np.empty((len(sources), count), np.int64), np.empty((len(sources), count)))
    for piece in parts.run(part_count, search_from_some, searching):
        whole.indices[piece["objects"]] = piece["indices"]
        whole.distances[piece["objects"]] = piece["distances"]
    return whole


def _merged(pieces: Sequence[Piece], shape: tuple[int, int], progress: Progress) -> Found:
    """The nearest among the neighbours in all `pieces`, and of equals the lowest index."""
    best = empty_heaps(*shape, shape[0], np.inf)
    for piece in read_ahead(iter(pieces)):
        offer_all(best, Found(piece["indices"].astype(np.int64), piece["distances"]))
        progress(1)
    sort_heaps(best, progress)
    return best
