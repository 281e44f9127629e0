import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from examples.papers.data import OILS
from spanwise.file_options import MOST_FILES
from tests.jobs.calls import ended, result, submit
from tests.live import Server
from tests.samples import as_json
from tests.service.test_errors import problem_of
from tests.tables import saving
from tests.tables.test_files import grid, zipped

RECORDS = "site,year,v\na,1,1\na,1,5\na,2,9\nb,1,2\n"


def upload(client, content, route="", **fields):
    return client.post(f"/datasets{route}", files={"file": ("données.csv", content)}, data=fields)


def test_an_upload_says_how_it_was_read_and_stands_in_for_data(client, oils):
    response = upload(client, OILS.read_bytes(), class_column="USE", layout="")
    summary = response.json()
    assert response.status_code == 201
    assert client.get(response.headers["location"]).json() == summary
    assert (summary["name"], summary["n_objects"]) == ("données.csv", 8)
    assert (summary["id_column"], summary["class_column"]) == ("name", "use")
    assert summary["feature_columns"][0] == ["GRA_min", "GRA_max"]
    data = client.get(f"/datasets/{summary['id']}/data").json()
    assert as_json(oils).items() <= data.items()
    for path, by_id, inline in (
        ("/distance", {"other_dataset_id": summary["id"]}, {"other": data}),
        ("/cluster/hierarchical", {"k": 3}, {"k": 3}),
        ("/cluster/kmeans", {"k": 3}, {"k": 3}),
    ):
        stored = client.post(path, json={"dataset_id": summary["id"]} | by_id)
        assert stored.status_code == 200
        assert stored.content == client.post(path, json={"data": data} | inline).content


def test_aggregated_data_are_valid_input(client):
    summary = upload(client, RECORDS, "/aggregate", group_by=["site", "year"], trim="0.1").json()
    data = client.get(f"/datasets/{summary['id']}/data").json()
    assert (data["ids"], data["mean"]) == (["a_1", "a_2", "b_1"], [[3], [9], [2]])
    assert data["histograms"] == [[0.5, *[0] * 8, 0.5]]
    assert client.post("/distance", json={"data": data}).status_code == 200


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize("missing", ["median", "keep"])
def test_a_download_uploads_to_the_same_data(client, format, missing):
    options = {"group_by": "site", "features_by": "year", "class_column": "site"}
    stored = upload(client, RECORDS, "/aggregate", **options, missing=missing).headers["location"]
    table = client.get(f"{stored}/download", params={"format": format})
    assert table.headers["content-disposition"].endswith(f'.{format}"')
    again = upload(client, table.content, missing=missing).headers["location"]
    data = client.get(f"{stored}/data").json()
    assert client.get(f"{again}/data").json() == data
    assert (data["keys"], data["intervals"][1][1] is None) == (
        {"site": ["a", "b"]},
        missing == "keep",
    )


def test_keys_stay_text_and_never_take_a_columns_place(client):
    keys = {"label": ["x", "=1+1"], "=cmd,": ["007", "7"]}
    job = submit(client, {"data": {"intervals": [[[0, 1]], [[5, 6]]], "keys": keys}, "k": 2})
    ended(client, job)
    assert client.get(f"{job}/download").text.splitlines() == [
        """id,label,"label (key)","'=cmd,\"""",
        "0,0,x,007",
        "1,1,'=1+1,7",
    ]


def test_json_cells_may_be_null(client):
    data = {"intervals": [[[0, 1], [0, 1]], [[9, 9], [7, 8]], [[0, 2], None], [None, None]]}
    refusal = problem_of(client.post("/cluster/kmeans", json={"data": data, "k": 2}))
    assert "missing to neighbors" in refusal["detail"]
    request = {"data": data | {"missing": "neighbors"}, "k": 2}
    reply = client.post("/cluster/kmeans", json=request).json()
    assert (reply["ids"], reply["labels"], len(reply["warnings"])) == (list("012"), [0, 1, 0], 2)
    assert result(client, submit(client, request)).json() == reply
    new = {"data": {"intervals": [[None, [7, 9]], [[0, 1], None]]}, "model": reply["model"]}
    assigned = client.post("/cluster/assign", json=new).json()
    assert assigned["labels"] == [1, 0]
    assert result(client, submit(client, new, "/cluster/assign")).json() == assigned


