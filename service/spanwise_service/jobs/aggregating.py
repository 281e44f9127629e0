"""Aggregation as a job: what it is likely to take, and what its process does."""

import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from spanwise.file_options import RecordOptions
from spanwise.methods import Document
from spanwise_service.jobs.stored_parts import StoredParts
from spanwise_service.operations.ingest import store_reading
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.dataset_schemas import Dataset
from spanwise_service.storage.catalogue import row_of
from spanwise_service.storage.pieces import Opener

SECONDS_PER_BYTE = 5e-9
"""Of records, once they are unpacked."""


def likely_bytes(files: list[tuple[str, Path]]) -> int:
    """About what uploaded `files` unpack to. This runs in the process pool, as it loads Polars."""
    from spanwise.tables import LargeFile, Source

    sources = (Source(*file) for file in files)
    return sum(LargeFile(each.name, each.size, each.open).likely_bytes() for each in sources)


def aggregate(
    settings: Settings,
    sources: list[tuple[str, int, Opener]],
    options: RecordOptions,
    owner: str,
    dataset_id: str,
    parts: StoredParts,
) -> tuple[Document, dict[str, Any]]:
    """Stores the data set of a job's records. Returns the job's result, and the data set's row."""
    if settings.threads:
        os.environ["POLARS_MAX_THREADS"] = str(settings.threads)  # which it reads as it loads
    from spanwise import tables

    large = [tables.LargeFile(*each) for each in sources]
    reading = tables.aggregate_in_parts(large, options, settings.job_memory, parts)
    summary = store_reading(settings, owner, dataset_id, large[0].name, reading)
    row = row_of(owner, dataset_id, summary)
    return Dataset.of(SimpleNamespace(**row)).model_dump(mode="json"), row
