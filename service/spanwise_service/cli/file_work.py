"""The commands that need no server: from files to intervals, or to labels and a picture."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import Progress as ProgressBar

import spanwise as sw
from spanwise._engine.threads import Progress
from spanwise.errors import check_choice, invalid_parameter, listed, quoted
from spanwise.file_options import FileOptions, IntervalOptions, RecordOptions, options_of
from spanwise.metrics.metric import DEFAULT_METRIC
from spanwise_service.operations.base import ids_of

if TYPE_CHECKING:
    import polars as pl

    from spanwise.tables import Reading

_PATIENCE_SECONDS = 0.5


_FOR_ANY_FILE = [option.name for option in options_of(FileOptions)]
_FOR_INTERVALS, _FOR_RECORDS = (
    [option.name for option in options_of(kind) if option.name not in _FOR_ANY_FILE]
    for kind in (IntervalOptions, RecordOptions)
)
_FOR_METHOD = {
    "hierarchical": ("height", "linkage", "strategy"),
    "kmeans": ("prototype", "adaptive", "seed"),
}


def cluster_files(given: dict[str, Any]) -> None:
    """`given` holds the command's options that are not None."""
    with _plain_errors():
        _check(given)
        reading = _read(given, are_records=bool(_pick(given, *_FOR_RECORDS)))
        _write(reading.data, _cluster(reading.data, given), given)


def aggregate_files(given: dict[str, Any]) -> None:
    """`given` holds the command's options that are not None."""
    from spanwise import tables

    with _plain_errors():
        _check_outputs(given)
        _write_table(tables.dataset_table(_read(given, are_records=True).data), given.get("output"))


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except sw.InputError as error:
        sys.exit(
            "\n".join(f"spanwise: {_flag(field)}: {message}" for field, message in error.faults)
        )
    except (OSError, MemoryError) as error:
        sys.exit(f"spanwise: {error}")


def _pick(given: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: given[name] for name in names if given.get(name) not in (None, [])}


def _flag(field: str) -> str:
    name = field.removeprefix("metric.").replace("name", "metric") if "metric." in field else field
    return f"--{name.replace('_', '-')}" if name.isidentifier() and name != "file" else name


def _check(given: dict[str, Any]) -> None:
    """Before any long work."""
    if not _pick(given, "k", "height"):
        raise invalid_parameter("k", "is missing. Give the number of clusters, as in --k 4.")
    for method, names in _FOR_METHOD.items():
        for name in _pick(given, *names) if method != given["method"] else ():
            raise invalid_parameter(name, f"is for --method {method}. Leave it out.")
    for name in _pick(given, *_FOR_INTERVALS) if _pick(given, *_FOR_RECORDS) else ():
        raise invalid_parameter(name, "is for a table of intervals, not for raw records.")
    for name in () if "plot" in given else _pick(given, "plot_kind", "x", "y"):
        raise invalid_parameter(name, "needs --plot, with the file to draw.")
    if given.get("plot_kind") == "dendrogram" and given["method"] == "kmeans":
        raise invalid_parameter("plot_kind", "k-means has no tree. Use boxes, profiles or heatmap.")
    if given.get("plot_kind") == "tuning":
        raise invalid_parameter("plot_kind", "this command does not tune. Use another kind.")
    _check_outputs(given)


def _check_outputs(given: dict[str, Any]) -> None:
    for name, endings in (("output", (".csv", ".parquet")), ("plot", (".svg", ".png"))):
        if path := given.get(name):
            check_choice(name, path.suffix.lower(), endings)
            if not path.parent.is_dir() or path.resolve() in map(Path.resolve, given["file"]):
                raise invalid_parameter(name, "must be in a folder that exists, and not the input.")


def _read(given: dict[str, Any], are_records: bool) -> "Reading":
    from spanwise import tables

    read = tables.aggregate if are_records else tables.read_intervals
    reading = read(given["file"], **_pick(given, *_FOR_ANY_FILE, *_FOR_INTERVALS, *_FOR_RECORDS))
    _say(_how_it_was_read(reading), *reading.warnings)
    return reading


def _how_it_was_read(reading: "Reading") -> str:
    data = reading.data
    parts = [f"Read {len(data):,} objects with {data.n_features} features"]
    parts += [listed(data.features or ())] * bool(data.features)
    roles = {"ids": reading.id_column, "classes": reading.class_column}
    notes = [f"{role} from {quoted(column)}" for role, column in roles.items() if column]
    notes += [f"ignored {listed(reading.ignored_columns)}"] * bool(reading.ignored_columns)
    return "; ".join([": ".join(parts), *notes]) + "."


def _cluster(data: sw.Intervals, given: dict[str, Any]) -> sw.Tree | sw.KMeans:
    default: dict[str, Any] = {} if "metric" in given else {"scale": DEFAULT_METRIC.scale}
    chosen = default | _pick(given, "alpha", "pdf", "gamma", "order", "scale")
    metric = sw.Metric(given.get("metric", DEFAULT_METRIC.name), **chosen)
    run = sw.kmeans if given["method"] == "kmeans" else sw.hierarchical
    with _progress_bar() as progress:
        options = _pick(given, "k", *_FOR_METHOD[given["method"]])
        return run(data, metric=metric, progress=progress, **options)


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    """It appears only once the work has proved to be long."""
    bar, start = ProgressBar(console=Console(stderr=True)), time.monotonic()
    task = bar.add_task("Clustering", total=1)

    def report(share: float) -> None:
        bar.update(task, completed=share)
        if not bar.live.is_started and share < 1 and time.monotonic() > start + _PATIENCE_SECONDS:
            bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()


def _write(data: sw.Intervals, result: sw.Tree | sw.KMeans, given: dict[str, Any]) -> None:
    from spanwise import export

    assert result.labels is not None
    assert result.quality is not None
    table = export.label_table(ids_of(data), result.labels, keys=data.keys)
    _write_table(table, given.get("output"))
    indices = (pair for pair in result.quality._asdict().items() if isinstance(pair[1], float))
    scores = "".join(f"; {name} {value:.3f}" for name, value in indices)
    _say(f"Found {result.labels.max() + 1:,} clusters{scores}.", *result.warnings)
    if path := given.get("plot"):
        from spanwise import plots

        figure = plots.draw(
            data,
            given.get("plot_kind"),
            labels=result.labels,
            merges=getattr(result, "merges", None),
            metric=result.metric,
            features=list(_pick(given, "x", "y").values()),
        )
        path.write_bytes(plots.render(figure, path.suffix.lower()[1:]))


def _write_table(table: "Iterator[pl.DataFrame]", output: Path | None) -> None:
    from spanwise import export

    pieces = export.WRITERS[output.suffix.lower()[1:] if output else "csv"](table)
    with output.open("wb") if output else nullcontext(sys.stdout.buffer) as file:
        file.writelines(pieces)
        file.flush()


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)
