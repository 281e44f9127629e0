"""NetCDF under the CF conventions, as a table with a column for each variable and dimension."""

import calendar
import math
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import polars as pl

from spanwise.errors import InputError, invalid_data, listed, quoted
from spanwise.file_options import FileOptions
from spanwise.tables.bound_names import pair_by_words
from spanwise.tables.cells import Kind, text_of_bytes, tidy
from spanwise.tables.report import Notes
from spanwise.tables.sources import Source, check_size
from spanwise.tables.table import (
    BYTES_PER_CELL,
    ROW,
    SAMPLE_ROWS,
    Table,
    TableHead,
    WantedColumns,
    check_width,
)

if TYPE_CHECKING:
    import xarray as xr


def open_netcdf(source: Source, options: FileOptions, notes: Notes) -> Table:
    """Opens a table with a row for each point of the largest variable that is wanted.

    Variables with fewer dimensions are repeated along the others.
    """
    with _opened(source, options.max_bytes, notes) as dataset:
        variables = _variables(dataset)
        check_width(len(variables))
        if not dataset.data_vars:
            raise invalid_data("file", "is NetCDF with no variables in its root group.")
        main = _main_dimensions(dataset, notes)
        labels = [
            place
            for place, (name, variable) in enumerate(variables.items())
            if name not in dataset.data_vars or set(variable.dims) != main
        ]
        firsts = [_first_cells(variable) for variable in variables.values()]
        size = sum(variable.size for variable in variables.values()) * BYTES_PER_CELL
    # A grid may well begin with gaps, such as the sea, so the types say which are numbers.
    kinds = {at: Kind.NUMBER for at, cells in enumerate(firsts) if cells.dtype.is_numeric()}
    samples: list[Sequence[str]] = [each.cast(pl.String).fill_null("").to_list() for each in firsts]
    head = TableHead([tidy(str(name)) for name in variables], samples, None, labels, kinds)

    def load(wanted: WantedColumns) -> pl.DataFrame:
        with _opened(source, options.max_bytes, notes) as dataset:
            everything = list(_variables(dataset).values())
            chosen = {place: everything[place] for place in wanted.places}
            measured = [chosen[at] for at in wanted.numbers] or list(chosen.values())
            sizes = max(measured, key=lambda variable: len(variable.dims)).sizes
            check_size(math.prod(sizes.values()) * len(chosen) * BYTES_PER_CELL, options.max_bytes)
            columns = {}
            for at, variable in chosen.items():
                if at in wanted.numbers:
                    variable = _within_valid_range(variable, notes)
                elif at not in wanted.categories and not set(variable.dims) <= set(sizes):
                    variable = variable[(0,) * variable.ndim]  # no option names it
                columns[str(at)] = _column(variable, sizes, head.names[at])
        return pl.DataFrame(columns).with_row_index(ROW, 1)

    return Table(head, load, [source], size)


@contextmanager
def _opened(source: Source, limit: int | None, notes: Notes) -> Iterator["xr.Dataset"]:
    import xarray as xr  # here, since it is slow to import

    signature = source.read(4)
    if signature == b"CDF\x05":
        raise invalid_data("file", "is NetCDF in the CDF-5 format. Convert it with nccopy -k nc4.")
    how: dict[str, Any] = {"engine": "scipy"}
    try:
        with source.open() as file, warnings.catch_warnings(action="ignore"):
            if not signature.startswith(b"CDF"):
                how = {"engine": "h5netcdf", "phony_dims": "sort"}
                _check_hdf5(file, limit, notes)
                file.seek(0)
            with xr.open_dataset(file, decode_timedelta=False, **how) as dataset:
                whole = _without_ragged_arrays(dataset)
                levels = {name for name, size in whole.sizes.items() if size == 1} - _times(whole)
                yield whole.squeeze(levels)
    except InputError, MemoryError:
        raise
    except Exception as error:  # HDF5 and its readers fail in a dozen ways
        if "decode time units" in str(error):
            raise invalid_data(
                "file", "has times that are not dates. Give them in days or hours since a date."
            ) from None
        raise invalid_data(
            "file",
            "is a damaged or incomplete NetCDF file, or has a year 0. Write and send it again.",
        ) from None


def _check_hdf5(file: IO[bytes], limit: int | None, notes: Notes) -> None:
    """Refuses HDF5 that is too large, or that links to other files, such as the server's own."""
    import h5py

    with h5py.File(file) as root:
        links: list[tuple[str, Any]] = []
        root.visititems_links(lambda name, link: links.append((name, link)))
        stored = [root[name] for name, link in links if isinstance(link, h5py.HardLink)]
        arrays = [each for each in stored if isinstance(each, h5py.Dataset)]
        if len(stored) < len(links) or any(each.external or each.is_virtual for each in arrays):
            raise invalid_data("file", "has links to other data. Save it with the data in it.")
        check_size(sum(max(each.nbytes, BYTES_PER_CELL * each.size) for each in arrays), limit)
        if groups := [each.name for each in stored if isinstance(each, h5py.Group)]:
            notes.warn(f"Only the root group was read, and not {listed(groups)}.")


