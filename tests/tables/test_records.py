"""The steps from records as they are published to intervals, against pandas."""

import unicodedata
import uuid
from datetime import time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import spanwise as sw
from spanwise.tables import Source, aggregate, read_intervals
from tests.tables.saving import as_parquet, as_text, as_workbook

UUIDS = [uuid.UUID(int=n) for n in (1, 2)]


def weather(step="7h"):
    """Two stations over two winters. Each has a few gaps."""
    random, times = np.random.default_rng(0), pd.date_range("2020-11-30", "2022-01-09", freq=step)
    frame = pd.DataFrame({"station": np.repeat(["B", "A"], len(times)), "time": [*times] * 2})
    frame["tmin"] = random.normal(size=len(frame)).round(2)
    frame["tmax"] = (frame["tmin"] + 8 + random.random(len(frame))).round(2)
    frame.loc[::37, "tmin"] = np.nan
    return frame


def files(**frames):
    return [Source(name, frame.to_csv(index=False).encode()) for name, frame in frames.items()]


def cells_of(data):
    """Each cell that is there, by its object and feature: bounds, mean and std."""
    numbers = np.concatenate([data.bounds, data.moments], axis=-1)
    places = np.argwhere(~data.gaps)
    return {(data.ids[i], data.features[j]): numbers[i, j].tolist() for i, j in places}


def expected_cells(frame, ids, features, bounds=("min", "max")):
    cells = {}
    for key, rows in frame.groupby([ids, features]):
        both = pd.concat([rows["tmin"], rows["tmax"]])
        if rows["tmin"].count():
            ends = [rows["tmin"].agg(bounds[0]), rows["tmax"].agg(bounds[1])]
            cells[key] = pytest.approx([*ends, both.mean(), both.std()])
    return cells


def by_month(frame):
    time = frame["time"].dt
    return frame["station"] + time.strftime("_%Y"), time.strftime("t_%b")


MONTHLY = {"group_by": "station", "date_column": "time", "missing": "keep"}


def _long(frame):
    return frame.melt(["station", "time"], var_name="element").sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("arrange", "options"),
    [
        (lambda frame: files(all=frame), {}),
        (lambda f: files(low=f.drop(columns="tmax"), high=f.drop(columns="tmin")), {}),
        (lambda f: files(a=f[::2], b=f[1::2].iloc[:, ::-1].rename(columns=str.upper)), {}),
        (
            lambda f: files(**{f"{k}.csv.gz": v.iloc[:, 1:] for k, v in f.groupby("station")}),
            {"group_by": "file"},
        ),
        (lambda f: [*files(a=f[:900]), Source("b", f[900:].to_parquet(index=False))], {}),
        (lambda f: files(all=_long(f)), {"variable_column": "element", "value_column": "value"}),
        (
            lambda f: files(all=f.rename(columns={"tmin": "tn", "tmax": "tx"}).assign(rain=1)),
            {"lower_columns": "TN", "upper_columns": "TX"},
        ),
        (
            lambda f: files(all=f.rename(columns={"tmin": "tmax", "tmax": "tmin"})),
            {"inverted": "swap"},
        ),
        (
            lambda f: files(
                all=f.assign(y=f["time"].dt.year, m=f["time"].dt.month_name(), time="")
            ),
            {"date_column": None, "date_parts": ["y", "m"]},
        ),
    ],
    ids=[
        "wide",
        "a file each",
        "other order and case",
        "by file",
        "mixed",
        "long",
        "named",
        "swapped",
        "parts",
    ],
)
def test_minima_and_maxima_are_one_interval_however_they_are_arranged(arrange, options):
    frame = weather()
    data = aggregate(arrange(frame), **MONTHLY | options).data
    assert cells_of(data) == expected_cells(frame, *by_month(frame))
    assert [f"{a}_{b}" for a, b in zip(*data.keys.values(), strict=True)] == list(data.ids)


def test_bounds_may_be_the_means_of_the_minima_and_maxima():
    frame = weather()
    data = aggregate(files(all=frame), **MONTHLY, bounds="means").data
    assert cells_of(data) == expected_cells(frame, *by_month(frame), bounds=("mean", "mean"))


def test_a_pair_has_one_histogram_and_each_column_is_trimmed_alone(saved):
    path = saved("g,lo,hi\na,-50,7\na,0,8\na,1,9\na,2,10\na,3,60")
    data = aggregate(path, "g", trim=0.2).data
    assert (data.bounds.tolist(), data.mean.tolist()) == ([[[0, 10]]], [[5]])
    assert_allclose(data.histograms, np.array([[1, 1, 1, 0, 0, 0, 0, 0, 1, 2]]) / 6)


