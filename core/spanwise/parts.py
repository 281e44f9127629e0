"""How a computation is divided into parts, which a job gives to different workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spanwise._engine.threads import Progress, stages

Piece = dict[str, Any]
"""What one part gives: what JSON can hold, and NumPy arrays. A tuple may come back as a list."""


class Parts:
    """Computes the parts of each step of a computation. This class does so here, one by one.

    A job's subclass runs the computation again from its start for each part, and gives back the
    stored pieces of the earlier steps. So what lies between the steps must be quick, and must lead
    to the same steps each time. No result may depend on `wanted`.

    Args:
        wanted: Into how many parts a step should be divided, if it can be.

    Examples:
        >>> from spanwise.methods import Parts, no_progress
        >>> Parts(2).each([1, 2, 3], lambda number, progress: number**2, no_progress)
        [1, 4, 9]
    """

    def __init__(self, wanted: int = 1) -> None:
        self.wanted = wanted
        self._kept: list[np.ndarray] = []

    def run(
        self, count: int, compute: Callable[[int, Progress], Piece], progress: Progress
    ) -> Sequence[Piece]:
        """One step: the piece that `compute` gives for each of `count` places, in their order."""
        return [compute(place, report) for place, report in enumerate(stages(progress, count))]

    def once(self, compute: Callable[[Progress], Piece], progress: Progress) -> Piece:
        """A step of one part, which `compute` gives. Later parts then need not repeat it."""
        return self.run(1, lambda _, report: compute(report), progress)[0]

    def each[ItemT](
        self, items: Sequence[ItemT], compute: Callable[[ItemT, Progress], Any], progress: Progress
    ) -> list[Any]:
        """A step that gives what `compute` does for each of `items`. They are dealt out in turn."""
        count = max(1, min(self.wanted, len(items)))

        def deal(place: int, report: Progress) -> Piece:
            own = items[place::count]
            return {"found": list(map(compute, own, stages(report, len(own)), strict=True))}

        found: list[Any] = [None] * len(items)
        for place, piece in enumerate(self.run(count, deal, progress)):
            found[place::count] = piece["found"]
        return found

    def keep(self, array: np.ndarray) -> Any:
        """Puts a large `array` away now. Returns its handle, which a piece can hold."""
        self._kept.append(array)
        return len(self._kept) - 1

    def fetch(self, handle: Any, rows: slice = slice(None)) -> np.ndarray:
        """Some consecutive `rows` of the array that `keep` gave that `handle` for."""
        found: np.ndarray = self._kept[handle][rows]
        return found


@dataclass(frozen=True)
class Kept:
    """Arrays that parts have put away, as the `arrays` of `Blocks`. A job need not copy them.

    Attributes:
        parts: What has them.
        handles: Theirs, in order.

    Examples:
        >>> from spanwise.methods import Kept, Parts
        >>> parts = Parts()
        >>> list(Kept(parts, [parts.keep(np.zeros(2))]))
        [array([0., 0.])]
    """

    parts: Parts
    handles: Sequence[Any]

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.parts.fetch, self.handles)


def share_of(length: int, place: int, count: int) -> slice:
    """The one at `place` of `count` stretches, as equal as may be, of so long a list."""
    return slice(length * place // count, length * (place + 1) // count)
