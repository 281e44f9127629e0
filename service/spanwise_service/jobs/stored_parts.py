"""The parts of a job, as one of its processes sees them.

Each process runs the computation from its start, and gets the finished steps' pieces from the
store. It ends at the first step that is not finished: by computing its own part of that, or by
asking for the step to be divided.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from spanwise.methods import Parts, Piece, Progress, no_progress
from spanwise_service.jobs.job_files import JobFiles


class Part(NamedTuple):
    """The part at `place` in one `step` of a job."""

    step: int
    place: int


class Division(NamedTuple):
    """A `step` that needs `count` parts, over which the job's progress goes through `span`."""

    step: int
    count: int  # type: ignore[assignment]
    span: tuple[float, float]


class Ended(BaseException):
    """This process has done what it can. Not an `Exception`, so that no method catches it."""

    def __init__(self, division: Division | None) -> None:
        self.division = division


class StoredParts(Parts):
    """The parts of the job whose `files` these are, for one `attempt`.

    Args:
        finished: For each finished step, the attempts that did its parts.
        part: The one to compute. Without it, this is the process that gives the result.
        report: Is told the progress of that part, or else of the whole job.
    """

    def __init__(
        self,
        files: JobFiles,
        attempt: str,
        wanted: int,
        finished: Sequence[Sequence[str]],
        part: Part | None,
        report: Progress,
    ) -> None:
        super().__init__(wanted)
        self._files, self._attempt, self._finished, self._part = files, attempt, finished, part
        self._report = report if part is None else no_progress
        self._own = report
        self._step = self._kept_count = 0
        self._share = 0.0

    def progress(self, share: float) -> None:
        """Takes the progress of the whole computation."""
        self._share = share
        self._report(share)

    def run(
        self, count: int, compute: Callable[[int, Progress], Piece], progress: Progress
    ) -> Sequence[Piece]:
        if self.wanted == 1:
            return super().run(count, compute, progress)
        step, self._step = self._step, self._step + 1
        if step < len(self._finished):
            return _Pieces(self._files, step, self._finished[step])
        if self._part is not None:
            self._files.write_piece(self._attempt, step, compute(self._part.place, self._own))
            raise Ended(None)
        if count == 1:  # no other process would be any quicker
            self._files.write_piece(self._attempt, step, compute(0, progress))
            return _Pieces(self._files, step, [self._attempt])
        raise Ended(Division(step, count, self._span_of(progress)))

    def _span_of(self, progress: Progress) -> tuple[float, float]:
        """The job's progress at the start and at the end of the step that has this `progress`."""
        progress(0)
        start, self._report = self._share, no_progress
        progress(1)
        return start, self._share

    def keep(self, array: np.ndarray) -> Any:
        self._kept_count += 1
        return self._files.write_kept(self._attempt, self._kept_count, array)

    def fetch(self, handle: Any, rows: slice = slice(None)) -> np.ndarray:
        return self._files.read_kept(handle, rows)


class _Pieces(Sequence[Piece]):
    """Those of one `step`. Each is read only when it is asked for, to spare memory."""

    def __init__(self, files: JobFiles, step: int, attempts: Sequence[str]) -> None:
        self._files, self._step, self._attempts = files, step, attempts

    def __len__(self) -> int:
        return len(self._attempts)

    def __getitem__(self, place: Any) -> Any:
        return self._files.read_piece(self._attempts[place], self._step)
