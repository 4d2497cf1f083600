import csv
import io

import polars as pl

from bedside.tables.export import to_csv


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
