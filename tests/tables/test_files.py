"""Many files, archives, NetCDF, and our own downloads."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import spanwise as sw
from spanwise import export
from spanwise.file_options import MOST_FILES
from spanwise.tables import Source, aggregate, dataset_table, read_intervals
from spanwise.tables.formats import delimited
from tests.samples import random_data
from tests.tables.saving import as_workbook

OSLO, ROME = b"t\n1\n2\n", b"t\n10\n20\n"


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


each_archive = pytest.mark.parametrize("pack", [zipped, tarred])


@pytest.fixture(params=[0, 2**30], ids=["polars", "plain"])
def each_reader(request, monkeypatch):
    monkeypatch.setattr(delimited, "WORTH_POLARS", request.param)


@pytest.mark.parametrize(
    "compress",
    [gzip.compress, bz2.compress, lzma.compress, lambda raw: pa.compress(raw, "zstd", True)],
)
def test_a_compressed_file_is_read_under_its_own_name(compress):
    data = aggregate(Source("data/St.Louis.csv.gz", compress(OSLO)), "file").data
    assert (data.ids, data.bounds.tolist()) == (("St.Louis",), [[[1, 2]]])
    with pytest.raises(sw.InputError, match="damaged, cut short"):
        aggregate(Source("a", compress(OSLO * 50)[:-9]))


@each_archive
def test_an_archives_members_are_stacked_and_never_written(pack, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    members = {
        f"{tmp_path}/Rome.txt.gz": gzip.compress(ROME),
        "../Oslo.xlsx": as_workbook([["t"], [1], [2]]),
    }
    data = aggregate(Source("a", pack(members | {"__MACOSX/._Oslo": b"\0\5"})), "file").data
    assert (data.ids, data.bounds.tolist()) == (("Oslo", "Rome"), [[[1, 2]], [[10, 20]]])
    assert [path.name for path in tmp_path.rglob("*")] == ["here"]


@each_archive
def test_members_picks_the_tables_and_a_refusal_says_so(pack):
    source = Source(
        "a", pack({"x/Oslo.CSV": OSLO * 1, "README.txt": b"Read me, first\nof all, twice, now"})
    )
    with pytest.raises(sw.InputError, match=r"^members: .*'README.txt'") as error:
        aggregate(source, "file")
    assert "quotes" not in str(error.value)
    assert aggregate(source, "file", members="oslo*").data.ids == ("Oslo",)
    with pytest.raises(sw.InputError, match=r"fits none of 'x/Oslo.CSV', 'README.txt'"):
        aggregate(source, members="*.dat")


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(b"t\n" + b"1\n" * 600_000),
        lambda: zipped({"a": b"t\n" + b"1\n" * 600_000}),
        lambda: zipped(
            {f"{n}.gz": gzip.compress(b"t\n" + b" " * 300_000 + b"1") for n in range(4)}
        ),
        lambda: zipped({f"{n}": b"t\n" + b"1\n" * 20_000 for n in range(8)}),
        lambda: zipped(dict.fromkeys(map(str, range(MOST_FILES + 5)), b"")),
        lambda: zipped(dict.fromkeys(map(str, range(3 * MOST_FILES)), b"")),
    ],
    ids=["gzip", "zip", "nested", "cells", "members", "many more"],
)
def test_limits_hold_for_all_that_an_archive_holds(make):
    with pytest.raises(sw.InputError, match="over the limit of") as error:
        aggregate(Source("a", make()), max_bytes=1_000_000)
    assert error.value.code == "file_too_large"


def test_packing_without_end_is_refused():
    content = OSLO
    for _ in range(9):
        content = gzip.compress(content)
    with pytest.raises(sw.InputError, match="is packed over"):
        aggregate(Source("a", content))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"<!DOCTYPE html><p>Not found", "web page"),
        (b"7z\xbc\xaf\x27\x1c", "Pack it as zip"),
        (b"%PDF-1.7", "PDF"),
        (zipped({}), "empty archive"),
        (zipped({"mimetype": b"x"}), "no .xlsx workbook"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "damaged or incomplete NetCDF"),
        (b"a\tb\n1\t2\n1\t2\n1\t2\t3", "Give each column a name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusals_advice_fits_the_file(content, words):
    with pytest.raises(sw.InputError, match=words):
        aggregate(Source("a", content))


@pytest.mark.usefixtures("each_reader")
@pytest.mark.parametrize("title", ["", "Daily values\nof one station, in 2020\n\n"])
@pytest.mark.parametrize("units", ["", ",degC\n"])
def test_a_header_may_be_repeated_within_joined_files(title, units):
    parts = [f"{title}g,t\n{units}{name},{n}\n{name},{n + 1}\n" for n, name in enumerate("abc")]
    reading = aggregate(Source("a", b"".join(part.encode("utf-8-sig") for part in parts)), "g")
    assert reading.data.bounds[:, 0].tolist() == [[0, 1], [1, 2], [2, 3]]
    assert "2 repeated headers" in reading.warnings[-1]


@pytest.mark.usefixtures("each_reader")
@pytest.mark.parametrize("header", ["Title {}\n\ng,t\n", "g,t\n", ""])
def test_a_fault_among_many_files_names_its_file_and_row(header):
    def many(last):
        texts = [header.format(n) + f'a,{n}\n\n"b",{last if n == 5 else n}' for n in range(9)]
        return [Source(f"{n}.csv", text.encode()) for n, text in enumerate(texts)]

    key, row = "g" if header else "column 1", header.count("\n") + 3
    data = aggregate(many(50), ["file", key]).data
    assert data.lower[:, 0].tolist() == [50 if n == 11 else n // 2 for n in range(18)]
    with pytest.raises(sw.InputError, match=rf"^file '5.csv', row {row}, column '.*': 'x' is not"):
        aggregate(many("x"), key)
    with pytest.raises(sw.InputError, match=rf"^file '5.csv', row {row}: has more cells"):
        aggregate(many("1,5"), key)


def test_many_parquet_files_keep_their_names_and_rows():
    frames = [pd.DataFrame({"t": ["1", "2", str(n) if n < 3 else "x"]}) for n in range(4)]
    sources = [Source(f"{n}.parquet", frame.to_parquet()) for n, frame in enumerate(frames)]
    assert aggregate(sources[:3], "file").data.lower[:, 0].tolist() == [0, 1, 1]
    with pytest.raises(sw.InputError, match=r"file '3.parquet', row 3"):
        aggregate(sources, "file")


def test_each_file_has_its_own_decimal_mark_and_totals():
    texts = ["id,x_min,x_max\na,1.250,3\nb,1,2\nTotal,2.25,NA", "id;x_max;x_min\nc;1.250;0,5"]
    sources = [Source(f"{n}", text.encode()) for n, text in enumerate(texts)]
    data = read_intervals(sources, class_column="file").data
    assert (data.ids, data.classes) == (tuple("abc"), tuple("001"))
    assert_array_equal(data.bounds[:, 0], [[1.25, 3], [1, 2], [0.5, 1250]])


def test_files_of_one_name_are_one_key_and_the_reply_says_so():
    alike = [Source("2019/a.csv", OSLO), Source("2020/a.txt", ROME)]
    reading = aggregate([*alike, Source("b.csv", OSLO)], "file")
    assert reading.data.bounds[0].tolist() == [[1, 20]]
    assert "share a name" in reading.warnings[0]
    with pytest.raises(sw.InputError, match="cannot tell the files apart"):
        aggregate(alike, "file")


def grid(calendar="standard"):
    times = xr.date_range("2001-01-01", periods=360, calendar=calendar)
    low = np.arange(720.0).reshape(360, 2)
    low[0, 0] = np.nan
    values = {"tasmin": (("time", "site"), low), "tasmax": (("site", "time"), low.T + 5)}
    values["time_bnds"] = ("time", "nv"), np.zeros((360, 2))
    return xr.Dataset(values, {"time": times, "site": ["Oslo", "Rome"], "lat": ("site", [60, 42])})


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_netcdf_is_decoded_as_xarray_groups_it(engine, calendar):
    dataset = grid(calendar)
    packing = {"tasmin": {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -9999}}
    source = Source("a", bytes(dataset.to_netcdf(engine=engine, encoding=packing)))
    reading = aggregate(source, "site", date_column="time")
    months = dataset.transpose("site", ...).groupby("time.month")
    assert reading.data.ids == ("Oslo_2001", "Rome_2001")
    assert_array_equal(reading.data.lower, months.min()["tasmin"].transpose("site", ...))
    assert_array_equal(reading.data.upper, months.max()["tasmax"].transpose("site", ...))
    assert set(reading.ignored_columns) == {"nv", "time_bnds", "lat"}


def test_netcdf_of_one_site_gives_its_pair_whatever_else_it_holds():
    dataset = grid().isel(site=1)
    dataset["time_bnds"] = ("time", "nv"), np.tile(dataset["time"].values[:, None], 2)
    dataset["soil"] = ("time", "depth"), np.zeros((360, 3))
    dataset["tasmin"] = dataset["tasmin"].expand_dims("height")
    dataset["tasmax"].attrs["valid_range"] = [0.0, 720.0]
    reading = aggregate(Source("a", bytes(dataset.to_netcdf())), date_column="time")
    assert reading.data.bounds[0, [0, -1]].tolist() == [[1, 66], [669, 720]]
    assert reading.warnings[0].startswith("'soil': not along")
    assert "valid range: 2 cells" in reading.warnings[-1]


@pytest.mark.parametrize(
    "link",
    [
        ("site", [2, 1], {"sample_dimension": "obs"}),
        ("obs", [0, 0, 1], {"instance_dimension": "site"}),
    ],
)
def test_netcdf_records_of_uneven_length_get_their_own_station(link):
    dataset = xr.Dataset({"t": ("obs", [1.0, 2, 9]), "name": ("site", [b"a", b"b"]), "link": link})
    data = aggregate(Source("a", bytes(dataset.to_netcdf())), "name", columns="t").data
    assert (data.ids, data.bounds.tolist()) == (("a", "b"), [[[1, 2]], [[9, 9]]])


@pytest.mark.parametrize("kind", ["link", "storage", "virtual", "vast"])
def test_netcdf_cannot_reach_other_files_or_unpack_without_end(kind, tmp_path):
    other = str(tmp_path / "other")
    with h5py.File(other, "w") as file:
        file["t"] = np.ones(4)
    with h5py.File(tmp_path / "upload", "w") as file:
        if kind == "link":
            file["t"] = h5py.ExternalLink(other, "t")
        elif kind == "storage":
            file.create_dataset("t", (4,), "u1", external=[(other, 0, 4)])
        elif kind == "virtual":
            layout = h5py.VirtualLayout((4,), "f8")
            layout[:] = h5py.VirtualSource(other, "t", (4,))
            file.create_virtual_dataset("t", layout)
        else:
            file.create_dataset("t", (10**6, 10**6), "f4", chunks=(9, 9))
    with pytest.raises(sw.InputError, match="over the limit" if kind == "vast" else "has links"):
        aggregate(tmp_path / "upload", max_bytes=10**9)


_TRICKY = ["=1+1", "'=x", "-5", "007", "NA", "a,b", 'q"', "id", "class", "x_min", "x", "X", "x_max"]
_TRICKY += ["x_histogram", "é; ü", "Total", "1,2", "[1, 2]", "a (key)", "min", "$I"]
_names = st.lists(st.sampled_from(_TRICKY), min_size=3, max_size=3, unique=True)


@pytest.mark.parametrize("format", export.WRITERS)
@given(_names, _names, st.none() | _names, st.none() | _names, st.booleans(), st.booleans())
def test_a_download_reads_back_as_the_same_data(
    format, ids, features, classes, keys, moments, code
):
    cells = random_data(3, 3, moments=moments)
    lower = np.where(np.eye(3) * code, -9999, cells.lower)
    names = {"ids": ids, "features": features, "classes": classes}
    names |= {
        "keys": keys and dict.fromkeys(keys, ids),
        "histograms": [[1, 0.1]] * 3 if moments else None,
    }
    data = sw.Intervals(lower, cells.upper, cells.mean, cells.std, **names)
    content = b"".join(export.WRITERS[format](dataset_table(data)))
    again = read_intervals(Source("a", content)).data
    np.testing.assert_equal(again.to_arrays(), data.to_arrays())


@pytest.mark.parametrize("names", [{}, {"ids": ["a", "b", "Total"], "features": "x"}])
def test_a_download_gains_no_names_and_loses_no_row(names):
    data = sw.Intervals([[1], [1], [2]], [[2], [2], [4]], **names)
    again = read_intervals(Source("a", b"".join(export.to_csv(dataset_table(data))))).data
    np.testing.assert_equal(again.to_arrays(), data.to_arrays())


def test_anothers_means_are_not_taken_for_moments(saved):
    reading = read_intervals(saved("id,x_min,x_max,x_mean,x_std\na,1,3,2,1"))
    assert (reading.data.moments, reading.ignored_columns) == (None, ["x_mean", "x_std"])
