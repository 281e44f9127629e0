"""Records that are read in batches give what reading them at once gives."""

import gzip
import io
import tarfile
import zipfile
from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import spanwise as sw
from spanwise import tables
from spanwise.file_options import RecordOptions
from spanwise.methods import Parts
from spanwise.tables import aggregation, batches, in_batches, repeats, shares, short_decimals

BY_YEAR = {"group_by": "station", "date_column": "date", "missing": "keep"}
LONG = BY_YEAR | {"variable_column": "element", "value_column": "value"}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for module in (batches, in_batches):
        monkeypatch.setattr(module, "BATCH_BYTES", 20_000)
    monkeypatch.setattr(in_batches, "_START_BYTES", 15_000)


def records(count=3000, seed=0):
    """In no order, so that each cell has values in many batches."""
    random = np.random.default_rng(seed)
    stations, low = random.integers(7, size=count), random.normal(10, 5, count).round(1)
    return pl.DataFrame(
        {
            "station": [f"S{at}" for at in stations],
            "date": np.datetime64("2019-11-01") + random.integers(600, size=count),
            "tmin": np.where(random.random(count) < 0.02, np.nan, low),
            "tmax": low + random.gamma(3, size=count).round(1),
            "rain": random.gamma(1, size=count).round(2),
            "coast": np.where(stations < 3, "yes", "no"),
        }
    ).fill_nan(None)


def as_csv(frame, **options):
    return frame.write_csv(**options).encode()


def in_three(frame):
    return {f"{at}.csv": as_csv(part) for at, part in enumerate(frame.iter_slices(1000))}


def long_form(frame):
    return frame.unpivot(
        ["tmin", "tmax", "rain"], index=["station", "date"], variable_name="element"
    )


def in_batches_of(files, wanted=4, memory=10**9, **options):
    large = [
        tables.LargeFile(name, len(each), lambda each=each: io.BytesIO(each))
        for name, each in files.items()
    ]
    return tables.aggregate_in_parts(large, RecordOptions(**options), memory, Parts(wanted))


def at_once(files, **options):
    return tables.aggregate([tables.Source(*each) for each in files.items()], **options)


def assert_same(found, expected):
    ours, theirs = found.data.to_arrays(), expected.data.to_arrays()
    assert ours.keys() == theirs.keys()
    for name in ("intervals", "mean", "std"):
        assert_array_equal(ours.pop(name), theirs.pop(name))
    assert ours == theirs
    assert found.summary() | {"warnings": None} == expected.summary() | {"warnings": None}
    assert sorted(found.warnings) == sorted(expected.warnings)


@pytest.mark.parametrize(
    "options",
    [
        BY_YEAR,
        BY_YEAR | {"class_column": "coast", "missing": "neighbors"},
        BY_YEAR | {"objects_per": "season", "features_per": "month", "bounds": "means"},
        BY_YEAR | {"objects_per": "year", "features_per": "week", "features_by": "coast"},
        BY_YEAR | {"trim": 0.1, "min_records": 18},
        BY_YEAR | {"min_records": 20, "where": ["file!=1", "rain<2"]},
        BY_YEAR | {"lower_columns": "tmax", "upper_columns": "tmin", "inverted": "swap"},
        {"group_by": ["file", "station"], "columns": "rain"},
        {"group_by": "coast", "features_by": "station", "missing": "median"},
    ],
    ids=str,
)
def test_any_options_give_the_same_bits(options):
    files = in_three(records())
    assert_same(in_batches_of(files, **options), at_once(files, **options))


@pytest.mark.parametrize("options", [{}, {"lower_columns": "TMIN", "upper_columns": "tmax"}])
def test_variables_may_lie_in_different_files(options):
    parts = long_form(records()).partition_by("element")
    files = {f"{at}.csv": as_csv(part) for at, part in enumerate(parts)}
    assert_same(in_batches_of(files, **LONG, **options), at_once(files, **LONG, **options))


def test_columns_may_lie_in_different_files():
    files = {f"{name}.csv": as_csv(records()["station", "date", name]) for name in ("tmin", "tmax")}
    assert_same(in_batches_of(files, **BY_YEAR), at_once(files, **BY_YEAR))


