import subprocess
import sys

import polars as pl
import pytest

from examples.papers.data import OILS
from tests.live import environment, spanwise
from tests.samples import random_data


def run(*arguments):
    command = spanwise("cluster", *map(str, arguments))
    return subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=200)


def test_it_prints_labels_says_how_the_file_was_read_and_draws(tmp_path):
    metric = ["--metric", "p_distance", "--alpha", 0.1, "--pdf", "normal"]
    done = run(OILS, "--k", 4, *metric, "--class-column", "use", "--plot", tmp_path / "tree.svg")
    assert pl.read_csv(done.stdout.encode())["label"].to_list() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert "8 objects with 4 features" in done.stderr
    assert "accuracy 1.000" in done.stderr
    assert "Linseed" in (tmp_path / "tree.svg").read_text()


def test_it_aggregates_and_writes_a_file(tmp_path):
    (tmp_path / "raw").write_text("g,v\na,1\na,2\nb,1\nc,90\n")
    options = ["--group-by", "g", "--method", "kmeans", "--output", tmp_path / "out.parquet"]
    assert run(tmp_path / "raw", "--k", 2, *options).stdout == ""
    table = pl.read_parquet(tmp_path / "out.parquet").to_dict(as_series=False)
    assert table == {"id": list("abc"), "label": [0, 0, 1], "g": list("abc")}


def test_long_work_shows_a_progress_bar(tmp_path):
    pl.DataFrame(random_data(25_000, 10).bounds.reshape(-1, 20)).write_parquet(tmp_path / "big")
    assert "Clustering" in run(tmp_path / "big", "--k", 2, "--layout", "pairs").stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--k: is missing"),
        (["--k", 9], "--k: is more than the number of objects"),
        (["--k", 2, "--alpha", 0.5], "--alpha: mu_sigma has no alpha"),
        (["--k", 2, "--method", "kmeans", "--linkage", "ward"], "--linkage: is for --method"),
        (["--k", 2, "--plot", "tree.gif"], ".svg, .png"),
        (["--k", 2, "--output", OILS], "not the input"),
    ],
)
def test_a_mistake_gets_one_plain_line(arguments, words):
    done = run(OILS, *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr.splitlines()[-1]


def test_the_example_draws_the_readmes_dendrogram(tmp_path):
    example = OILS.with_name("file_to_picture.py")
    said = subprocess.check_output([sys.executable, example, tmp_path / "oils.png"], text=True)
    assert "accuracy=1.0" in said
    assert (tmp_path / "oils.png").read_bytes().startswith(b"\x89PNG")
