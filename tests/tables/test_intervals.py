"""Recognising the intervals in a table."""

import io
import json
import zipfile

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import spanwise as sw
from spanwise.tables import read_intervals
from tests.samples import reference_path
from tests.tables.saving import as_parquet, as_workbook, plain_rows, sodas_text


@pytest.mark.parametrize(
    ("name", "options", "shape", "ignored"),
    [
        ("oils.csv", {"class_column": "use"}, (8, 4), []),
        ("fish.csv", {}, (12, 13), ["regime"]),
        ("china_temperature.csv", {}, (899, 4), ["region", "station"]),
        ("layouts/cars_lb_ub.csv", {}, (27, 4), []),
        ("layouts/oils_bracketed.csv", {}, (8, 4), []),
        ("layouts/face_igap.csv", {}, (27, 6), []),
        ("layouts/fish_spaces.txt", {}, (12, 13), ["Specie"]),
        ("layouts/cardiological_rsda.csv", {"inverted": "swap"}, (44, 5), []),
        ("layouts/mixed_rsda.csv", {}, (7, 3), ["F1", "F3", "F4", "F5"]),
        ("layouts/cars_sodas.xml", {}, (30, 9), ["body", "engine_capacity", "fuel_type"]),
        ("layouts/china_gaps.csv", {"missing": "median", "inverted": "swap"}, (135, 4), []),
        ("layouts/blocks_semicolon.csv", {"layout": "blocks"}, (125, 6), []),
    ],
)
def test_other_tools_files(name, options, shape, ignored):
    reading = read_intervals(reference_path(name), **options)
    assert (reading.data.lower.shape, reading.ignored_columns) == (shape, ignored)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cardiological_rsda.csv", "4 inverted intervals.*row 13, column 'Diast'"),
        ("china_gaps.csv", "51 missing values.*17 inverted intervals.*row 2 .*'Season_3_upper'"),
        ("blocks_semicolon.csv", "layout: is needed"),
    ],
)
def test_other_tools_files_that_need_an_option(name, words):
    with pytest.raises(sw.InputError, match=words):
        read_intervals(reference_path(f"layouts/{name}"))


def test_the_same_data_in_two_layouts_are_equal(oils):
    bracketed = read_intervals(reference_path("layouts/oils_bracketed.csv")).data
    assert_array_equal(bracketed.bounds, oils.bounds)
    assert oils.bounds[0].tolist() == [[0.93, 0.935], [-27, -18], [170, 204], [118, 196]]


@pytest.mark.parametrize(
    ("lower", "upper", "feature"),
    [
        ("x_min", "x_max", "x"),
        ("X_MIN", "x_Max", "X"),
        ("LB_x", "UB_x", "x"),
        ("x lower", "x upper", "x"),
        ("x Lower Bound", "x Upper Bound", "x"),
        ("x.1", "x.2", "x"),
        ("X", "X.1", "X"),
        ("tmin", "tmax", "t"),
        ("MinTemp", "MaxTemp", "Temp"),
        ("temp_min_jan", "temp_max_jan", "temp_jan"),
        ("Temp (min)", "Temp (max)", "Temp"),
        ("Minimum Temp (°C)", "Maximum Temp (°C)", "Temp (°C)"),
        ("vitamin_min", "vitamin_max", "vitamin"),
        ("flow_low", "flow_high", "flow"),
        ("price from", "price to", "price"),
        ("min", "max", "value"),
    ],
)
def test_bounds_are_paired_by_name_in_any_order(saved, lower, upper, feature):
    for text in (f"{lower},n,{upper}\n1,9,2\n3,9,4", f"{upper},n,{lower}\n2,9,1\n4,9,3"):
        reading = read_intervals(saved(text))
        assert reading.data.bounds.tolist() == [[[1, 2]], [[3, 4]]]
        assert (reading.data.features, reading.feature_columns) == ((feature,), [[lower, upper]])
        assert reading.ignored_columns == ["n"]
        assert "'n'" in reading.warnings[0]


