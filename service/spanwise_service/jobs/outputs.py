"""A finished job as a file to download, or as a picture."""

from collections.abc import Iterator

import numpy as np

from spanwise.errors import invalid_parameter
from spanwise_service.jobs.files import JobFiles
from spanwise_service.jobs.finished import Finished
from spanwise_service.operations.pictures import draw
from spanwise_service.settings import Settings
from spanwise_service.storage.files import Files


def download(job: Finished, format: str) -> Iterator[bytes]:
    from spanwise import export  # Polars is loaded only if it is wanted

    reply = job.result.document()
    ids, distances = reply["ids"], reply.get("matrix") or reply.get("condensed")
    merges = np.array(reply["merges"], np.float64).reshape(-1, 4) if "merges" in reply else None
    formats = ["csv", "parquet", *["npy"] * bool(distances), *["newick"] * (merges is not None)]
    if format not in formats:
        raise invalid_parameter(
            "format", f"this result has no {format}. Use {' or '.join(formats)}."
        )
    if distances:
        others, square = reply.get("other_ids") or ids, "matrix" in reply
        if format == "npy":
            shape = (len(ids), len(others)) if square else (len(ids) * (len(ids) - 1) // 2,)
            return export.to_npy(shape, distances.arrays)
        if format == "csv" and square:
            return export.matrix_to_csv(ids, others, distances.arrays)
        tables = export.pair_table(ids, others, distances.arrays)
    elif found := reply.get("neighbors"):
        tables = export.neighbor_table(ids, reply.get("other_ids") or ids, **found)
    elif merges is not None and format == "newick":
        return export.to_newick(ids, merges)
    elif merges is not None and reply["labels"] is None:
        tables = export.merge_table(ids, merges)
    else:
        more = reply.get("distances"), reply.get("memberships")
        labels, keys = reply.get("best", reply)["labels"], job.files.read_keys()
        tables = export.label_table(ids, labels, *more, keys=keys)
    return export.WRITERS[format](tables)


def plot(
    settings: Settings,
    job_id: str,
    attempt: str,
    kind: str | None,
    format: str,
    features: list[str],
) -> bytes:
    """This runs in a helper process, since Matplotlib holds the GIL and is not safe in threads."""
    files = JobFiles(Files(settings), job_id)
    reply, operation = files.read_result(attempt).document(), files.read_operation()
    return draw(operation.sets_to_draw(reply), reply, kind, format, features)