def test_named_columns_are_never_paired_and_nothing_else_is_a_feature(saved):
    path = saved("g,t,tmin,tmax,n\na,2,1,3,7\na,3,2,6,7")
    assert aggregate(path, "g").data.features == ("t", "tmin-tmax", "n")
    reading = aggregate(path, "g", columns=["tmin", "tmax"])
    assert (reading.data.bounds.tolist(), reading.ignored_columns) == (
        [[[1, 2], [3, 6]]],
        ["t", "n"],
    )


def _season(time):
    names = np.array(["DJF", "MAM", "JJA", "SON"])[time.month % 12 // 3]
    return (time.year + (time.month == 12)).astype(str), names


PERIODS = {
    ("year", "season"): _season,
    ("year", "week"): lambda t: (t.strftime("%G"), t.strftime("W%V")),
    ("year", "day"): lambda t: (t.strftime("%Y"), t.strftime("%m-%d")),
    ("season", "month"): lambda t: (
        _season(t)[0] + "-" + _season(t)[1],
        "M" + (t.month % 3 + 1).astype(str),
    ),
    ("quarter", "day"): lambda t: (
        t.to_period("Q").strftime("%Y-Q%q"),
        [f"D{d + 1:02}" for d in (t - t.to_period("Q").start_time).days],
    ),
    ("month", "day"): lambda t: (t.strftime("%Y-%m"), t.strftime("D%d")),
    ("week", "day"): lambda t: (t.strftime("%G-W%V"), t.strftime("%a")),
    ("day", "hour"): lambda t: (t.strftime("%Y-%m-%d"), t.strftime("H%H")),
}


@pytest.mark.parametrize("periods", PERIODS, ids="-".join)
@pytest.mark.parametrize("typed", [False, True], ids=["csv", "parquet"])
def test_each_period_groups_as_the_calendar_does(periods, typed):
    frame = weather("31h").query("station == 'A'")
    ids, features = map(list, PERIODS[periods](pd.DatetimeIndex(frame["time"])))
    given = Source("a", frame.to_parquet(index=False)) if typed else files(a=frame)
    data = aggregate(given, objects_per=periods[0], features_per=periods[1], missing="keep").data
    named = frame.assign(id=ids, feature=[f"t_{name}" for name in features])
    assert cells_of(data) == expected_cells(named, "id", "feature")
    assert list(data.keys) == [periods[0]]


@pytest.mark.parametrize(
    "spelling",
    [
        "2020013114",
        "202001311430",
        "20200131T143000Z",
        "2020013114:30",
        "43861.6",
        "31/01/2020 2:30 PM",
        "Jan 31, 2020 2:30:05 p.m.",
        "2020-01-31T14:30:00.5+09:00",
        "31.1.20 14:00",
    ],
)
def test_an_hour_in_any_spelling(saved, spelling):
    path = saved(as_text([["time", "t"], [spelling, 1]]))
    assert aggregate(path, objects_per="hour").data.ids == ("2020-01-31T14",)


@pytest.mark.parametrize("spelling", ["202001", "2020M01", "01/2020", "43861", "2020-01-31 24:00"])
@pytest.mark.parametrize("save", [as_text, as_workbook, as_parquet])
def test_a_month_in_any_spelling(saved, spelling, save):
    path = saved(save([["time", "t"], [int(spelling) if spelling.isdigit() else spelling, 1]]))
    assert aggregate(path, objects_per="month").data.ids == ("2020-01",)


@pytest.mark.parametrize(
    "text", ["2020", "March", "today", "2020-13-01", "2020-02-30", "202013", "5"]
)
def test_what_gives_no_month_is_refused(saved, text):
    with pytest.raises(sw.InputError, match=f"row 3, column 'd': '{text}' is not a date"):
        aggregate(saved(f"d,t\n2020-01-01,1\n{text},2"), date_column="d")


def test_dates_in_both_orders_are_refused(saved):
    with pytest.raises(sw.InputError, match="is not a date"):
        aggregate(saved("d,t\n13/01/2020,1\n01/13/2020,2"), date_column="d")


@pytest.mark.parametrize(
    "ordered",
    [["-1", "2", "10"], ["Jan", "FEB", "December"], ["Mon", "Tue", "Sun"], ["h2", "h10", "i1"]],
)
def test_features_by_a_column_are_in_natural_order(saved, ordered):
    rows = [["g", "by", "v"], *(["a", name, ordered.index(name)] for name in ordered[::-1])]
    data = aggregate(saved(as_text(rows)), "g", features_by="by").data
    assert (data.features, data.lower.tolist()) == (tuple(f"v_{n}" for n in ordered), [[0, 1, 2]])


FILTERED = "g,day,n,flag,v\nOslo,31/12/2019,007,,1\nOslo,15/01/2020,7,X,2\nRome,01/03/2021,10.0,0,3"


@pytest.mark.parametrize(
    ("where", "values"),
    [
        ("g=Oslo", [1, 2]),
        ("G = 'oslo'", [1, 2]),
        ("g!=Oslo", [3]),
        ("g>P", [3]),
        ("n=10", [3]),
        ("n=007", [1]),
        ("n<10", [1, 2]),
        ("v>=2", [2, 3]),
        ("flag=", [1]),
        ("flag!=", [2, 3]),
        ("flag!=X", [1, 3]),
        ("day>=2020-01-15", [2, 3]),
        ("day<=2020", [1, 2]),
        (["day>2019", "g==Oslo"], [2]),
        ("file=upload", [1, 2, 3]),
    ],
)
def test_a_filter_keeps_the_rows_that_meet_it(saved, where, values):
    data = aggregate(saved(FILTERED), "v", columns="v", where=where).data
    assert data.lower[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("g", "compares nothing"),
        ("town=Oslo", "no column 'town'"),
        ("g=Lima", "leaves no record. That column has 'Oslo', 'Rome'"),
        ("v>1 or True", "must compare with a number"),
        ("__import__('os').getpid()>0", "no column"),
        ("day>soon", "must compare with a date"),
    ],
)
def test_a_faulty_filter_is_refused(saved, where, words):
    with pytest.raises(sw.InputError, match=f"where: .*{words}"):
        aggregate(saved(FILTERED), "g", columns="v", where=where)


