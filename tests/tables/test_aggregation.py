import csv
import statistics
from collections import defaultdict
from datetime import date, datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spanwise as sw
from spanwise.tables import aggregate
from tests.samples import reference_path
from tests.tables.saving import BYTE_HABITS, ROW_HABITS, as_parquet, as_text, as_workbook

DAYS = [date(1999, 1, 1) + timedelta(day) for day in range(731)]


def assert_summarises(data, groups, trim=0):
    """`groups` maps each id to a list of values for each feature."""
    assert list(data.ids) == list(groups)
    for feature, cells in enumerate(zip(*groups.values(), strict=True)):
        kept = [
            sorted(cell)[int(trim * len(cell)) : len(cell) - int(trim * len(cell))]
            for cell in cells
        ]
        assert_array_equal(data.bounds[:, feature], [[cell[0], cell[-1]] for cell in kept])
        assert_allclose(data.mean[:, feature], list(map(statistics.fmean, kept)), atol=1e-12)
        deviations = [statistics.stdev(cell) if cell[1:] else 0 for cell in kept]
        assert_allclose(data.std[:, feature], deviations, atol=1e-12)
        wide = (cell for cell in kept if cell[0] < cell[-1])
        bins = [min(9, int(10 * (v - c[0]) / (c[-1] - c[0]))) for c in wide for v in c]
        assert_allclose(data.histograms[feature], np.bincount(bins, minlength=10) / len(bins))


@pytest.mark.parametrize("trim", [0, 0.125, 0.49])
def test_flights_match_an_independent_group_by(trim):
    path, groups = reference_path("flights_records.csv"), defaultdict(list)
    for unit, *values in list(csv.reader(path.read_text().splitlines()))[1:]:
        groups[unit].append(list(map(float, values)))
    data = aggregate(path, "unit", trim=trim).data
    assert data.lower.shape == (180, 4)
    assert_summarises(data, {k: list(zip(*v, strict=True)) for k, v in groups.items()}, trim)


@pytest.mark.parametrize("trim", [0, 0.4])
@pytest.mark.parametrize("value", [0.1, 1.7e9 + 0.1, 1e-310, 1e100])
def test_what_comes_out_is_always_valid_input(saved, trim, value):
    rows = [["g", "v"], *[["same", value]] * 3, ["one", value], ["two", value], ["two", 0]]
    data = aggregate(saved(as_text(rows)), "g", trim=trim).data
    assert data.bounds[:2].tolist() == [[[value, value]]] * 2
    assert (data.mean[:2].tolist(), data.std[:2].tolist()) == ([[value]] * 2, [[0]] * 2)
    assert data.std[2, 0] > 0
    assert np.isfinite(sw.pdist(data)).all()


def daily(spell=date.isoformat):
    readings = (
        [name, spell(day), n % 17 - at]
        for at, name in enumerate("AB")
        for n, day in enumerate(DAYS)
    )
    return [["station", "day", "t"], *readings]


def by_month(path, **options):
    periods = {"date_column": "day", "objects_per": "year", "features_per": "month"}
    return aggregate(path, "station", **periods | options).data


@pytest.mark.parametrize(
    "content",
    [
        *(
            as_text(daily(lambda day, form=form: day.strftime(form)))
            for form in (
                "%Y-%m-%d",
                "%Y/%-m/%-d",
                "%Y%m%d",
                "%d/%m/%Y",
                "%-m/%-d/%y",
                "%d.%m.%Y",
                "%d-%b-%y",
                "%A, %B %-d, %Y",
                "%-d %B %Y 11:30 PM",
                "%Y-%m-%dT23:30:00-08:00",
                "%Y-%m",
                "%b-%y",
            )
        ),
        as_parquet(daily(lambda day: day)),
        as_parquet(daily(lambda day: datetime(day.year, day.month, day.day, 23))),
        as_workbook(daily(lambda day: day)),
    ],
    ids=lambda content: str(content[14:40]),
)
def test_daily_readings_become_station_years_by_month(saved, content):
    groups = defaultdict(lambda: [[] for _ in range(12)])
    for station, day, value in daily(lambda day: day)[1:]:
        groups[f"{station}_{day.year}"][day.month - 1].append(value)
    data = by_month(saved(content))
    assert data.features[::11] == ("t_Jan", "t_Dec")
    assert_summarises(data, groups)


@pytest.mark.parametrize(
    ("objects_per", "features_per", "ids", "features"),
    [
        ("year", "quarter", ["A_1999", "A_2000"], ["t_Q1", "t_Q2", "t_Q3", "t_Q4"]),
        ("quarter", "month", ["A_1999-Q1", "A_1999-Q2"], ["t_M1", "t_M2", "t_M3"]),
        ("month", None, ["A_1999-01", "A_1999-02"], ["t"]),
        (None, "year", ["A", "B"], ["t_1999", "t_2000"]),
    ],
)
def test_periods_name_the_objects_and_features(saved, objects_per, features_per, ids, features):
    data = by_month(saved(as_text(daily())), objects_per=objects_per, features_per=features_per)
    assert (list(data.ids[:2]), list(data.features)) == (ids, features)


