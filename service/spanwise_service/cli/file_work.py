"""What the commands that need no server do: from files to intervals, or to a result's files."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import spanwise as sw
from spanwise.errors import Fault, check_choice, invalid_parameter, listed, quoted
from spanwise.file_options import FileOptions, IntervalOptions, RecordOptions
from spanwise.methods import (
    Document,
    HeldPieces,
    Progress,
)
from spanwise_service.cli.arguments import flag_of, options_as_json
from spanwise_service.cli.choice import choose_method
from spanwise_service.operations.operation import MethodType, Operation, check_plot_kind, download
from spanwise_service.runtime.encoding import json_pieces

if TYPE_CHECKING:
    from spanwise.tables import Reading

Given = dict[str, Any]
"""A command's options that were given, by name. `file` holds its files."""

_PATIENCE_SECONDS, _PROGRESS_STEPS = 0.5, 1000
_FOR_ANY_FILE = [option.name for option in FileOptions.offered()]
_FOR_INTERVALS = [each.name for each in IntervalOptions.offered() if each.name not in _FOR_ANY_FILE]
_FOR_RECORDS = [each.name for each in RecordOptions.offered() if each.name not in _FOR_ANY_FILE]


def cluster_files(given: Given) -> None:
    """Runs the clustering method that the options `given` call for."""
    with _plain_errors():
        method = choose_method(given, _format_of(given.get("output")))
    may_mean_objects = method.name == "kmeans" or ("k" in given and "method" not in given)
    if "trim" in given and "method_trim" not in given and may_mean_objects:
        _say("--trim cuts the records of each cell. To trim whole objects, give --method-trim.")
    run_on_files(method, given)


def run_on_files(method: MethodType, given: Given) -> None:
    """Reads the files that were `given`, runs the `method`, and writes what was asked for."""
    with _plain_errors():
        _check_before_reading(method, given)
        options = options_as_json(method, given)
        readings = _read_sets(method, given)
        operation = _checked(method, options, {role: each.data for role, each in readings.items()})
        features = operation.method.data.features
        for name, feature in _pick(given, "x", "y").items():
            if features and feature not in features:
                raise invalid_parameter(name, f"is not a feature. Use one of: {listed(features)}.")
        format = _format_of(given.get("output"))
        if format != "json" and not operation.method.offers(format):
            raise invalid_parameter("output", f"this result has no {format}. Use csv or parquet.")
        needs_model = format == "json" or bool(_pick(given, "save_model", "report", "table"))
        with _progress_bar(method.summary) as progress:
            reply = operation.method.compute_reply(progress, () if needs_model else ["model"])
            _write_results(operation, reply, given)
        # The data's own warnings were said as they were read.
        said = {warning for data in operation.sets.values() for warning in data.warnings}
        _say(*method.findings(reply), *(each for each in reply["warnings"] if each not in said))
        if "report" in given:
            reading = readings["data"].summary() | {"name": given["file"][0].name}
            given["report"].write_bytes(operation.method.report(reply, reading).encode())
        if "plot" in given:
            axes = list(_pick(given, "x", "y").values())
            kind, ending = given.get("plot_kind"), _format_of(given["plot"])
            given["plot"].write_bytes(operation.draw(reply, kind, ending, axes))


def _checked(method: MethodType, options: Given, sets: dict[str, sw.Intervals]) -> Operation:
    """The operation. A fault in an option is named by its flag."""
    flags = {each.name: flag_of(each) for each in method.options_type.offered()}
    try:
        return Operation.from_json(method, options, sets)
    except sw.InputError as error:
        faults = []
        for field, message in error.faults:
            name, bracket, rest = field.partition("[")
            faults.append(Fault(flags.get(name, name) + bracket + rest, message))
        raise sw.InputError(error.code, faults) from None


def aggregate_files(given: Given) -> None:
    """Reads the records that were `given`, and writes their intervals."""
    from spanwise import export, tables

    with _plain_errors():
        _check_outputs(given, export.WRITERS)
        table = tables.dataset_table(_read(given["file"], given, are_records=True).data)
        _write(export.WRITERS[_format_of(given.get("output"))](table), given.get("output"))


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


def _flag(field: str) -> str:
    """The place of a fault, as the flag that was typed if it was one."""
    path = "metric" if field == "metric.name" else field.removeprefix("metric.")
    name, bracket, rest = path.partition("[")
    if name.isidentifier() and name not in ("file", "data", "intervals"):
        return f"--{name.replace('_', '-')}{bracket}{rest}"
    return field


def _pick(given: Given, *names: str) -> Given:
    return {name: given[name] for name in names if name in given}