def test_a_filter_takes_out_rows_before_they_can_be_at_fault(saved):
    path = saved("g,q,t\na,0,1\na,9,-9999\n,9,broken\na,0,2")
    assert aggregate(path, "g", columns="t", where="q=0").data.bounds.tolist() == [[[1, 2]]]


def test_a_cell_with_too_few_records_is_missing(saved):
    path = saved("g,lo,hi\na,1,5\na,2,6\nb,1,5\nb,,9")
    with pytest.raises(sw.InputError, match=r"neighbors.*min_records.*group 'b'"):
        aggregate(path, "g", min_records=2)
    reading = aggregate(path, "g", min_records=2, missing="drop")
    assert (reading.data.ids, reading.dropped) == (("a",), ["b"])


def test_a_year_with_no_value_is_named_and_one_with_a_gap_is_filled(saved):
    text = "d,t\n2019-01,NA\n2020-01,1\n2020-02,2\n"
    assert aggregate(saved(text), date_column="d").dropped == ["2019"]
    reading = aggregate(saved(text + "2021-01,5"), date_column="d", missing="neighbors")
    assert (reading.filled, reading.changes) == ([("2021", ["t_Feb"])], (1, 1, 0))
    assert reading.data.lower.tolist() == [[1, 2], [5, 2]]


@pytest.mark.parametrize(
    ("header", "names", "column"),
    [
        ("g,day,element,value", ["TMIN", "PRCP"], "element"),
        ("g,day,Parameter Code,Arithmetic Mean", ["44201", "88101"], "Parameter Code"),
        ("g,day,was,x", ["TMAX", "SNOW"], "was"),
        ("g,day,what,DataValue", ["depth", "flow"], "what"),
        ("g,day,type,value", ["a", "b"], "type"),
    ],
)
@pytest.mark.parametrize("by_variable", [False, True])
def test_long_form_is_never_pooled(saved, header, names, column, by_variable):
    rows = [(day, name) for day in range(20200101, 20200601) for name in names]
    rows.sort(key=lambda row: row[by_variable])
    path = saved(header + "".join(f"\na,{day},{name},5" for day, name in rows))
    with pytest.raises(sw.InputError, match=f"column '{column}' tells .*value_column"):
        aggregate(path, "g")
    for settled in ({"where": f"{column}={names[0]}"}, {"ignore_columns": column}):
        assert aggregate(path, "g", **settled).data.ids == ("a",)


