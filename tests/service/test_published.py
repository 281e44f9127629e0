"""Real publishers' files, and small faulty ones, through the library, HTTP and the command line."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import spanwise as sw
from spanwise import tables
from spanwise_service.cli import app
from tests.jobs.calls import result, submit
from tests.live import run_spanwise
from tests.samples import reference_path


def paths_of(pattern):
    folder, _, names = pattern.partition("/")
    return sorted(reference_path("README.md").with_name(folder).glob(names))


def pairs_of(options):
    listed = {name: [value] if isinstance(value, str) else value for name, value in options.items()}
    return [(name, value) for name, values in listed.items() for value in values]


def flags_of(options):
    return [
        part for name, value in pairs_of(options) for part in (f"--{name.replace('_', '-')}", value)
    ]


def upload(client, pattern, options, route="/datasets/aggregate"):
    files = [("file", (path.name, path.read_bytes())) for path in paths_of(pattern)]
    return client.post(route, files=files, data=options)


class RefusedError(Exception):
    pass


@pytest.fixture(params=["library", "http", "command"])
def aggregate(request, client):
    """Each interface's data set, or its words of refusal."""

    def by_library(pattern, options):
        try:
            return tables.aggregate(paths_of(pattern), **options).data
        except sw.InputError as error:
            raise RefusedError(str(error)) from None

    def by_http(pattern, options):
        response = upload(client, pattern, options)
        if response.status_code == 422:
            raise RefusedError(response.json()["detail"])
        fields = client.get(f"{response.headers['location']}/data").json()
        return sw.Intervals.from_pairs(**fields | {"missing": "error"})

    def by_command(pattern, options):
        done = CliRunner().invoke(
            app, ["aggregate", *map(str, paths_of(pattern)), *flags_of(options)]
        )
        if done.exit_code:
            raise RefusedError(done.output)
        return tables.read_intervals(tables.Source("printed", done.stdout_bytes)).data

    return {"library": by_library, "http": by_http, "command": by_command}[request.param]


def pair(lower, upper, **more):
    return {"lower_columns": lower, "upper_columns": upper, **more}


YEARS = {"objects_per": "year", "features_per": "month", "missing": "neighbors"}
AUSTRALIA = {"group_by": "Location", "date_column": "Date", **YEARS}
DWD = pair("MX_TN", "MX_TX", date_column="MESS_DATUM_BEGINN", **YEARS)
STATION = {"group_by": "station"}