def packed_forms():
    frame = records()
    whole, parts = as_csv(frame), in_three(frame)
    with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in reversed(parts.items()):
            archive.writestr(name, content)
    with tarfile.open(fileobj=(tarred := io.BytesIO()), mode="w:gz") as archive:
        for name, content in parts.items():
            member, packed = tarfile.TarInfo(f"{name}.gz"), gzip.compress(content)
            member.size = len(packed)
            archive.addfile(member, io.BytesIO(packed))
    frame.write_parquet(parquet := io.BytesIO())
    notes = frame.with_columns(note=pl.lit('two\nlines, "quoted"'))
    return {
        "gzip": gzip.compress(whole),
        "zip": zipped.getvalue(),
        "tar": tarred.getvalue(),
        "parquet": parquet.getvalue(),
        "title": b"Daily records\r\n\r\n"
        + as_csv(frame, separator=";", line_terminator="\r\n", decimal_comma=True),
        "line breaks": as_csv(notes),
        "utf-16": whole.decode().encode("utf-16"),
    }


@pytest.mark.parametrize(("name", "content"), packed_forms().items(), ids=packed_forms())
def test_one_large_file_is_cut_into_stretches(name, content):
    files = {name: content}
    assert_same(in_batches_of(files, **BY_YEAR), at_once(files, **BY_YEAR))


def test_a_file_with_no_header_loses_no_row_at_a_cut():
    files = {"a.csv": as_csv(records().drop_nulls(), include_header=False)}
    options = {"group_by": "column 1", "columns": "column 5"}
    assert_same(in_batches_of(files, **options), at_once(files, **options))


def test_keys_are_matched_across_batches():
    first, second = records().iter_slices(1500)
    files = {
        "a": as_csv(first),
        "b": as_csv(second.with_columns(pl.col("station").str.to_lowercase())),
    }
    with pytest.raises(sw.InputError, match="key_case: is needed"):
        in_batches_of(files, **BY_YEAR)
    options = BY_YEAR | {"key_case": "ignore"}
    assert_same(in_batches_of(files, **options), at_once(files, **options))


def test_values_that_do_not_fit_in_memory_are_fetched_for_each_pass(monkeypatch):
    monkeypatch.setattr(shares, "_VALUES_AT_ONCE", 100)
    files, options = in_three(records()), {"group_by": "coast"}
    assert_same(in_batches_of(files, **options), at_once(files, **options))
    with pytest.raises(sw.InputError, match="trim: needs all values"):
        in_batches_of(files, memory=50_000, trim=0.1, **options)


def faulty_files():
    frame = records().with_row_index()
    late = pl.col("index") == 2500
    for name, value in (("tmax", "warm"), ("date", "soon"), ("coast", "maybe"), ("station", "")):
        column = pl.when(late).then(pl.lit(value)).otherwise(pl.col(name).cast(pl.String))
        yield {"a.csv": as_csv(frame.with_columns(column.alias(name)).drop("index"))}, {}
    whole = in_three(records())
    yield whole, {"where": "station=Oslo"}
    yield whole, {"members": "*.csv"}
    yield whole, {"lower_columns": "tmax", "upper_columns": "tmin"}
    yield whole | {"cut.gz": gzip.compress(as_csv(records()))[:-900]}, {}
    yield {"a.csv": as_csv(long_form(records()))}, LONG | {"columns": "snow", "class_column": None}


@pytest.mark.parametrize(("files", "options"), list(faulty_files()))
def test_a_fault_is_named_at_the_same_place(files, options):
    fields = []
    for read in (in_batches_of, at_once):
        with pytest.raises(sw.InputError) as refusal:
            read(files, **BY_YEAR | {"class_column": "coast"} | options)
        fields.append((refusal.value.code, refusal.value.faults[0].field))
    assert fields[0] == fields[1]


def test_the_library_reads_large_files_in_batches_and_tells_its_progress(monkeypatch):
    files, done = in_three(records()), []
    expected = at_once(files, **BY_YEAR)
    monkeypatch.setattr(aggregation, "MOST_AT_ONCE", 1000)
    assert_same(at_once(files, progress=done.append, **BY_YEAR), expected)
    assert len(set(done)) > 5
    assert done[-1] == 1


def test_more_cells_than_fit_in_memory_are_refused():
    with pytest.raises(sw.InputError, match="over the limit"):
        in_batches_of(in_three(records()), memory=10**6, group_by="rain", features_by="date")


@pytest.mark.parametrize(
    ("title", "names"), [("attr", ["TMIN", "TMAX"]), ("type", ["a", "b"]), ("what", ["sun", "ice"])]
)
def test_a_file_for_each_variable_is_not_pooled(title, names):
    frame = records(550).select("station", "date", value="rain")
    files = {
        f"{name}.csv": as_csv(each.with_columns(pl.lit(name).alias(title)))
        for name, each in zip(names, (frame, frame.reverse()), strict=True)
    }
    for read in (in_batches_of, at_once):
        with pytest.raises(sw.InputError, match="variable_column: is needed"):
            read(files, **BY_YEAR)