@pytest.mark.parametrize(
    "text",
    [
        "g,day,weather,t\na,1,rain,1\na,2,snow,2",
        "g,day,flag,value\na,1,A,1\na,1,B,2",
        "g,day,observer,value\na,1,x,1\na,2,y,2",
        "g,name,value\na,Oslo,1\nb,Rome,2",
        "g,element,mass,density\na,Fe,1,2\nb,Cu,3,4",
        "g,note,price,quantity,value\na,x,1,2,2\na,x,3,4,12",
        "g,day,tmin,tmax,mean_t,rain_type\na,1,1,5,3,rain\na,2,0,4,2,snow",
        "g,date,t_mean,t_var\na,2020-01-01,1.5,0.2\na,2020-01-02,2.5,0.3",
        "g,risk,amount\na,low,1\na,high,2",
    ],
)
def test_other_columns_of_words_are_no_variables(saved, text):
    assert len(aggregate(saved(text), "g").ignored_columns) == 1


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("g,lat,parameter,amount,lon\na,1,co,3,4\na,1,no,300,4", "value_column to 'amount'"),
        ("g,element,value\na,TMIN,1\nb,SNWD,300", "value_column to 'value'"),
        ("g,AirPollutant,Level\na,NO2,1\na,CO,900", "'AirPollutant'"),
        (
            "g,day,type,value\nb,1,rain,1\n"
            + "a,1,snow,300\n"
            + "".join(f"a,{day},rain,1\n" for day in range(28)),
            "'type'",
        ),
        ("g,day,what,min,max\na,1,co,1,5\na,1,no,990,1020", "features_by to 'what'"),
    ],
)
def test_the_advice_for_long_form_fits_its_columns(saved, text, advice):
    with pytest.raises(sw.InputError, match=advice):
        aggregate(saved(text), "g")


def test_a_variables_code_may_stand_beside_its_name(saved):
    path = saved("g,Parameter Code,Parameter Name,v\na,1,Ozone,1\na,2,CO,5")
    reading = aggregate(path, "g", variable_column="Parameter Name", value_column="v")
    assert reading.data.features == ("Ozone", "CO")


@pytest.mark.parametrize(
    "text",
    [
        '"date" "time" "g" "x"\n"1" "2020-01-01" "10:00" "a" 5\n"2" "2020-01-02" "10:00" "a" 6',
        "#,g,x\n1,a,5,\n2,a,6,",
        "%,g,x,note\n1,a,5\n2,a,6",
    ],
)
def test_odd_first_columns_leave_the_header_as_it_is(saved, text):
    assert aggregate(saved(text), "g", columns="x").data.bounds.tolist() == [[[5, 6]]]


def test_files_that_are_pooled_are_named():
    reading = aggregate([Source("oslo.csv", b"t\n1"), Source("rome.csv", b"t\n9")])
    assert "'oslo', 'rome' were pooled" in reading.warnings[0]


@pytest.mark.parametrize("rows", [1, 2000])
@pytest.mark.parametrize(("name", "note"), [("", ""), (" note", " ok"), ("", " Provisional")])
def test_between_spaces_a_blank_cell_shifts_no_other(saved, rows, name, note):
    text = f"g  tmin  tmax  rain{name}\n" + f"a   1.0   5.0  55.0{note}\n" * rows
    text += f"a         6.0  55.0{note}\n"
    with pytest.raises(sw.InputError, match=f"row {rows + 2}: has fewer cells"):
        aggregate(saved(text), "g")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("d,t\n2020.01,1\n2020.1,2", {"date_column": "d"}),
        ("d,t\n01.2020,1\n10.2020,2", {"date_column": "d"}),
        ("d,t\n20200101:0010,1\n20201001:0010,2", {"date_column": "d"}),
        ("y,DOY,t\n2020,31,1\n2020,275,2", {"date_parts": ["y", "DOY"]}),
        ("d\tt\n20d\t14n\n2020-01-01\t1\n2020-10-01\t2", {"date_column": "d"}),
        (
            "% a note\n% on this small table\n2020 1 1\n2020 10 2\n",
            {"date_parts": ["column 1", "column 2"], "header_row": 0},
        ),
    ],
)
def test_more_ways_to_date_a_record(saved, content, options):
    data = aggregate(saved(content), **options).data
    assert (data.ids, [name[-3:] for name in data.features]) == (("2020",), ["Jan", "Oct"])