@pytest.mark.parametrize(
    ("pattern", "options", "shape", "first_cells"),
    [
        ("stations/australia*", AUSTRALIA, (875, 12), {"Darwin_2015": [22.2, 33]}),
        ("stations/australia*", AUSTRALIA | {"missing": "drop"}, (558, 12), {}),
        (
            "stations/USW*",
            pair(
                "TMIN",
                "TMAX",
                group_by="file",
                variable_column="attr",
                value_column="value",
                **YEARS,
            ),
            (6, 12),
            {
                "USW00014922_2014": [-305, 44],
                "USW00023234_2014": [50, 228],
                "USW00094728_2014": [-155, 144],
            },
        ),
        (
            "stations/*data.txt",
            pair("tmin", "tmax", group_by=["file", "yyyy"], features_by="mm", missing="neighbors"),
            (303, 12),
            {
                "oxforddata_1963": [-5.8, -0.2],
                "heathrowdata_1963": [-4.6, 0.8],
                "cambridgedata_1963": [-5.7, -0.1],
            },
        ),
        (
            "stations/T[NX]_*",
            pair("TN", "TX", group_by="STAID", date_column="DATE"),
            (6, 12),
            {"4970_1961": [-84, 92]},
        ),
        (
            "stations/*.zip",
            DWD | {"members": "produkt*", "na_values": "-999"},
            (71, 12),
            {"2000": [-10, 10.5]},
        ),
        (
            "stations/sitka*",
            pair("TMIN", "TMAX", date_column="DATE", **YEARS),
            (2, 12),
            {"2018": [23, 63]},
        ),
        (
            "stations/*.nc",
            pair("tasmin", "tasmax", group_by="location", date_column="time"),
            (20, 12),
            {"Halifax_1990": [262.0713, 281.2665]},
        ),
        ("stations/cpu*11.*", {"group_by": "machine", "features_by": "hour"}, (1233, 24), {}),
        ("stations/cpu*12.*", {"group_by": "machine", "features_by": "hour"}, (1054, 24), {}),
        ("faults/missing_code.csv", STATION | {"na_values": "-9999"}, (2, 1), {"A": [3.1, 5.2]}),
        (
            "faults/long_form.csv",
            STATION | {"variable_column": "element", "value_column": "value"},
            (2, 2),
            {"A": [-12, 55]},
        ),
        ("faults/daily_bounds.csv", STATION, (2, 1), {"A": [-5, 8], "B": [10, 25]}),
        ("faults/key_case.csv", STATION | {"key_case": "ignore"}, (2, 1), {"Oslo": [1, 3]}),
        (
            "faults/uuid*",
            {"group_by": "sensor"},
            (3, 1),
            {"00000010-0000-0000-0000-000000000007": [1, 2]},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_records_give_the_published_figures(aggregate, pattern, options, shape, first_cells):
    data = aggregate(pattern, options)
    assert data.lower.shape == shape
    for name, cell in first_cells.items():
        assert_allclose(data.bounds[data.ids.index(name), 0], cell, atol=5e-5)


@pytest.mark.parametrize(
    ("pattern", "options", "words"),
    [
        (
            "stations/australia*",
            AUSTRALIA | {"missing": "error"},
            "323 of 881.*neighbors.*min_records",
        ),
        ("stations/USW*", {"group_by": "file"}, "column 'attr'.*value_column"),
        ("stations/*.zip", DWD | {"members": "produkt*"}, "'MX_TN': has -999 in 1,080 cells"),
        ("stations/*.zip", DWD, "members: .*produkt_klima"),
        ("faults/missing_code.csv", STATION, "'t': has -9999 in 1 cell"),
        ("faults/long_form.csv", STATION, "column 'element'"),
        ("faults/key_case.csv", STATION, "'Oslo', 'oslo'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_records_that_would_be_misread_are_refused(aggregate, pattern, options, words):
    with pytest.raises(RefusedError, match=words):
        aggregate(pattern, options)


@pytest.mark.parametrize(
    ("pattern", "first_object", "count"),
    [
        ("faults/flag_columns.csv", [[1, 5]], 3),
        ("faults/bounds_above_features.csv", [[24.4, 26.5], [120, 130]], 2),
        ("faults/rsda_renamed.csv", [[1, 2], [3, 4], [5, 6]], 2),
    ],
)
def test_tables_of_intervals_lose_nothing(client, pattern, first_object, count):
    stored = upload(client, pattern, {}, "/datasets").headers["location"]
    bounds = client.get(f"{stored}/data").json()["intervals"]
    assert (bounds[0], len(bounds)) == (first_object, count)
    assert tables.read_intervals(paths_of(pattern)).data.bounds.tolist() == bounds
    done = CliRunner().invoke(app, ["cluster", str(*paths_of(pattern)), "--k", "2"])
    assert f"{count} objects with {len(first_object)} features" in done.stderr


def test_an_error_cell_is_no_missing_value(client):
    pattern, words = "faults/error_cell.xlsx", "row 3 ('b'), column 't_min': '#DIV/0!' is not"
    assert words in upload(client, pattern, {"missing": "median"}, "/datasets").json()["detail"]
    arguments = ["cluster", str(*paths_of(pattern)), "--k", "2", "--missing", "median"]
    assert words in CliRunner().invoke(app, arguments).output


def test_prototypes_of_skewed_records_lie_within_their_hulls(client):
    stored = upload(client, "faults/skewed_rain.csv", STATION).json()["id"]
    clusters = client.post("/cluster/kmeans", json={"dataset_id": stored, "k": 2}).json()[
        "clusters"
    ]
    assert [each["prototype"] for each in clusters] == [[[0, 10.5]], [[80, 90]]]
    assert [each["hull"] for each in clusters] == [[[0, 11]], [[80, 90]]]


def test_every_whole_australian_cell_equals_pandas():
    (path,) = paths_of("stations/australia*")
    frame = pd.read_csv(path, parse_dates=["Date"])
    ids = frame["Location"] + frame["Date"].dt.strftime("_%Y")
    months = frame.groupby([ids, frame["Date"].dt.month])
    data = tables.aggregate(path, **AUSTRALIA | {"missing": "drop"}).data
    assert_allclose(data.lower, months["MinTemp"].min().unstack().loc[list(data.ids)])
    assert_allclose(data.upper, months["MaxTemp"].max().unstack().loc[list(data.ids)])


def assert_are_climate_regions(table):
    usual = table.groupby("Location")["label"].agg(lambda labels: labels.mode()[0])
    assert usual["Darwin"] == usual["Cairns"] != usual["MountGinini"]
    assert not (table.query("Location == 'Darwin'")["label"] == usual["MountGinini"]).any()
    assert np.mean(table["label"] == usual[table["Location"]].to_numpy()) > 0.85
    assert (table["id"] == table["Location"] + "_" + table["year"].astype(str)).all()


def test_australia_gives_regions_and_a_picture_in_one_command(tmp_path):
    arguments = [*paths_of("stations/australia*"), *flags_of(AUSTRALIA), "--k", "6"]
    done = run_spanwise("cluster", *arguments, "--plot", tmp_path / "regions.png")
    assert done.returncode == 0, done.stderr
    assert_are_climate_regions(pd.read_csv(io.StringIO(done.stdout)))
    assert (tmp_path / "regions.png").read_bytes().startswith(b"\x89PNG")


def test_australia_gives_regions_and_a_picture_in_two_calls(client):
    summary = upload(client, "stations/australia*", AUSTRALIA).json()
    assert (summary["keys"], summary["dropped"][0]) == (["Location", "year"], "Melbourne_2016")
    assert (len(summary["filled"]), summary["filled"][1]["features"]) == (317, ["Temp_Apr"])
    request = {"dataset_id": summary["id"], "k": 6, "plot": "profiles"}
    reply = client.post("/cluster/hierarchical", json=request).json()
    assert "Temp_Jan</text>" in reply["svg"]
    job = submit(client, request, "/cluster/hierarchical")
    assert result(client, job).json() == reply
    table = pd.read_csv(io.BytesIO(client.get(f"{job}/download").content))
    assert table["label"].tolist() == reply["labels"]
    assert_are_climate_regions(table)


def test_a_model_labels_years_that_are_still_in_progress(client):
    whole = upload(client, "stations/australia*", AUSTRALIA | {"missing": "drop"}).json()["id"]
    trained = client.post("/cluster/kmeans", json={"dataset_id": whole, "k": 5}).json()
    so_far = {"missing": "keep", "where": ["Date>=2015", "Date<=2015-07"]}
    partial = upload(client, "stations/australia*", AUSTRALIA | so_far).json()
    reply = client.post(
        "/cluster/assign", json={"dataset_id": partial["id"], "model": trained["model"]}
    ).json()
    known = dict(zip(trained["ids"], trained["labels"], strict=True))
    same = [
        known[name] == label
        for name, label in zip(reply["ids"], reply["labels"], strict=True)
        if name in known
    ]
    assert (len(same) > 40, np.mean(same) > 0.8) == (True, True)
    assert "'Temp_Aug'" in reply["warnings"][0]
    request = {"dataset_id": partial["id"], "model": trained["model"]}
    job = submit(client, request, "/cluster/assign")
    assert result(client, job).json() == reply
    assert "Temp_Dec</text>" in client.get(f"{job}/plot?kind=profiles").text