@pytest.mark.parametrize(
    "cell",
    ["[1, 20]", "1,20", "(1;20)", "[1,0; 20,0]", "[1:20]", "1 - 20", "1..20", "1 to 20", "[1 20]"],
)
def test_a_cell_may_hold_both_bounds(saved, cell):
    data = read_intervals(saved(f'id,x\na,"{cell}"\nb,"{cell}"\nc,"{cell}"\nd,"{cell}"\ne,7')).data
    assert data.bounds[:, 0].tolist() == [[1, 20]] * 4 + [[7, 7]]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,b,c,d\n1,2,3,4", {"layout": "pairs"}, [[1, 2], [3, 4]]),
        ("a,b,c,d\n1,2,3,4", {"layout": "blocks"}, [[1, 3], [2, 4]]),
        ("1,2,3,4\n5,6,7,8", {"layout": "pairs"}, [[1, 2], [3, 4]]),
        (",0,1\n0,5,6", {"layout": "pairs"}, [[5, 6]]),
        ("n,a,b\n7,1,2", {"layout": "pairs", "id_column": "N"}, [[1, 2]]),
        ("x,x\n1,2", {}, [[1, 2]]),
        ("t_min,T_min,t_max,T_max\n1,2,3,4", {}, [[1, 3], [2, 4]]),
        ("name,x,,y,\n,min,max,min,max\na,1,2,3,4", {}, [[1, 2], [3, 4]]),
        ("id,x_min,x_max\n,kg,kg\na,1,2\nb,1,2", {}, [[1, 2]]),
        ("from,to,x_min,x_max\nOslo,Rome,1,2", {}, [[1, 2]]),
        ('x_min,x_max\n12.5,"1,250"', {}, [[12.5, 1250]]),
        ("x_min;x_max\n0,5;1,250", {}, [[0.5, 1.25]]),
        ("x_min;x_max\n0,5;1.250", {}, [[0.5, 1250]]),
        ("x_min;x_max\n1 000,5;1.250.000", {}, [[1000.5, 1250000]]),
        ("x_min,x_max\n1,1.250", {}, [[1, 1.25]]),
        ("x_min;x_max\n1;1,250", {"decimal": "comma"}, [[1, 1.25]]),
        ("x_min;x_max\n1;1,250", {"decimal": "point"}, [[1, 1250]]),
        ("id;x;w\na;1-2;1,5\nb;2-3;2,7", {}, [[1, 2]]),
        ('id,x,n\na,"[1, 2]","1,500"\nb,"[2, 3]","12,700"', {}, [[1, 2]]),
        ("id;x\na;2,5\nb;0,5-1,5\nc;1,5-3,5", {}, [[2.5, 2.5]]),
        (";t;;r;\nOrt;von;bis;von;bis\na;1;2;3;4\nb;2;3;4;5", {}, [[1, 2], [3, 4]]),
        (",t,,r,\nid,Min.,Max.,Min.,Max.\na,1,2,3,4\nb,2,3,4,5", {}, [[1, 2], [3, 4]]),
        (",x,x,y,y\n,min,max,min,max\ng,,,,\na,1,2,5,6\nb,3,4,7,8", {}, [[1, 2], [5, 6]]),
        (
            ",x,x,x,y,y,y\n,mean,min,max,mean,min,max\ng,,,,,,\na,1,1,2,5,5,6\nb,3,3,4,7,7,8",
            {},
            [[1, 2], [5, 6]],
        ),
        (",,x,x\n,,min,max\ng,h,,\na,c,1,2\na,d,3,4", {}, [[1, 2]]),
        ("id,x\na,5\nb,6\nc,1-3", {}, [[5, 5]]),
        ("id,t,T,x_min,x_max\na,1,20,3,4", {}, [[3, 4]]),
        ("id,x,u,v\na,1-2,low,low\nb,NA,low,high\nc,3-4,low,low", {"missing": "drop"}, [[1, 2]]),
        ("city,2019,2019,2020,2020\na,1,2,3,4\nb,2,3,4,5", {}, [[1, 2], [3, 4]]),
        ("id,18-25,26-35\na,1-2,3-4\nb,2-3,4-5", {}, [[1, 2], [3, 4]]),
        ("0,1,2,3\n5,6,7,8", {"layout": "pairs"}, [[5, 6], [7, 8]]),
        ("site,10,20\na,1,2", {"layout": "pairs", "header_row": 1}, [[1, 2]]),
        ("0,1\n5,6", {"layout": "pairs", "header_row": 0}, [[0, 1]]),
        ("a,n,b\n1,9,2", {"layout": "pairs", "ignore_columns": ["n"]}, [[1, 2]]),
        ("X.I;a;a.1;X.I.1;b;b.1\n$I;1;2;$i;3;4", {}, [[1, 2], [3, 4]]),
        (",Min,,Max,\nid,2019,2020,2019,2020\na,1,3,2,4\nb,2,3,4,5", {}, [[1, 2], [3, 4]]),
        ("Price,Close,High,Low\nTicker,A,A,A\nDate,,,\n2020-01-01,2,3,1", {}, [[1, 3]]),
        ("id,x_min,x_max\na,1,2,new\na,3,4,new", {}, [[1, 2]]),
        ("id,Min Flag,Min T,Max Flag,Max T\na,,1,,2\nb,M,1,E,2", {}, [[1, 2]]),
        ("x\n[1, 2]\n[3, 4]", {}, [[1, 2]]),
        ("x\n1 - 2\n3 - 4", {}, [[1, 2]]),
        ("id,x,y\na,[1,2],[3,4]\nb,[2,3],[4,5]", {}, [[1, 2], [3, 4]]),
        ("name;Temp 0 (°C)\na0;15,7 - 18,6", {}, [[15.7, 18.6]]),
        ("Weight, kg min;Weight, kg max\n14,8;17,7\n5,2;45,9", {}, [[14.8, 17.7]]),
        ("valid_from,valid_to,x_min,x_max\n2020-01-01,,3,4\n2020-01-02,,3,4", {}, [[3, 4]]),
        ("start,end,x_min,x_max\n1 Jan 2020,2 Jan 2020,3,4", {}, [[3, 4]]),
        ("[[[1, 2]], [[2, 3]]]", {}, [[1, 2]]),
        ("id;x\na;1,2\nb;3,4", {"decimal": "point"}, [[1, 2]]),
    ],
)
def test_layouts_and_numbers(saved, text, options, expected):
    assert read_intervals(saved(text), **options).data.bounds[0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("a,b\n1,2", {}, "layout: is needed"),
        ("x.1,x.2,x.3\n1,2,3", {}, "layout: is needed"),
        ("a,b,c\n1,2,3", {"layout": "pairs"}, "3 numeric columns cannot be paired"),
        ("x_min,x_min,x_max\n1,2,3", {}, "2 columns named like 'x_min'"),
        ('x_min,x_max\n1,"1,250"', {}, "row 2, column 'x_max': '1,250' could be 1.250 or 1250"),
        ("x_min;x_max\n1;1.250", {}, "could be 1.250 or 1250"),
        ('id,x\na,"1,250"', {}, "could be one number or an interval"),
        ("id;x\na;1,2\nb;3,4", {}, "could be one number or an interval"),
        ("x_min,x_max\n1,2\n1,5,2,5", {}, "row 3: has more cells"),
        ("x_min,x_max\n1 kg,2 kg", {}, "'1 kg' is not a number"),
        ("x_min,x_max\n1,2\n1,about 2", {"missing": "drop"}, "'about 2' is not a number"),
        ("x\n1-2\n2-3\n5-", {}, "'5-' is not a number"),
        ("id,x_min,x_max,note\na,1,2,\nb,1,5,2,ok", {}, "row 3: has more cells"),
        ("x_min,x_max\n1,1e101", {}, "not a number within"),
        ("x_min,x_max\n1,2", {"class_column": "kind"}, "no column 'kind'. Use one of: 'x_min'"),
        ("x_min,x_max\n1,2", {"sheet": "1"}, "for Excel"),
        ("x_min,x_max\n1,\n2,", {"missing": "median"}, "has no median"),
        ("x_min,x_max\n1,\n,2", {"missing": "drop"}, "leaves no object"),
        ("a,b,a,b\n1,2,3,4", {}, "layout: is needed"),
        ("a,b,c,d\n1,NA,3,NA", {"layout": "pairs"}, "2 missing values"),
        ("id,x,x,y,y\na,1,2,3%,4%\nb,1,2,3%,4%", {}, "'3%' is not a number"),
        ("x_min,x_max\n1,2\n1,2\n\ny_min,y_max,z_min,z_max\n3,4,5,6", {}, "row 5: has more cells"),
        ("x_min,x_max,w\n1,2,5\n,,6\n3,4,7", {}, "row 3, column 'x_min': is missing"),
        ("id,x_min,x_max\na,n.d.,\nb,2,3\nc,3,4", {}, "'n.d.' is not a number"),
        ('id,x_min,x_max\n"a,1,2\nb,3,4\n"c",5,6', {}, "row 2: has a quote"),
        ("x_min,x_max\n1,2", {"header_row": 9}, "header_row: must be"),
        ("x_min,x_max\n", {}, "no rows"),
        ("", {}, "is empty"),
        (b"\x1f\x8b\x08", {}, "cut short"),
        (bytes(range(256))[::-1] + bytes(5000), {}, "is not text"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
        (b"PAR1\x15 cut short", {}, "damaged"),
        ("{" + '"a":{' * 5000, {}, "broken JSON"),
        ('<?xml version="1.0"?><a>', {}, "broken XML"),
        ('<?xml version="1.0"?><a/>', {}, "not SODAS"),
        ('<!DOCTYPE a [<!ENTITY e "ha">]><a>&e;&e;</a>', {}, "entities"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_name_the_cause(saved, text, options, words):
    with pytest.raises(sw.InputError, match=words):
        read_intervals(saved(text), **options)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,x,y\na,5-6 kg,1-2\nb,6-7 kg,2-3", "not plain intervals: 'x'"),
        ("x,y\n" + "1-2,\n" * 300 + "1-2,3-4", "not plain intervals: 'y'"),
        ("x_min,x_max\n1,2,5\n3,4,5", "one cell more than the header"),
        ("x_min,x_max,\n" + "1,2,\n" * 400 + "1,2,3", "no name: 'column 3'"),
        ("id,n,$I,a,a,b\nr,7,$I,1,2,3", "not intervals: 'n', 'b'"),
        ("g,x_min,x_max\na,1,2\na,3,4\nTotal,4,6", "Row 4 holds totals"),
    ],
    ids=lambda text: text[:20],
)
def test_a_guess_or_a_loss_is_never_silent(saved, text, words):
    assert words in " ".join(read_intervals(saved(text)).warnings)


def test_parquet_as_pandas_writes_it(tmp_path):
    columns = {
        "('x', 'min')": [1],
        "('x', 'max')": [2],
        "y": pd.arrays.IntervalArray.from_tuples([(3.5, 4)]),
        "month": pd.period_range("2020-01", periods=1, freq="M"),
        "time": pd.to_datetime(["2020-01-01T00:00+05:30"]),
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "file")
    data = read_intervals(tmp_path / "file").data
    assert (data.features, data.bounds.tolist()) == (("x", "y"), [[[1, 2], [3.5, 4]]])


def test_totals_are_left_out_but_an_object_called_total_is_not(saved):
    text = "id,x_min,x_max\na,1,2\nb,3,4\nTotal,{},6"
    assert read_intervals(saved(text.format(4))).data.ids == ("a", "b")
    assert read_intervals(saved(text.format(5))).data.ids == ("a", "b", "Total")


GAPS = [[1, 2], [3, 9], [None, 0], [8, None], [6, 5]]


@pytest.mark.parametrize(
    "content",
    [
        "x_min,x_max\n1,2\n3,9\nNA,0\n8,\n6,5",
        json.dumps({"intervals": [[cell] for cell in GAPS]}),
        as_workbook([["x_min", "x_max"], *GAPS]),
        as_parquet([["x_min", "x_max"], *GAPS]),
    ],
    ids=["csv", "json", "excel", "parquet"],
)
def test_gaps_and_inversions_are_refused_or_repaired_and_counted(saved, content):
    with pytest.raises(sw.InputError, match=r"2 missing values.*1 inverted interval"):
        read_intervals(saved(content))
    dropped = read_intervals(saved(content), missing="drop", inverted="swap")
    assert dropped.data.bounds[:, 0].tolist() == [[1, 2], [3, 9], [5, 6]]
    assert (dropped.data.ids, dropped.changes) == (("0", "1", "4"), (2, 0, 1))
    filled = read_intervals(saved(content), missing="median", inverted="swap")
    assert filled.data.bounds[2:4, 0].tolist() == [[0, 0], [8, 8]]  # each gives way to its partner
    assert (filled.changes, len(filled.warnings)) == ((0, 2, 1), 2)


def test_a_sheet_is_chosen_by_name_or_number(saved):
    path = saved(as_workbook(plain_rows(), [["x_min", "x_max"], [1, 2]]))
    assert "'Page 2'" in read_intervals(path).warnings[0]
    assert [len(read_intervals(path, sheet=name).data) for name in ("page 2", "2", "1")] == [
        1,
        1,
        4,
    ]
    with pytest.raises(sw.InputError, match="'Page 1', 'Page 2'"):
        read_intervals(path, sheet="3")


def test_parquet_may_hold_pairs_as_lists(tmp_path):
    frame = pl.DataFrame({"x": [[1.5, 2.0], [3.0, 4.0]], "blob": [b"\xff", None]})
    frame.write_parquet(tmp_path / "lists")
    reading = read_intervals(tmp_path / "lists")
    assert (reading.data.bounds.tolist(), reading.ignored_columns) == (
        [[[1.5, 2]], [[3, 4]]],
        ["blob"],
    )


def _far_cell():
    book, file = zipfile.ZipFile(io.BytesIO(as_workbook(plain_rows()))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as changed:
        for name in book.namelist():
            changed.writestr(name, book.read(name).replace(b'r="E5"', b'r="XFD1048576"'))
    return file.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: as_workbook([["x_min", "x_max"]] + [[1, 2]] * 20_000),
        _far_cell,
        lambda: as_parquet([["x_min", "x_max"]] + [[1, 2]] * 100_000),
        lambda: as_parquet([["id", "x_min", "x_max"]] + [["a" * 2000, 1, 2]] * 1000),
        lambda: "x_min,x_max" + ",y" * 500 + "\n1,2" * 1000,
        lambda: sodas_text() + " " * 100_000,
    ],
    ids=["excel", "one far cell", "parquet", "repeated text", "short rows", "sodas"],
)
def test_a_small_file_that_unpacks_to_much_is_refused(saved, make):
    path = saved(make())
    assert path.stat().st_size < 500_000
    with pytest.raises(sw.InputError, match="over the limit of 1,000,000"):
        read_intervals(path, max_bytes=1_000_000)