@pytest.mark.parametrize("mark", "/.")
@pytest.mark.parametrize("step", ["D", "ME"])
def test_a_short_year_that_may_be_first_is_not_guessed(saved, mark, step):
    days = pd.date_range("2019-01-01", "2020-12-31", freq=step)
    first, last = (
        "d,t\n" + "".join(days.strftime(mark.join(form) + ",1\n"))
        for form in (("%y", "%m", "%d"), ("%d", "%m", "%y"))
    )
    with pytest.raises(sw.InputError, match="date_order"):
        aggregate(saved(first), date_column="d")
    assert aggregate(saved(last), date_column="d").data.ids == ("2019", "2020")


def test_typed_keys_keep_their_digits(saved):
    times = pd.DataFrame({"k": [time(1, 2, 3), time(1, 2, 3, 500_000)], "t": [1, 9]})
    assert aggregate(saved(times.to_parquet()), "k").data.ids == ("01:02:03", "01:02:03.500")
    assert aggregate(saved(as_workbook([["k", "t"], [52.125, 1]])), "k").data.ids == ("52.125",)


def test_keeping_gaps_leaves_out_what_could_not_be_assigned(saved):
    path = saved("g,m,t\na,1,1\nb,1,NA\nc,2,3")
    reading = aggregate(path, "g", features_by="m", missing="keep")
    assert (reading.data.ids, reading.dropped, reading.data.has_gaps) == (("a", "c"), ["b"], True)


def test_other_variables_need_not_be_numbers_and_are_reported(saved):
    path = saved("g,e,v,n\na,TMIN,1,7\na,SKY,clear,7\na,TMAX,4,7")
    long = {"variable_column": "e", "value_column": "v", "lower_columns": "tmin"}
    reading = aggregate(path, "g", **long, upper_columns="tmax")
    assert (reading.data.bounds.tolist(), reading.ignored_columns) == ([[[1, 4]]], ["n", "SKY"])
    with pytest.raises(sw.InputError, match=r"no variable 'TX'. Use one of: 'TMIN', 'SKY', 'TMAX'"):
        aggregate(path, "g", **long, upper_columns="TX")


def test_with_no_group_by_all_records_are_one_group(saved):
    reading = aggregate(saved("station,t\nOslo,1\nRome,5"))
    assert (reading.data.ids, reading.data.bounds.tolist()) == (("all",), [[[1, 5]]])
    assert "set group_by to 'station'" in reading.warnings[0]


def test_whole_numbers_are_the_same_keys_with_a_point():
    def read(text):
        return aggregate(Source("t.csv", text.encode()), "year", features_by="month")

    clean = read("year,month,t\n1974,1,5\n1974,2,6\n")
    floats = read("year,month,t\n1974.0,1.0,5\n1974,2.0,6\n")
    assert (floats.data.ids, floats.data.features) == (clean.data.ids, clean.data.features)
    assert "were joined" in floats.warnings[0]
    assert read("year,month,t\n1.0,1,5\n1.1,1,6\n1,1,7\n").data.ids == ("1.0", "1.1", "1")


@pytest.mark.parametrize("other", ["Le  Havre", "Le\xa0Havre", "\uff2ce Havre"])
def test_keys_that_look_alike_need_a_choice(other):
    file = Source("t.csv", f"g,t\nLe Havre,1\n{other},3\n".encode())
    with pytest.raises(sw.InputError, match="width or spacing"):
        aggregate(file, "g")
    assert aggregate(file, "g", key_case="ignore").data.ids == ("Le Havre",)


def test_keys_that_differ_in_case_need_a_choice(saved):
    path = saved("g,t\nOslo,1\nOSLO,3\nLima,9")
    with pytest.raises(sw.InputError, match=r"key_case: .*'Oslo', 'OSLO'"):
        aggregate(path, "g")
    assert aggregate(path, "g", key_case="keep").data.ids == ("Oslo", "OSLO", "Lima")
    assert aggregate(path, "g", key_case="ignore").data.bounds[0].tolist() == [[1, 3]]
    for option in ({"features_by": "g"}, {"where": "g=Oslo"}):
        with pytest.raises(sw.InputError, match="key_case"):
            aggregate(path, **option)


def test_spellings_of_an_accent_are_one_key_and_leading_zeros_count(saved):
    names = ["Montréal", unicodedata.normalize("NFD", "Montréal"), "007", "7"]
    data = aggregate(saved(as_text([["g", "t"], *([name, 1] for name in names)])), "g").data
    assert data.ids == ("Montréal", "007", "7")


