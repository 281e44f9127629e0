"""A finished job's result, read a piece at a time for a download."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from spanwise_service.jobs.finished import Finished
from spanwise_service.storage.archive import ArchivePieces
from spanwise_service.storage.pieces import in_step


class StoredPieces:
    """The `ReplyPieces` of a finished `job`. Its objects' keys are in its input."""

    def __init__(self, job: Finished) -> None:
        self._job, self._lists = job, job.result.lists()

    @cached_property
    def _input(self) -> ArchivePieces:
        return self._job.files.input_pieces()

    @property
    def key_lists(self) -> dict[str, str]:
        return self._input.keys

    def __contains__(self, name: str) -> bool:
        return name in self._lists or name in self._job.result.block_counts

    def pieces(self, *names: str) -> Iterator[Sequence[Any]]:
        sources = [self._lists if name in self._lists else self._input.lists for name in names]
        return in_step(*(lists.cursor(name) for lists, name in zip(sources, names, strict=True)))

    def blocks(self, name: str) -> Iterator[Any]:
        return self._job.result.blocks(name)