def _format_of(path: Path | None) -> str:
    return "csv" if path is None else path.suffix.lower().removeprefix(".")


def _check_before_reading(method: MethodType, given: Given) -> None:
    for_intervals = list(_pick(given, *_FOR_INTERVALS))
    if for_intervals and _pick(given, *_FOR_RECORDS):
        raise invalid_parameter(for_intervals[0], "is for a table of intervals, not for records.")
    for_plots = list(_pick(given, "plot_kind", "x", "y"))
    if for_plots and "plot" not in given:
        raise invalid_parameter(for_plots[0], "needs --plot, with the file to draw.")
    if ("x" in given) != ("y" in given):
        raise invalid_parameter("y" if "x" in given else "x", "is missing. Give both --x and --y.")
    if "plot_kind" in given:
        check_plot_kind(method, "plot_kind", given["plot_kind"])
    formats = ["csv", "parquet"] if given.get("table") == "clusters" else [*method.formats, "json"]
    _check_outputs(given, formats)


def _check_outputs(given: Given, formats: Iterable[str]) -> None:
    """No output may take the place of an input, or of another output."""
    allowed = {
        "output": formats,
        "save_model": ["json"],
        "plot": ["svg", "png"],
        "report": ["html"],
    }
    inputs = [value for name, value in given.items() if name not in allowed]
    values = [each for value in inputs for each in (value if isinstance(value, list) else [value])]
    taken = {each.resolve() for each in values if isinstance(each, Path)}
    for name, path in _pick(given, *allowed).items():
        check_choice(name, path.suffix.lower(), [f".{format}" for format in allowed[name]])
        if not path.parent.is_dir() or path.resolve() in taken:
            raise invalid_parameter(
                name, "must be in a folder that exists, and not the input or another output."
            )
        taken.add(path.resolve())


def _read_sets(method: MethodType, given: Given) -> dict[str, "Reading"]:
    """The data, and any other data set among the options. All are read in the same way."""
    if method.takes_gaps:
        given = {"missing": "keep"} | given
    others = [each.name for each in method.options_type.offered() if each.kind is sw.Intervals]
    files = {"data": given["file"]} | _pick(given, *others)
    are_records = bool(_pick(given, *_FOR_RECORDS))
    return {role: _read(paths, given, are_records) for role, paths in files.items()}


def _read(files: list[Path], given: Given, are_records: bool) -> "Reading":
    from spanwise import tables

    options = _pick(given, *_FOR_ANY_FILE, *_FOR_INTERVALS, *_FOR_RECORDS)
    if are_records:
        with _progress_bar("Reading the records") as progress:
            reading = tables.aggregate(files, **options, progress=progress)
    else:
        reading = tables.read_intervals(files, **options)
    _say(_how_it_was_read(reading), *reading.warnings)
    return reading


def _how_it_was_read(reading: "Reading") -> str:
    data = reading.data
    said = f"Read {len(data):,} objects with {data.n_features} features"
    if data.features:
        said += f": {listed(data.features)}"
    for role, column in (("ids", reading.id_column), ("classes", reading.class_column)):
        if column:
            said += f"; {role} from {quoted(column)}"
    if reading.ignored_columns:
        said += f"; ignored {listed(reading.ignored_columns)}"
    return f"{said}."


@contextmanager
def _progress_bar(title: str) -> Iterator[Progress]:
    """It appears only once the work has proved to be long."""
    bar = typer.progressbar(length=_PROGRESS_STEPS, label=title, file=sys.stderr)
    start, is_shown = time.monotonic(), False

    def report(share: float) -> None:
        nonlocal is_shown
        if not is_shown and share < 1 and time.monotonic() > start + _PATIENCE_SECONDS:
            is_shown = True
            showing.enter_context(bar)
        if is_shown:
            bar.update(round(share * _PROGRESS_STEPS) - bar.pos)

    with ExitStack() as showing:
        yield report
        report(1)


def _write_results(operation: Operation, reply: Document, given: Given) -> None:
    pieces = HeldPieces(reply, operation.sets["data"].keys or {})
    output, format = given.get("output"), _format_of(given.get("output"))
    if "save_model" in given:
        _write(json_pieces(pieces.fields["model"]), given["save_model"])
    if format == "json":
        _write(json_pieces(reply), output)
    else:
        _write(
            download(
                type(operation.method), pieces, "output", format, given.get("table", "objects")
            ),
            output,
        )


def _write(pieces: Iterable[bytes], output: Path | None) -> None:
    with output.open("wb") if output else nullcontext(sys.stdout.buffer) as file:
        file.writelines(pieces)
        file.flush()


def _say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)