def test_too_many_files_are_refused(client):
    response = client.post("/datasets", files=[("file", b"x")] * (MOST_FILES + 1))
    assert problem_of(response, 413)["code"] == "file_too_large"


def test_data_sets_survive_a_restart_and_are_listed_in_pages(tmp_path):
    with Server(data_dir=tmp_path) as server:
        made = [upload(server.client, f"x_min,x_max\n0,{n}").json() for n in range(3)]
    with Server(data_dir=tmp_path, max_upload_bytes=50_000, max_unpacked_bytes=100_000) as server:
        client = server.client
        page = client.get("/datasets?limit=2").json()
        rest = client.get("/datasets", params={"cursor": page["next_cursor"]}).json()
        assert page["datasets"] + rest["datasets"] == made[::-1]
        assert client.get(f"/datasets/{made[2]['id']}/data").json()["intervals"] == [[[0, 2]]]

        assert problem_of(upload(client, bytes(50_001)), 413)["code"] == "body_too_large"
        packed = saving.as_parquet([["x_min", "x_max"]] + [[1, 2]] * 10_000)
        assert problem_of(upload(client, packed), 413)["code"] == "file_too_large"
        assert len(list((tmp_path / "files" / "datasets").iterdir())) == 3


@pytest.mark.parametrize(
    ("request_", "field"),
    [
        ({"json": {}}, "body"),
        ({"files": {"table": b"x"}}, "body"),
        ({"files": [("file", b"x"), ("table", b"y")]}, "body"),
        (
            {
                "content": b"--x\r\nbroken",
                "headers": {"content-type": "multipart/form-data; boundary=x"},
            },
            "body",
        ),
        ({"content": b"", "headers": {"content-type": "multipart/form-data"}}, "body"),
        ({"files": {"file": b"x"}, "data": {"sheet": "x" * 5000}}, "body"),
        ({"files": {"file": b"x"}, "data": {"colour": "red"}}, "colour"),
        ({"files": {"file": b"x"}, "data": {"missing": "mean"}}, "missing"),
        ({"files": {"file": b"x"}, "data": {"sheet": ["1", "2"]}}, "sheet"),
        ({"files": {"file": b""}}, "file"),
        ({"files": {"file": b"x_min,x_max\n2,1"}}, "inverted"),
    ],
)
def test_bad_uploads_are_problems(client, request_, field):
    assert problem_of(client.post("/datasets", **request_))["errors"][0]["field"] == field


def test_data_and_dataset_id_exclude_each_other(client, oils):
    both = {"data": as_json(oils), "dataset_id": "x"}
    assert problem_of(client.post("/distance", json=both))["errors"][0]["field"] == "dataset_id"
    assert "dataset_id" in problem_of(client.post("/distance", json={}))["detail"]
    problem_of(client.post("/distance", json={"dataset_id": "\0"}), 404)


_WHOLE_FILES = [
    saving.as_text(saving.plain_rows()).encode(),
    saving.as_text(saving.bracketed_rows(), ";").encode(),
    saving.as_text(saving.rsda_rows(), ";").encode(),
    saving.as_workbook(saving.plain_rows()),
    saving.as_parquet(saving.plain_rows()),
    saving.json_text().encode(),
    saving.sodas_text().encode(),
    gzip.compress(saving.as_text(saving.plain_rows()).encode(), mtime=0),
    zipped({"a.csv": saving.as_text(saving.plain_rows())}),
    bytes(grid().isel(time=[0, 1]).rename(site="name").to_netcdf(engine="scipy")),
]


@settings(max_examples=500)
@given(
    st.sampled_from(range(len(_WHOLE_FILES))),
    st.floats(0, 1),
    st.integers(0, 40),
    st.binary(max_size=3) | st.text(',;"\n\t [].-e019$I', max_size=6).map(str.encode),
    st.booleans(),
)
def test_no_damage_to_a_file_gives_a_500(server, which, place, length, patch, raw):
    whole = _WHOLE_FILES[which]
    start = int(place * len(whole))
    fields = {"route": "/aggregate", "group_by": "name"} if raw else {"missing": "median"}
    response = upload(server.client, whole[:start] + patch + whole[start + length :], **fields)
    if response.status_code != 201:
        assert problem_of(response, 413 if response.status_code == 413 else 422)["errors"]
