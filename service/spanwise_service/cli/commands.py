"""The commands that need no server, with their options, made from the table of methods."""

import inspect
from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import spanwise as sw
from spanwise.file_options import FileOptions, IntervalOptions, RecordOptions
from spanwise.methods import CLUSTERING_METHODS, METHODS
from spanwise.options import Choices, Option, options_of
from spanwise_service.cli.arguments import flag_of
from spanwise_service.cli.choice import AUTO, cluster_options
from spanwise_service.cli.file_work import aggregate_files, cluster_files, run_on_files
from spanwise_service.operations.operation import TABLE_HELP, TABLES, MethodType
from spanwise_service.schemas.common import enum_of

_PANELS = {FileOptions: "Reading", IntervalOptions: "Intervals", RecordOptions: "Raw records"}
_ANY_FILES = "Intervals, or raw records: files or archives."

Given = dict[str, Any]


def add_commands(app: typer.Typer) -> None:
    """Adds `cluster`, a command for each method that is not a clustering, and `aggregate`."""
    names = Choices("Method", [AUTO, *CLUSTERING_METHODS])
    chosen = (
        f"Default {next(iter(CLUSTERING_METHODS))}; but with no --k and no metric, auto, which "
        "finds the number of groups itself."
    )
    options = [Option("method", names, False, None, chosen), *cluster_options()]
    parameters = _parameters_for(options, [METHODS[name] for name in names.values])
    summary = "Find the groups in files, and write each object's label."
    _add_command(app, "cluster", summary, _ANY_FILES, parameters, cluster_files)

    for name, method in METHODS.items():
        if name not in names.values:
            parameters = _parameters_for(method.options_type.offered(), [method])
            _add_command(app, name, f"{method.summary}.", _ANY_FILES, parameters, _runner(method))

    parameters = [_output(["csv", "parquet"]), *_reading(FileOptions, RecordOptions)]
    summary, files = (
        "Turn raw records into a table of intervals.",
        "Raw records: files or archives.",
    )
    _add_command(app, "aggregate", summary, files, parameters, aggregate_files)


def _runner(method: MethodType) -> Callable[[Given], None]:
    return lambda given: run_on_files(method, given)


def _add_command(
    app: typer.Typer,
    name: str,
    summary: str,
    files_help: str,
    parameters: list[inspect.Parameter],
    work: Callable[[Given], None],
) -> None:
    """`work` gets the options that were given, by name, and the files as `file`."""

    def command(**options: Any) -> None:
        given = {name: value for name, value in options.items() if value not in (None, [])}
        work({name: str(at) if isinstance(at, StrEnum) else at for name, at in given.items()})

    argument = typer.Argument(exists=True, dir_okay=False, help=files_help)
    files = inspect.Parameter(
        "file", inspect.Parameter.KEYWORD_ONLY, annotation=Annotated[list[Path], argument]
    )
    vars(command)["__signature__"] = inspect.Signature([files, *parameters])
    app.command(name, help=summary)(command)


def _parameter(name: str, kind: Any, panel: str, help: str, **more: Any) -> inspect.Parameter:
    flag = typer.Option(help=help, rich_help_panel=panel, **more)
    annotation = Annotated[kind | None, flag]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _parameters_for(options: list[Option], methods: list[MethodType]) -> list[inspect.Parameter]:
    """The parameters of a command that has these `options`, and runs one of these `methods`."""
    parameters = []
    for each in options:
        if each.kind is sw.Metric:
            parameters += _metric_parameters()
        else:
            parameters.append(_for_option(each._replace(name=flag_of(each)), "Method"))
    formats = dict.fromkeys(format for method in methods for format in method.formats)
    parameters.append(_output([*formats, "json"]))
    if any(method.gives_model for method in methods):
        saving = "A .json to hold the model, for `spanwise assign`."
        parameters.append(_parameter("save_model", Path, "Output", saving))
    kinds = dict.fromkeys(kind for method in methods for kind in method.plot_kinds)
    if any("labels" in method.columns for method in methods):
        parameters.append(_parameter("table", enum_of(TABLES), "Output", TABLE_HELP))
    parameters += [
        _parameter("report", Path, "Output", "An .html page about the result."),
        _parameter("plot", Path, "Output", "An .svg or .png to draw."),
        _parameter("plot_kind", enum_of(Choices("Kind", kinds)), "Output", "Default: by method."),
        _parameter("x", str, "Output", "A feature, for boxes."),
        _parameter("y", str, "Output", "The other one."),
    ]
    return parameters + _reading(FileOptions, IntervalOptions, RecordOptions)


def _metric_parameters() -> list[inspect.Parameter]:
    name, *others = options_of(sw.Metric)
    default = f"Default: {sw.DEFAULT_METRIC.name} with --scale {sw.DEFAULT_METRIC.scale}."
    options = [name._replace(name="metric", help=default), *others]
    return [_for_option(each, "Metric") for each in options]


def _for_option(option: Option, panel: str) -> inspect.Parameter:
    name, kind, help = option.name, option.kind, option.help
    if kind is sw.Intervals:
        return _parameter(name, list[Path], panel, f"{help} Files.", exists=True, dir_okay=False)
    if kind is sw.Model:
        return _parameter(name, Path, panel, f"{help} A .json.", exists=True, dir_okay=False)
    if kind is sw.Shape:
        help += " Such as normal,beta:2:8."
    elif option.is_list and kind is not str:
        help += " With commas between."
    if option.is_list:
        return _parameter(name, list[str], panel, help)
    return _parameter(name, enum_of(kind) if isinstance(kind, Choices) else kind, panel, help)


def _output(formats: Iterable[str]) -> inspect.Parameter:
    endings = ", ".join(f".{format}" for format in formats)
    return _parameter("output", Path, "Output", f"A file: {endings}. Default: print CSV.")


def _reading(*kinds: type[FileOptions]) -> list[inspect.Parameter]:
    parameters: dict[str, inspect.Parameter] = {}
    for kind in kinds:
        for option in kind.offered():
            parameters.setdefault(option.name, _for_option(option, _PANELS[kind]))
    return list(parameters.values())