DAYS = np.datetime64("2000-01-01") + np.arange(700)


def readings(variable, stations="abc", days=DAYS, title="type"):
    columns = {"date": days, title: variable, "value": 1.5}
    return pl.concat(pl.DataFrame({"station": each, **columns}) for each in stations)


def as_files(frames):
    return {f"{at}.csv": as_csv(frame) for at, frame in enumerate(frames)}


def respelled(frame, spelling):
    return frame.with_columns(pl.col("date").cast(pl.Datetime).dt.strftime(spelling))


@pytest.mark.parametrize(
    ("frames", "options"),
    [
        ([readings("rain"), readings("snow", "ABC")], BY_YEAR | {"key_case": "ignore"}),
        ([readings("rain", "12"), readings("snow", ["1.0", "2.0"])], BY_YEAR),
        ([readings("rain"), readings("snow", "c", DAYS[600:601])], BY_YEAR),
        ([readings("rain", days=DAYS[:401]), readings("snow", days=DAYS[400:])], BY_YEAR),
        ([readings("rain", "abcde", title="what"), readings("snow", "e", title="what")], BY_YEAR),
        ([readings("rain"), respelled(readings("snow"), "%Y%m%d")], BY_YEAR),
        ([readings("rain"), respelled(readings("snow"), "%F %T")], BY_YEAR),
        ([readings("rain"), respelled(readings("snow"), "%Y/%m/%d")], BY_YEAR),
        (
            [readings("rain", "a"), readings("snow", "a")]
            + [readings("manual", "z", DAYS[:200]), readings("auto", "z", DAYS[200:])] * 4,
            BY_YEAR,
        ),
        (
            [readings(each, title="what") for each in ("rain", "snow")]
            + [readings("24h snow", "d", DAYS[:1], "what")],
            BY_YEAR,
        ),
        *(
            (
                [
                    readings("rain").with_columns(time=pl.lit("07:00")),
                    readings("snow").with_columns(time=pl.lit(spelling)),
                ],
                BY_YEAR,
            )
            for spelling in (None, "0700", "7", "07:00:00")
        ),
        ([readings("rain").with_columns(time=pl.lit("07:00")), readings("snow")], BY_YEAR),
        ([readings("rain", title="x"), readings("TMIN", "d", DAYS[:1], "x")], BY_YEAR),
        (
            [readings("rain").drop("date"), readings("snow", "c").drop("date")],
            {"group_by": "station"},
        ),
    ],
)
def test_variables_are_not_pooled_however_little_shows_it(frames, options):
    for read in (at_once, in_batches_of, partial(in_batches_of, wanted=30)):
        with pytest.raises(sw.InputError, match="variable_column: is needed"):
            read(as_files(frames), **options)


def test_variables_are_noticed_in_an_object_too_large_to_look_at_whole(monkeypatch):
    monkeypatch.setattr(repeats, "_MOST_OF_AN_OBJECT", 100)
    for read in (at_once, in_batches_of):
        with pytest.raises(sw.InputError, match="variable_column: is needed"):
            read(as_files([readings("rain", "a"), readings("snow", "a")]), group_by="station")


@pytest.mark.parametrize(
    "frames",
    [
        [
            readings("routine").with_columns(time=pl.lit("09:00")),
            readings("storm", days=DAYS[::50]).with_columns(time=pl.lit("15:30")),
        ],
        [
            readings("Rain", "a", DAYS[:20], "estimated"),
            readings("MaxTemp", "a", DAYS[20:21], "estimated"),
            readings(None, "bc", title="estimated"),
        ],
    ],
)
def test_words_that_tell_no_repeated_time_apart_are_no_variables(frames):
    assert_same(in_batches_of(as_files(frames), **BY_YEAR), at_once(as_files(frames), **BY_YEAR))


def test_a_record_with_a_word_for_its_value_is_no_row_of_units():
    header = b"flag,station,date,value\n"
    rows = b"".join(b",c,2020-01-0%d,1\n" % day for day in range(2, 9))
    files = {"a.csv": header + rows, "b.csv": header + b",c,2020-01-01,trace\n" + rows}
    with pytest.raises(sw.InputError, match="'trace' is not a number"):
        at_once(files, columns=["value"], **BY_YEAR)


def test_a_unit_of_time_may_hold_a_date():
    text = b"time,station,temp\nhours since 1900-01-01,,degC\n2020-01-01,a,1.5\n2020-01-02,a,2\n"
    assert at_once({"a.csv": text}, group_by="station").data.bounds.tolist() == [[[1.5, 2]]]