def test_dates_that_could_be_read_either_way_need_an_order(saved):
    path = saved("station,day,t\nA,01/02/2024,1\nA,01/03/2024,2")
    with pytest.raises(sw.InputError, match=r"row 2, column 'day': '01/02/2024' can .* date_order"):
        by_month(path)
    assert by_month(path, date_order="dmy").features == ("t_Feb", "t_Mar")
    assert by_month(path, date_order="mdy").features == ("t_Jan",)
    assert by_month(path, features_per=None).ids == ("A_2024",)
    path = saved("station,day,t\nA,24-01-15,1\nA,24-02-16,2")
    with pytest.raises(sw.InputError, match="date_order"):
        by_month(path)
    assert by_month(path, date_order="ymd").ids == ("A_2024",)


def test_a_short_year_is_in_the_past(saved):
    assert by_month(saved("station,day,t\nA,15/01/65,1\nA,15/01/05,2")).ids == ("A_1965", "A_2005")


def test_a_doubled_space_late_in_a_large_file_shifts_nothing(saved):
    path = saved("g a b note\n" + "g 1.5 2.5 ok\n" * 90_000 + "g  100 200\n")
    assert aggregate(path, "g").data.upper.tolist() == [[100, 200]]


def test_a_period_with_no_record_is_refused_dropped_or_filled(saved):
    path = saved(as_text([row for row in daily() if row[0] == "A" or row[1][:7] != "2000-05"]))
    with pytest.raises(sw.InputError, match=r"1 missing value.*group 'B_2000', feature 't_May'"):
        by_month(path)
    assert by_month(path, missing="drop").ids == ("A_1999", "A_2000", "B_1999")
    filled = by_month(path, missing="median")
    assert filled.mean[3, 4] == np.median(filled.mean[:3, 4])


RECORDS = [
    ["Région", "year", "v", "kind"],
    ["é", 1, 1.5, "x"],
    ["b", 1, 7, "y"],
    ["é", 1, -2.5, "x"],
]


@pytest.mark.parametrize("habit", ROW_HABITS.values(), ids=ROW_HABITS)
@pytest.mark.parametrize("encode", [BYTE_HABITS["crlf"], BYTE_HABITS["utf-16"]])
def test_records_as_people_save_them(saved, habit, encode):
    path = saved(encode(as_text(habit(RECORDS), ";")))
    data = aggregate(path, ["région", "Year"], class_column="kind").data
    assert_summarises(data, {"é_1": [[1.5, -2.5]], "b_1": [[7]]})
    assert data.classes == ("x", "y")


def test_gaps_and_unused_columns_are_reported(saved):
    path = saved("g,v,w,note\na,1,NA,hello\n a ,3,2,there\n,9,9,lost")
    with pytest.raises(sw.InputError, match="row 4, column 'g': is empty"):
        aggregate(path, "g")
    reading = aggregate(path, "g", missing="drop")
    assert reading.data.bounds.tolist() == [[[1, 3], [2, 2]]]
    assert reading.ignored_columns == ["note"]
    assert [warning.split()[1] for warning in reading.warnings] == ["record", "1"]
    assert aggregate(path, "g", columns=["w"], missing="drop").ignored_columns == ["v", "note"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lower_columns": "v"}, "upper_columns: has 0 names"),
        ({"lower_columns": "v", "upper_columns": "year", "where": "v>0"}, "mostly above"),
        ({"value_column": "v"}, "variable_column: is missing"),
        ({"min_records": 0}, "at least 1"),
        ({"date_parts": ["year", "kind"], "features_per": "day"}, "too few columns"),
        ({"members": "*.csv"}, "for zip and tar"),
        ({"group_by": "nope"}, "no column 'nope'"),
        ({"trim": 0.5}, "under 0.5"),
        ({"columns": ["kind"]}, "row 2, column 'kind': 'x' is not a number"),
        ({"class_column": "v"}, "group 'é' has both"),
        ({"objects_per": "year"}, "date_column: is missing"),
        ({"date_column": "kind", "objects_per": "year"}, "'x' is not a date"),
        ({"date_column": "kind", "objects_per": "month", "features_per": "year"}, "shorter"),
    ],
)
def test_refusals_name_the_cause(saved, options, words):
    with pytest.raises(sw.InputError, match=words):
        aggregate(saved(as_text(RECORDS)), **{"group_by": "Région"} | options)
