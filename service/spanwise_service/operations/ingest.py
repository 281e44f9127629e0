"""Reads uploaded files into the store. This runs in the process pool."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanwise_service.operations.admission import check_size
from spanwise_service.runtime.settings import Settings
from spanwise_service.storage.archive import Archive
from spanwise_service.storage.catalogue import file_of
from spanwise_service.storage.file_store import FileStore

if TYPE_CHECKING:
    from spanwise.tables import Reading

_COPIES = 4  # of the unpacked table, at the peak of reading it


def ingest(
    settings: Settings,
    owner: str,
    dataset_id: str,
    files: list[tuple[str, Path]],
    are_records: bool,
    options: dict[str, Any],
) -> dict[str, Any]:
    """Store the data set in `files`, which are names and paths, and return how it was read."""
    from spanwise import tables  # the server itself is spared loading Polars

    read = tables.aggregate if are_records else tables.read_intervals
    limit = min(settings.max_unpacked_bytes, settings.reading_memory() // _COPIES)
    reading = read([tables.Source(*file) for file in files], max_bytes=limit, **options)
    for _, path in files:
        path.unlink()  # now, so that its pages and its room on the disk serve for the data set
    return store_reading(settings, owner, dataset_id, files[0][0], reading)


def store_reading(
    settings: Settings, owner: str, dataset_id: str, name: str, reading: Reading
) -> dict[str, Any]:
    """Stores the data of a `reading` of the file with that `name`, and returns their summary."""
    data = reading.data
    check_size(data, settings)
    archive = Archive({"owner": owner}, {"data": data})
    archive.store(FileStore(settings), file_of(dataset_id))
    return reading.summary() | {
        "name": name,
        "n_objects": data.n_objects,
        "features": data.features or [str(place) for place in range(data.n_features)],
        "keys": list(data.keys or ()),
        "stored_bytes": archive.size,
        "has_moments": data.moments is not None,
    }
