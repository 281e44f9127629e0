"""The commands that need no server."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

import spanwise as sw
from examples.papers.data import OILS
from spanwise import tables
from spanwise.methods import CLUSTERING_METHODS, METHODS
from spanwise.options import options_of
from spanwise_service.cli import app
from tests.live import ROOT, environment, spanwise

STATIONS = [ROOT / "examples/stations.csv", "--group-by", "station", "--date-column", "date"]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def table_of(*arguments):
    done = run(*arguments)
    assert done.exit_code == 0, done.stderr
    return pl.read_csv(done.stdout.encode())


@pytest.fixture(scope="module")
def data():
    return tables.read_intervals(OILS).data


def test_it_prints_labels_says_how_the_file_was_read_and_draws(tmp_path):
    metric = ["--metric", "p_distance", "--alpha", "0.1", "--pdf", "normal"]
    options = ["--k", "4", *metric, "--class-column", "use", "--plot", tmp_path / "tree.svg"]
    command = spanwise("cluster", OILS, *options)
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    assert pl.read_csv(done.stdout.encode())["label"].to_list() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert "8 objects with 4 features" in done.stderr
    assert "accuracy 1.000" in done.stderr
    assert "Linseed" in (tmp_path / "tree.svg").read_text()


def test_it_aggregates_and_writes_a_file(tmp_path):
    (tmp_path / "raw").write_text("g,v\na,1\na,2\nb,1\nc,90\n")
    options = ["--group-by", "g", "--method", "kmeans", "--output", tmp_path / "out.parquet"]
    assert run("cluster", tmp_path / "raw", "--k", 2, *options).stdout == ""
    table = pl.read_parquet(tmp_path / "out.parquet").to_dict(as_series=False)
    assert table == {"id": list("abc"), "label": [0, 0, 1], "g": list("abc")}


def test_only_long_work_shows_a_progress_bar(monkeypatch):
    monkeypatch.setattr("spanwise_service.cli.file_work._PATIENCE_SECONDS", 1000)
    assert "Hierarchical clustering" not in run("cluster", OILS, "--k", 2).stderr
    monkeypatch.setattr("spanwise_service.cli.file_work._PATIENCE_SECONDS", -1)
    assert "Hierarchical clustering" in run("cluster", OILS, "--k", 2).stderr


@pytest.mark.parametrize("name", METHODS)
def test_every_option_has_a_flag(name):
    commands = typer.main.get_command(app).commands
    flags = {
        each.name
        for each in commands["cluster" if name in (*CLUSTERING_METHODS, "auto") else name].params
    }
    wanted = {each.name for each in METHODS[name].options_type.offered()}
    if "metric" in wanted:
        wanted |= {each.name for each in options_of(sw.Metric)} - {"name"}
    assert wanted <= flags


def test_lists_and_shapes_reach_the_library(data, tmp_path):
    flags = ["--metric", "p_distance", "--weights", "1,0.5", "--weights", "0, 2"]
    flags += ["--feature-pdfs", "normal,beta:2:8,uniform,histogram:1:3"]
    assert run("distance", OILS, *flags, "--output", tmp_path / "all.npy").exit_code == 0
    shapes = ["normal", sw.Shape("beta", [2, 8]), "uniform", sw.Shape("histogram", [1, 3])]
    metric = sw.Metric("p_distance", weights=[1, 0.5, 0, 2], feature_pdfs=shapes)
    assert np.array_equal(np.load(tmp_path / "all.npy"), sw.cdist(data, data, metric))
    nearest = table_of("distance", OILS, "--other", OILS, "--nearest", 1)
    assert nearest["id"].to_list() == nearest["other_id"].to_list() == list(data.ids)


def test_with_no_options_it_finds_the_groups_and_says_how(data, tmp_path):
    done = run("cluster", OILS, "--save-model", tmp_path / "model.json")
    labels = pl.read_csv(done.stdout.encode())["label"].to_list()
    assert labels == sw.auto_cluster(data).labels.tolist()
    assert sw.auto_cluster(data).method in done.stderr
    assert "Stability: " in done.stderr
    assert table_of("assign", OILS, "--model", tmp_path / "model.json")["label"].to_list() == labels
    for flags in (["--method", "auto", "--k", 3], ["--ks", 3, "--seed", 0]):
        expected = sw.auto_cluster(data, 3).labels.tolist()
        assert table_of("cluster", OILS, *flags)["label"].to_list() == expected


def test_it_explains_and_writes_a_report_and_a_table_of_clusters(tmp_path):
    flags = [*STATIONS, "--missing", "neighbors"]
    done = run("cluster", *flags, "--explain", "--report", tmp_path / "all.html")
    assert "Cluster 2: Much cooler than most all year" in done.stderr
    columns = ["id", "label", "distance", "silhouette", "outlier", "station", "year"]
    assert pl.read_csv(done.stdout.encode()).columns == columns
    page = (tmp_path / "all.html").read_text()
    assert "stations.csv" in page
    assert "3 values: &#39;Coast 2_2023&#39;" in page
    clusters = table_of("cluster", *flags, "--explain", "--table", "clusters")
    assert clusters["size"].to_list() == [9, 9, 9]
    assert clusters["description"][2] in page


def test_a_saved_model_starts_the_next_run(tmp_path):
    model, flags = tmp_path / "model.json", ["--metric", "l2", "--method", "kmeans"]
    first = table_of("cluster", OILS, "--k", 3, *flags, "--method-trim", 0.1, "--save-model", model)
    done = run("cluster", OILS, "--init-model", model, "--method-trim", 0.1)
    assert pl.read_csv(done.stdout.encode()).equals(first)
    assert "Trimmed 1 object.\nDrift: 0, 0, 0." in done.stderr


def test_a_tree_needs_no_cut_as_newick(tmp_path):
    assert run("cluster", OILS, "--output", tmp_path / "tree.newick").exit_code == 0
    assert (tmp_path / "tree.newick").read_text().count("(") == 7


def test_fuzzy_memberships_are_columns(data):
    flags = ["--method", "kmeans", "--metric", "l2", "--fuzziness", 2, "--init", "0,7"]
    table = table_of("cluster", OILS, "--k", 2, "--max-iter", 3, *flags)
    expected = sw.kmeans(data, 2, "l2", fuzziness=2, init=[0, 7], max_iter=3).memberships
    assert np.array_equal(table["membership_0", "membership_1"].to_numpy(), expected)


def test_tuning_says_what_it_tried_and_writes_the_whole_reply(data, tmp_path):
    flags = ["--metric", "p_distance", "--ks", "2,4", "--alphas", "0.1,0.5", "--linkage", "average"]
    done = run(
        "tune", OILS, *flags, "--output", tmp_path / "all.json", "--plot", tmp_path / "a.svg"
    )
    best = sw.tune(data, "p_distance", ks=[2, 4], alphas=[0.1, 0.5], linkage="average").best
    assert f"Chose k = {best.k}, α = {best.alpha:g}." in done.stderr
    assert done.stderr.count(": silhouette 0.") == 2
    assert "Chosen by the default rule" in (tmp_path / "a.svg").read_text()
    assert len(json.loads((tmp_path / "all.json").read_text())["table"]) == 4
    assigned = table_of("assign", OILS, "--model", tmp_path / "all.json")
    assert assigned["label"].to_list() == best.labels.tolist()


@pytest.mark.parametrize("command", [["cluster", "--k", 3], ["tune", "--method", "kmeans"]])
def test_a_saved_model_labels_records_that_have_gaps(command, tmp_path):
    model = tmp_path / "model.json"
    fitted = table_of(*command, *STATIONS, "--missing", "neighbors", "--save-model", model)
    assert sw.Model.from_dict(json.loads(model.read_text())).prototypes.n_features == 12
    done = run("assign", *STATIONS, "--model", model)
    assert "Measured on the features that are there" in done.stderr
    assigned = pl.read_csv(done.stdout.encode())
    assert assigned.columns == ["id", "label", "distance", "outlier", "station", "year"]
    assert assigned.drop("distance", "outlier").equals(fitted)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["cluster", "--linkage", "ward"], "--k: is missing"),
        (["cluster", "--method", "auto", "--metric", "l2"], "--metric: is not for auto"),
        (["cluster", "--k", 2, "--seed", 1], "--seed: is not for hierarchical"),
        (["cluster", "--ks", "2,3", "--method", "kmeans"], "--ks: is for method auto"),
        (["cluster", "--method", "kmeans", "--height", 1], "--height: is for method hierarchical"),
        (["cluster", "--k", 9], "--k: is more than the number of objects"),
        (["cluster", "--k", 2, "--alpha", 0.5], "--alpha: mu_sigma has no alpha"),
        (["cluster", "--k", 2, "--weights", "1;2"], "--weights: cannot read '1;2'"),
        (["cluster", "--k", 2, "--weights", "1,-1,1,1"], "--weights[1]: must be a number"),
        (["cluster", "--k", 2, "--plot", "tree.gif"], ".svg, .png"),
        (["cluster", "--k", 2, "--output", OILS], "not the input"),
        (["cluster", "--k", 2, "--output", "a.json", "--save-model", "a.json"], "another output"),
        (["cluster", "--k", 2, "--method", "kmeans", "--output", "a.newick"], ".csv, .parquet"),
        (["cluster", "--k", 2, "--plot", "a.svg", "--x", "GRA"], "--y: is missing"),
        (["tune", "--plot", "a.svg", "--x", "GRA", "--y", "z"], "--y: is not a feature"),
        (["tune", "--seed", 1], "--seed: is for method kmeans"),
        (["tune", "--ks", "2.5"], "--ks: cannot read '2.5'. Give whole numbers"),
        (["assign"], "--model: is missing"),
        (["assign", "--model", OILS], "--model: is not JSON"),
        (["assign", "--model", OILS.with_suffix(".json")], "--model: is not a model"),
        (["distance", "--nearest", 1, "--output", "a.npy"], "--output: this result has no npy"),
    ],
)
def test_a_mistake_gets_one_plain_line_and_leaves_no_file(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run(*arguments, OILS)
    assert done.exit_code == 1
    (line,) = str(done.exception).splitlines()
    assert words in line
    assert list(tmp_path.iterdir()) == []


def test_the_example_draws_the_readmes_dendrogram(tmp_path):
    example = OILS.with_name("file_to_picture.py")
    said = subprocess.check_output([sys.executable, example, tmp_path / "oils.png"], text=True)
    assert "accuracy=1.0" in said
    assert (tmp_path / "oils.png").read_bytes().startswith(b"\x89PNG")