def _without_ragged_arrays(dataset: "xr.Dataset") -> "xr.Dataset":
    """Gives each record its station's variables, where CF stores the records end to end."""
    import xarray as xr

    for variable in list(dataset.variables.values()):
        records = variable.attrs.get("sample_dimension")
        stations = variable.attrs.get("instance_dimension")
        if records in dataset.dims:
            counts = np.nan_to_num(variable.values).astype(np.int64)
            if counts.sum() != dataset.sizes[records]:
                raise ValueError("the counts do not add up")
            stations = variable.dims[0]
            places = np.repeat(np.arange(len(counts)), counts)
        elif stations in dataset.dims:
            records = variable.dims[0]
            places = variable.values.astype(np.int64)
        else:
            continue
        numbered = dataset.assign_coords({stations: dataset[stations]})
        dataset = numbered.isel({stations: xr.DataArray(places, dims=[records])})
    return dataset


def _variables(dataset: "xr.Dataset") -> dict[Hashable, "xr.Variable[Any, Any, Any]"]:
    """The dimensions, numbered where they have no coordinate, and then the rest."""
    return {name: dataset[name].variable for name in (*dataset.dims, *dataset.variables)}


def _times(dataset: "xr.Dataset") -> set[Hashable]:
    """The dimensions whose coordinates are dates."""
    return {
        name
        for name in dataset.dims
        if dataset[name].dtype.kind == "M" or "calendar" in dataset[name].encoding
    }


def _main_dimensions(dataset: "xr.Dataset", notes: Notes) -> set[Hashable]:
    """Finds the dimensions of the measurements.

    They are those of one variable: along time if any is, then one of a pair of bounds, and then the
    largest.
    """
    variables = {str(name): each for name, each in dataset.data_vars.items()}
    names = list(variables)
    paired = {names[at] for pair in pair_by_words(dict(enumerate(names))) for at in pair[1:]}
    times = _times(dataset)
    measured = [
        name
        for name, each in variables.items()
        if each.dtype.kind in "fiu" and not name.endswith(("bnds", "bounds"))
    ]
    timed = [name for name in measured if not times.isdisjoint(variables[name].dims)]
    best = max(
        timed or measured or names,
        key=lambda name: (bool(timed) and name in paired, variables[name].size),
    )
    main = set(variables[best].dims)
    if others := [name for name in timed if set(variables[name].dims) != main]:
        notes.warn(
            f"{listed(others)}: not along the same dimensions as {quoted(best)}, and so used only "
            "if an option names them."
        )
    return main


def _within_valid_range(
    variable: "xr.Variable[Any, Any, Any]", notes: Notes
) -> "xr.Variable[Any, Any, Any]":
    """Makes values outside CF's valid range missing, which xarray does not do.

    The limits are of the stored type, before the values are unpacked.
    """
    attributes, packing = variable.attrs, variable.encoding
    stored = np.dtype(packing.get("dtype", variable.dtype))
    names = ("valid_range", "valid_min", "valid_max")
    given = {name: np.asarray(attributes[name]) for name in names if name in attributes}
    if not given or "_Unsigned" in packing or variable.dtype.kind not in "fiu":
        return variable
    if any(each.dtype.name != stored.name for each in given.values()):
        return variable  # then nothing says whether they are packed
    ends = given.get("valid_min", -np.inf), given.get("valid_max", np.inf)
    limits = np.array(given.get("valid_range", ends), float)
    if stored.kind != "f":
        limits += [-0.5, 0.5]  # against rounding as the values are unpacked
    limits = np.sort(limits * packing.get("scale_factor", 1) + packing.get("add_offset", 0))
    values = variable.values
    outside = (values < limits[0]) | (values > limits[1])
    if not outside.any():
        return variable
    count, example = int(outside.sum()), str(values[outside][0])
    notes.count("Read as missing, being outside the valid range", "cell", count, example)
    return variable.copy(data=np.where(outside, np.nan, values))


def _first_cells(variable: "xr.Variable[Any, Any, Any]") -> pl.Series:
    corner = [slice(1)] * variable.ndim
    if corner:
        corner[-1] = slice(SAMPLE_ROWS)
    return _as_series(variable[tuple(corner)].values.ravel())


def _column(
    variable: "xr.Variable[Any, Any, Any]", sizes: Mapping[Hashable, int], name: str
) -> pl.Series:
    if foreign := [str(dimension) for dimension in variable.dims if dimension not in sizes]:
        raise invalid_data(
            f"column {quoted(name)}",
            f"runs along {listed(foreign)}, as the other values do not. Leave it out.",
        )
    if variable.dims == tuple(sizes):
        return _as_series(variable.values.ravel())
    places = variable.to_base_variable().copy(data=np.arange(variable.size).reshape(variable.shape))
    spread = places.set_dims(dict(sizes))  # type: ignore[no-untyped-call]
    return _as_series(variable.values.ravel()).gather(spread.values.ravel())


def _as_series(values: np.ndarray) -> pl.Series:
    if values.dtype.kind in "fiu":
        return pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False))
    if values.dtype.kind == "M":
        return pl.Series(values.astype("M8[ms]"))
    items = values.tolist()
    if items and hasattr(items[0], "calendar"):
        return pl.Series(list(map(_in_our_calendar, items)))
    texts = (
        text_of_bytes(each.strip()) if isinstance(each, bytes) else str(each) for each in items
    )
    return pl.Series(list(texts), dtype=pl.String)


def _in_our_calendar(moment: Any) -> datetime:
    """Converts a date from a climate model's calendar. A 30 February stays in February."""
    day = min(moment.day, calendar.monthrange(moment.year, moment.month)[1])
    return datetime(moment.year, moment.month, day, moment.hour, moment.minute, moment.second)