def test_different_keys_never_give_one_id(saved):
    parts = ["a", "a_", "_a", "_", "a_a", "\\", "a\\", "\\_", "a\\_a"]
    rows = [[first, second, 1] for first in parts for second in parts]
    data = aggregate(saved(as_text([["g", "h", "t"], *rows, ["x_y", "z", 1]])), ["g", "h"]).data
    assert len(set(data.ids)) == len(data) == len(rows) + 1
    assert (data.ids[-1], data.keys["g"][-1]) == ("x_y_z", "x_y")


@pytest.mark.parametrize(
    ("keys", "ids"),
    [
        ([b"Oslo", b"\xff\x00", b"0xff00"], ["Oslo", "0xff00", "0x307866663030"]),
        (
            pd.arrays.ArrowExtensionArray(pa.array([key.bytes for key in UUIDS], pa.uuid())),
            list(map(str, UUIDS)),
        ),
        (pd.period_range("2020-01", periods=2, freq="M"), ["2020-01", "2020-02"]),
        ([timedelta(hours=1), timedelta(days=1)], ["0 days 01:00:00", "1 days 00:00:00"]),
        ([["a", "b"], ["a"]], ["['a', 'b']", "['a']"]),
        ([2**62 + 1, 2**62, -(2**62)], [str(n) for n in (2**62 + 1, 2**62, -(2**62))]),
        (pd.Categorical(["y", "x"]), ["y", "x"]),
        ([True, False], ["true", "false"]),
    ],
    ids=["binary", "uuid", "period", "duration", "list", "large", "category", "boolean"],
)
def test_parquet_keys_of_any_type_stay_apart(saved, keys, ids):
    path = saved(pd.DataFrame({"k": keys, "x_min": 1, "x_max": 2}).to_parquet())
    assert list(aggregate(path, "k").data.ids) == ids
    assert list(read_intervals(path, id_column="k").data.ids) == ids


@pytest.mark.parametrize("index", [pd.RangeIndex(101, 103), pd.RangeIndex(2, name="site")])
def test_a_pandas_index_of_consecutive_ids_is_kept(saved, index):
    path = saved(pd.DataFrame({"x_min": [1, 2], "x_max": [3, 4]}, index).to_parquet())
    assert read_intervals(path).data.ids == tuple(map(str, index))
    assert aggregate(path, index.name or "column 3").data.bounds.tolist() == [[[1, 3]], [[2, 4]]]


MARKED = """Somewhere
Location: 543500E 260600N, Lat 52.245 Lon 0.102, 26 metres amsl
 yyyy  mm  tmax   tmin   sun
           degC   degC hours
 2020   1   7.7*  (5.2)  ---
 2020   2     M    5.2-  ---   Provisional
 2020   2   9.0     ---  3.1#  Provisional
Site closed
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\r\n"])
def test_marks_remarks_and_placeholders_are_read_and_counted(saved, line_end):
    path = saved(MARKED.replace("\n", line_end))
    reading = aggregate(path, "yyyy", features_by="mm", lower_columns="tmin", upper_columns="tmax")
    assert reading.data.bounds.tolist() == [[[-5.2, 7.7], [-5.2, 9]]]
    for words in ("missing: 2 cells", "marks: 1 cell", "negative: 2 cells", "2 remarks", "1 row"):
        assert words in " ".join(reading.warnings)


def test_words_of_ones_own_may_mean_missing(saved):
    path = saved("g,t\n" + "a,offline\n" * 3 + "a,1\na,2")
    assert aggregate(path, "g", na_values="Offline").data.bounds.tolist() == [[[1, 2]]]


def test_a_long_title_of_prose_is_passed_over(saved):
    title = "# Station 260: one of the longest records, at 52.1 N\n" * 70
    path = saved(f"{title}# STN,YYYYMMDD,   TN,   TX\n\n  260,19010101,  -68,  -24\n")
    data = aggregate(path, "STN", lower_columns="TN", upper_columns="TX").data
    assert (data.ids, data.bounds.tolist()) == (("260",), [[[-68, -24]]])


def test_the_options_are_those_of_the_signature_and_the_help():
    assert "lower_columns: Columns of minima" in aggregate.__doc__
    with pytest.raises(TypeError, match="layout"):
        aggregate(Source("a", b""), layout="pairs")