def test_a_unit_that_follows_features_by_is_no_variable():
    frames = [
        readings(name, title="element").with_columns(unit=pl.lit(unit))
        for name, unit in (("rain", "mm"), ("snow", "cm"))
    ]
    files, options = as_files(frames), BY_YEAR | {"features_by": "element"}
    assert_same(in_batches_of(files, **options), at_once(files, **options))


def test_a_column_that_begins_empty_keeps_its_role_in_later_batches():
    first, second = (readings("Ann", each, title="observer") for each in "ab")
    files = as_files([first.with_columns(attr=None), second.with_columns(attr=0.5)])
    options = BY_YEAR | {"columns": ["value"]}
    assert_same(in_batches_of(files, **options), at_once(files, **options))


@pytest.mark.parametrize("separator", [b",", b"\t"])
def test_a_row_of_units_may_be_in_a_later_file_only(separator):
    clean = as_files([readings("rain", each, DAYS[:300]) for each in "ab"])
    files = clean | {"1.csv": clean["1.csv"].replace(b"\n", b"\n,,,mm\n", 1)}
    files = {name: text.replace(b",", separator) for name, text in files.items()}
    for read in (at_once, in_batches_of):
        assert_array_equal(read(files, **BY_YEAR).data.bounds, read(clean, **BY_YEAR).data.bounds)


def test_a_word_that_changes_over_time_is_no_variable():
    frame = records(1100).select("station", "date", value="rain").sort("date").unique("date")
    halves = frame.head(len(frame) // 2), frame.tail(len(frame) // 2)
    files = {
        f"{name}.csv": as_csv(half.with_columns(type=pl.lit(name * 9)))
        for name, half in zip(("manual", "automatic"), halves, strict=True)
    }
    assert_same(in_batches_of(files, **BY_YEAR), at_once(files, **BY_YEAR))
    files = {
        f"{name}.csv": as_csv(half.with_columns(observer=pl.lit(name * 15)))
        for name, half in (("Ann", halves[0]), ("Bob", pl.concat([halves[0][-1], halves[1]])))
    }
    assert_same(in_batches_of(files, **BY_YEAR), at_once(files, **BY_YEAR))


def test_the_names_of_files_are_judged_among_all_batches():
    content = as_csv(records(400))
    twins = {"north/a.csv": content, "south/a.csv": content}
    with pytest.raises(sw.InputError, match="cannot tell the files apart"):
        in_batches_of(twins, group_by="file")
    for options in ({"group_by": "file"}, {"ignore_columns": "station"}):
        files = twins | {"b.csv": content}
        assert_same(in_batches_of(files, **options), at_once(files, **options))


def test_a_start_that_ends_within_quotes_is_read():
    wide = records(300).select("station", *(pl.col("rain").alias(f"v{at}") for at in range(40)))
    for rows_left_out in range(4):
        files = {"a.csv": as_csv(wide[rows_left_out:], quote_style="always")}
        assert_same(in_batches_of(files, group_by="station"), at_once(files, group_by="station"))


def test_a_row_of_units_is_mentioned_once():
    header, body = as_csv(records()).split(b"\n", 1)
    files = {"a.csv": header + b"\n,,degC,degC,mm,\n" + body}
    assert_same(in_batches_of(files, **BY_YEAR), at_once(files, **BY_YEAR))


def test_an_error_of_progress_is_not_blamed_on_the_file(monkeypatch):
    def stop(share):
        if share > 0.1:
            raise RuntimeError("enough")

    monkeypatch.setattr(aggregation, "MOST_AT_ONCE", 1000)
    with pytest.raises(RuntimeError, match="enough"):
        at_once({"a.csv": as_csv(records(30_000))}, progress=stop, **BY_YEAR)


@pytest.mark.parametrize(
    ("numbers", "is_short"),
    [
        (np.arange(-32766, 32768) / 10, True),
        ([0.0, -0.0, np.nan, 1.125, -0.001], True),
        ([1.0] * 2000 + [0.25], True),
        ([], True),
        ([1.0] * 2000 + [0.1 + 0.2], False),
        ([-32768.0], False),
        ([-32767.0], False),
        ([32768.0], False),
        ([1e308, 5e-324], False),
    ],
)
def test_values_are_put_away_in_two_bytes_only_where_no_bit_is_lost(numbers, is_short):
    numbers = np.array(numbers)
    codes, decimals = short_decimals.shortened(numbers)
    assert short_decimals.restored(codes, decimals).tobytes() == numbers.tobytes()
    assert codes.itemsize == (2 if is_short else 8)
