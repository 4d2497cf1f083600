"""Seeded properties of the reader."""

import csv
import random
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bedside.data.cells import MISSING_MARKS, fold_case, parse_number
from bedside.data.patient_check import PatientCheck
from bedside.errors import BadInput
from bedside.tables.lexicon import Lexicon
from bedside.tables.patients import read_patients
from tests.tables import as_csv, as_json_lines, as_parquet, as_rows, as_workbook, cells_of, ward

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
scraps = st.lists(
    st.sampled_from([*"0159.,-+−' \u00a0\u200b\te<>５?", "234", "000", "NA", "coma", "None", "inf"]),
    max_size=5,
).map("".join)


@seeded
@given(st.lists(scraps, min_size=30, max_size=60))
def test_a_column_is_read_as_its_cells_would_be_one_by_one(texts):
    lexicon = Lexicon(pl.Series(texts))
    np.testing.assert_array_equal(
        np.column_stack([lexicon.point, lexicon.comma]), list(map(parse_number, texts))
    )
    assert lexicon.is_missing.tolist() == [fold_case(text) in MISSING_MARKS for text in texts]


@seeded
@given(
    numbers=st.lists(st.none() | st.floats(-1e12, 1e12), min_size=10, max_size=30),
    levels=st.lists(
        st.text("abéß ,;|\"'=", max_size=6).map(lambda text: f"l{fold_case(text)}l"),
        min_size=2,
        max_size=4,
        unique=True,
    ),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    mark=st.sampled_from(["", "NA", "?"]),
    title=st.sampled_from([[], [["Ward 7, 2024"], []]]),
)
def test_what_is_saved_is_what_is_read(
    files, numbers, levels, separator, decimal, encoding, line_end, quoting, mark, title
):
    columns = ward(urea=None, value=[0.5, 0.25, 0.75, *numbers], word=levels)
    spelt = [mark if cell is None else repr(cell).replace(".", decimal) for cell in columns["value"]]
    rows = title + as_rows(columns | {"value": spelt})
    content = as_csv(rows, encoding, delimiter=separator, lineterminator=line_end, quoting=quoting)
    cohort, _ = files.read(content, word={"kind": "category"})
    assert cells_of(cohort, "value") == columns["value"]
    assert cells_of(cohort, "word") == columns["word"]
    np.testing.assert_array_equal(read_patients(files.save(content), cohort.schema).values, cohort.values)


@seeded
@given(st.lists(st.tuples(scraps, scraps), min_size=1, max_size=20), st.booleans())
def test_a_row_of_a_file_is_judged_as_a_record_would_be(files, cells, accept_extremes):
    schema = files.read(ward(), urea={"missing": ["9"], "max": 500})[0].schema
    # What a file makes of 1,234 depends on its other rows.
    records = [
        {"age": 50, "urea": urea, "coma": coma}
        for urea, coma in cells
        if "234" not in urea and "000" not in urea
    ]
    records.insert(0, {"age": 50, "urea": "4.5", "coma": "None"})
    content = as_csv([list(records[0]), *(record.values() for record in records)])
    patients = read_patients(files.save(content), schema, accept_extremes)
    for record, values, error in zip(records, patients.values, patients.errors, strict=True):
        if error is None:
            np.testing.assert_array_equal(values, PatientCheck(schema).check(record, accept_extremes))
        else:
            with pytest.raises(BadInput):
                PatientCheck(schema).check(record, accept_extremes)


@pytest.mark.parametrize("content", [as_csv(as_rows(ward(12))), as_json_lines(ward(12))], ids=["CSV", "JSON"])
def test_a_mangled_file_is_read_or_refused(files, content):
    schema = files.read(content)[0].schema
    draw = random.Random(0)
    read = 0
    for _ in range(150):
        mangled = bytearray(content)
        for _ in range(draw.randint(1, 3)):
            start = draw.randrange(len(mangled) + 1)
            scrap = draw.choice([b"", b",", b";", b'"', b"\n", b"\r", b"\0", b"\xe9", b"{", b"[", b"1e999"])
            mangled[start : start + draw.choice([0, 1, 9, 999])] = scrap
        with suppress(BadInput):
            cohort, report = files.read(bytes(mangled))
            assert cohort.values.shape == (report["rows"], len(cohort.schema.variables))
            assert not np.isinf(cohort.values).any()
            read += 1
        with suppress(BadInput):
            patients = read_patients(files.save(bytes(mangled)), schema)
            assert len(patients.errors) == len(patients.values)
    assert read > 5


@pytest.mark.parametrize(
    "content", [as_workbook(a=as_rows(ward())), as_parquet(ward())], ids=["Excel", "Parquet"]
)
def test_a_file_that_was_cut_short_is_refused(files, content):
    for length in range(10, len(content), 211):
        with pytest.raises(BadInput):
            files.read(content[:length])
