import csv
import io
import json

import numpy as np
import polars as pl

from bedside.tables.export import scored_rows, to_csv, to_json_lines

PROBABILITIES = np.array([[0.25, 0.75], [0.5, 0.5]])


def read(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def test_formulas_stay_text_and_numbers_stay_numbers():
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "＝1"]
    others = ["-1.5", "-1,5", "-1e-3", "a=b", "<=60", 'say "a", b']
    frame = pl.DataFrame({"=name": formulas + others}).with_columns(number=-2.5)
    header, *rows = read(to_csv(frame))
    assert header == ["'=name", "number"]
    assert rows == [[cell, "-2.5"] for cell in ["'" + formula for formula in formulas] + others]
    assert read(to_csv(frame, header=False)) == rows


def test_a_refused_row_keeps_its_place():
    rows = scored_rows(
        pl.DataFrame({"mrn": ["007", "008"]}), ["no", "yes"], PROBABILITIES, [None, "Too old."]
    )
    assert to_csv(rows) == b"mrn,p_no,p_yes,error\n007,0.25,0.75,\n008,,,Too old.\n"
    second = json.loads(to_json_lines(rows).splitlines()[1])
    assert second == {"mrn": "008", "p_no": None, "p_yes": None, "error": "Too old."}


def test_a_files_own_columns_give_way_to_the_results():
    own = pl.DataFrame({name: ["a", "b"] for name in ["error", "input_error", "p_yes"]})
    rows = scored_rows(own, ["no", "yes"], PROBABILITIES, [None, None])
    assert rows.columns == ["input_input_error", "input_error", "input_p_yes", "p_no", "p_yes", "error"]


def test_a_file_with_no_columns_of_its_own():
    assert scored_rows(pl.DataFrame(), ["no", "yes"], PROBABILITIES, [None, None]).shape == (2, 3)
