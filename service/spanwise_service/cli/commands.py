"""The options of `spanwise cluster` and `spanwise aggregate`."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from spanwise.file_options import FileOptions, IntervalOptions, RecordOptions, options_of
from spanwise_service.cli.file_work import aggregate_files, cluster_files
from spanwise_service.schemas import common as choices
from spanwise_service.schemas.dataset_schemas import type_of

_CLUSTERING, _OUTPUT = "Clustering", "Output"
_PANELS = {FileOptions: "Reading", IntervalOptions: "Intervals", RecordOptions: "Raw records"}
_Command = Callable[..., None]


def _option(panel: str, help: str) -> Any:
    return typer.Option(help=help, rich_help_panel=panel)


def _files(help: str) -> Any:
    return typer.Argument(exists=True, dir_okay=False, help=help)


def _with_options_of(*kinds: type[FileOptions]) -> Callable[[_Command], _Command]:
    """Shows Typer the options for files in place of a command's `**reading`."""
    added: dict[str, inspect.Parameter] = {}
    for kind in kinds:
        for option in options_of(kind):
            plain = float | None if option.kind is float else type_of(option)
            annotation = Annotated[plain, _option(_PANELS[kind], option.help)]  # type: ignore[valid-type]
            parameter = inspect.Parameter(
                option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
            added.setdefault(option.name, parameter)

    def decorate(command: _Command) -> _Command:
        *own, _ = inspect.signature(command).parameters.values()
        vars(command)["__signature__"] = inspect.Signature([*own, *added.values()])
        return command

    return decorate


@_with_options_of(FileOptions, RecordOptions)
def aggregate(
    file: Annotated[list[Path], _files("Raw records: files or archives.")],
    output: Annotated[Path | None, _option(_OUTPUT, "A .csv or .parquet. Default: print.")] = None,
    **reading: Any,
) -> None:
    """Turn raw records into a table of intervals."""
    aggregate_files(_given({"file": file, "output": output, **reading}))


@_with_options_of(FileOptions, IntervalOptions, RecordOptions)
def cluster(
    file: Annotated[list[Path], _files("Intervals, or raw records: files or archives.")],
    k: Annotated[int | None, _option(_CLUSTERING, "The number of clusters.")] = None,
    height: Annotated[float | None, _option(_CLUSTERING, "Or where to cut the tree.")] = None,
    method: Annotated[choices.Method, _option(_CLUSTERING, "A tree, or k-means.")] = "hierarchical",
    linkage: Annotated[choices.Linkage | None, _option(_CLUSTERING, "Default complete.")] = None,
    strategy: Annotated[choices.Strategy | None, _option(_CLUSTERING, "Default exact.")] = None,
    prototype: Annotated[choices.Prototype | None, _option(_CLUSTERING, "For k-means.")] = None,
    adaptive: Annotated[choices.Adaptive | None, _option(_CLUSTERING, "For k-means.")] = None,
    seed: Annotated[int | None, _option(_CLUSTERING, "For k-means.")] = None,
    metric: Annotated[choices.MetricName | None, _option(_CLUSTERING, "Default mu_sigma.")] = None,
    alpha: Annotated[float | None, _option(_CLUSTERING, "For p_distance.")] = None,
    pdf: Annotated[choices.Pdf | None, _option(_CLUSTERING, "For p_distance.")] = None,
    gamma: Annotated[float | None, _option(_CLUSTERING, "For ichino_yaguchi.")] = None,
    order: Annotated[int | None, _option(_CLUSTERING, "2 or 1.")] = None,
    scale: Annotated[choices.Scale | None, _option(_CLUSTERING, "With no metric, range.")] = None,
    output: Annotated[Path | None, _option(_OUTPUT, "A .csv or .parquet. Default: print.")] = None,
    plot: Annotated[Path | None, _option(_OUTPUT, "An .svg or .png to draw.")] = None,
    plot_kind: Annotated[choices.PlotKind | None, _option(_OUTPUT, "Default: by method.")] = None,
    x: Annotated[str | None, _option(_OUTPUT, "A feature, for boxes.")] = None,
    y: Annotated[str | None, _option(_OUTPUT, "The other one.")] = None,
    **reading: Any,
) -> None:
    """Cluster files, and write each object's label."""
    own = {name: value for name, value in locals().items() if name != "reading"}
    cluster_files(_given(own | reading))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.value if isinstance(value, StrEnum) else value
        for name, value in options.items()
        if value is not None
    }
