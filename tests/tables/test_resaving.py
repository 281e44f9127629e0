"""A file as people save it gives the same data set as the clean one, in every reader."""

import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spanwise as sw
from spanwise.tables import read_intervals
from spanwise.tables.formats import delimited
from tests.tables import saving
from tests.tables.saving import BYTE_HABITS, CELL_HABITS, ROW_HABITS, as_text


def each(name, habits):
    return pytest.mark.parametrize(name, habits.values(), ids=habits)


each_layout = pytest.mark.parametrize(
    "rows", [saving.plain_rows, saving.bracketed_rows, saving.rsda_rows]
)


def assert_same(path):
    data = read_intervals(path).data
    assert (list(data.ids), list(data.features)) == (saving.IDS, saving.FEATURES)
    assert_allclose(data.bounds, saving.BOUNDS, rtol=1e-15)  # a workbook keeps 16 digits


@each_layout
@each("habit", ROW_HABITS)
@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_delimited_text(saved, rows, habit, separator, quoting):
    assert_same(saved(as_text(habit(rows()), separator, quoting=quoting)))


@each("habit", ROW_HABITS)
@pytest.mark.parametrize("gap", [" ", "   "])
def test_space_separated_text(saved, habit, gap):
    rows = habit(saving.plain_rows())
    lines = (gap.join(f'"{c}"' if " " in str(c) else str(c) for c in row) for row in rows)
    assert_same(saved("".join(f"{gap}{line}\n" for line in lines)))


@each("encode", BYTE_HABITS)
@pytest.mark.parametrize(
    "text",
    [
        as_text(saving.plain_rows()),
        as_text(ROW_HABITS["decimal commas"](ROW_HABITS["a title"](saving.plain_rows())), ";"),
        as_text(saving.rsda_rows(), ";"),
        saving.json_text(),
        saving.sodas_text(),
    ],
    ids=["csv", "european csv", "rsda", "json", "sodas"],
)
def test_encodings_and_line_ends(saved, text, encode):
    assert_same(saved(encode(text)))


@each_layout
@each("habit", ROW_HABITS)
def test_workbooks(saved, rows, habit):
    assert_same(saved(saving.as_workbook([["A cover page"]], habit(rows()))))


@pytest.mark.parametrize("rows", [saving.plain_rows, saving.bracketed_rows])
@each("habit", CELL_HABITS)
def test_parquet(saved, rows, habit):
    assert_same(saved(saving.as_parquet(habit(rows()))))


LATE_SURPRISES = {
    "nothing": ("last,1,2", "last"),
    "an accent": ("lâst,1,2", "lâst"),
    "spaces": (" last , 1 , 2 ", "last"),
    "a quoted id": ('"la,\nst",1,2', "la,\nst"),
    "a space before a quote": (' "last",1,2', "last"),
    "a stray quote": ('12" last,1,2', '12" last'),
    "empty rows and cells": ("\n,,\nlast,1,2,,", "last"),
    "a decimal comma": ('last,"1,0",2', "last"),
}


@each("encode", BYTE_HABITS)
@each("surprise", LATE_SURPRISES)
def test_what_comes_late_in_a_large_file(saved, monkeypatch, encode, surprise):
    monkeypatch.setattr(delimited, "HEAD_BYTES", 1001)
    line, name = surprise
    text = "A title\n\nid,x_min,x_max\n" + "".join(f"{n:04},{n}.5,1e4\n" for n in range(500))
    data = read_intervals(saved(encode(text + line + "\n"))).data
    assert data.ids == (*(f"{n:04}" for n in range(500)), name)
    assert_array_equal(data.bounds[:, 0], [*([n + 0.5, 1e4] for n in range(500)), [1, 2]])
    with pytest.raises(sw.InputError, match=r"row 504 \('bad'\), column 'x_max': 'x' is not a"):
        read_intervals(saved(encode(text + "bad,1,x\n")))


def test_a_file_past_the_real_head_keeps_every_digit(saved):
    bounds = np.sort(np.random.default_rng(0).normal(size=(30_000, 2, 2)))
    rows = [["a_min", "a_max", "b_min", "b_max"], *bounds.reshape(-1, 4).tolist()]
    for text in (as_text(rows), as_text(rows, ";").replace(".", ",")):
        assert_array_equal(read_intervals(saved(text)).data.bounds, bounds)
