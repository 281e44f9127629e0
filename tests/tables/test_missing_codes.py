"""Numbers that stand for missing values."""

import json

import numpy as np
import pandas as pd
import pytest

import spanwise as sw
from spanwise.tables import aggregate, read_intervals
from tests.tables.saving import as_text, as_workbook

CODES = """-9999 -999 -99 9999.9 -99.99 -999999 999.9 99.9 99 -99.9 -9998 -8888 -7777 32767 -32768
1e+20 9.96921e+36 -3.4028235e+38 -7999 -9996 -99900 -999.25 8888 3276.7"""
CELSIUS = np.linspace(-12, 38, 60).round(1).tolist()


def records(values):
    return as_text([["g", "t"], *(["a", value] for value in values)])


@pytest.mark.parametrize(
    "code",
    CODES.split(),
)
def test_a_far_code_is_refused_until_it_is_listed(saved, code):
    path = saved(records([code, *CELSIUS, code]))
    with pytest.raises(sw.InputError, match=r"column 't': has .* in 2 cells.*na_values") as error:
        aggregate(path, "g")
    assert f"has {code} in" in str(error.value)
    assert aggregate(path, "g", na_values=code).data.bounds.tolist() == [[[-12, 38]]]
    assert float(code) in aggregate(path, "g", real_values=float(code)).data.bounds


@pytest.mark.parametrize(
    "values",
    [
        [99, 97, 60, 45],
        [99, 40, 45],
        [99, 99],
        [999.9, 1012.5, 1013.1],
        [999.9, 998.2, 985],
        [999, 499, 349],
        [9999, 4500, 7800],
        [-99, -84, 0, 250],
        [-9.9, -2, 4],
        [-999, -1500, 20],
        [-4000, 1, 2],
        [*range(40), *[99] * 5, 120],
        [*range(40), *[99] * 5, 55, 70, 120],
    ],
    ids=str,
)
def test_nines_among_their_like_are_numbers(saved, values):
    assert aggregate(saved(records(values)), "g").data.bounds.tolist() == [
        [[min(values), max(values)]]
    ]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-99, -50, 0, 110], ["-99"]),
        ([-99, 0, 3000], ["-99"]),
        ([-9999, -999, 9999.9, 1, 2], ["-9999", "-999", "9999.9"]),
        ([-999, -999], ["-999"]),
        ([*CELSIUS, *[-99] * 5, -72.8], ["-99"]),
        ([*CELSIUS, *[-9999] * 5, -12345], ["-9999"]),
        ([*CELSIUS, *[999.9] * 5, 537.7], ["999.9"]),
    ],
    ids=str,
)
def test_no_code_hides_behind_another_or_in_a_wide_column(saved, values, codes):
    with pytest.raises(sw.InputError) as error:
        aggregate(saved(records(values)), "g")
    assert [fault.message.split()[1] for fault in error.value.faults] == codes


def test_each_variable_of_long_form_is_judged_alone(saved):
    path = saved("g,e,v\na,T,5\na,T,999\na,P,999\na,P,1013")
    with pytest.raises(sw.InputError, match=r"^column 'T': has 999 in 1 cell[^:]*$"):
        aggregate(path, "g", variable_column="e", value_column="v")


TABLE = [[1, 2], [-99.99, 4], [3, 5]]


@pytest.mark.parametrize(
    "content",
    [
        as_text([["x_min", "x_max"], *TABLE]),
        as_text([["x"], *([str(cell)] for cell in TABLE)]),
        as_text([["x_min", "x_max"], *TABLE], ";").replace(".", ","),
        as_workbook([["x_min", "x_max"], *TABLE]),
        pd.DataFrame(TABLE, columns=["x_min", "x_max"], dtype="float32").to_parquet(),
        json.dumps({"intervals": [[cell] for cell in TABLE], "features": ["x"]}),
    ],
    ids=["csv", "cells", "commas", "excel", "float32", "json"],
)
def test_tables_of_intervals_are_checked_too(saved, content):
    with pytest.raises(sw.InputError, match=r"column 'x(_min)?': has -99.99 in 1 cell"):
        read_intervals(saved(content))
    data = read_intervals(saved(content), na_values=[-99.99], missing="median").data
    assert data.bounds[1].tolist() == [[2, 4]]
