import csv
import gzip
import json
from datetime import date

import polars as pl
import pytest

from bedside.errors import BadInput
from bedside.tables.cohorts import read_cohort, read_column_names
from bedside.tables.formats import delimited
from tests.tables import (
    as_csv,
    as_json_lines,
    as_parquet,
    as_rows,
    as_workbook,
    cells_of,
    findings,
    variable,
    ward,
)

WARD = ward(presión=[80, 95.5, 120, 1033.25], unit=["Réa", "Medical, east"])
HEADER, *BODY = ROWS = as_rows(WARD)
WITH_COMMAS = [[str(c).replace(".", ",") if isinstance(c, float) else c for c in row] for row in ROWS]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in BODY]

SAVED = {
    "plain": as_csv(ROWS, lineterminator="\n"),
    "byte-order mark": as_csv(ROWS, "utf-8-sig"),
    "old Mac line ends": as_csv(ROWS, lineterminator="\r"),
    "doubled returns": as_csv(ROWS, lineterminator="\r\r\n"),
    "Windows-1252, semicolons, decimal commas": as_csv(WITH_COMMAS, "cp1252", delimiter=";"),
    "UTF-16, tabs, decimal commas": as_csv(WITH_COMMAS, "utf-16", delimiter="\t"),
    "UTF-16 with no mark": as_csv(ROWS, "utf-16-le"),
    "quoted decimal commas": as_csv(WITH_COMMAS),
    "pipes": as_csv(ROWS, delimiter="|"),
    "all quoted": as_csv(ROWS, quoting=csv.QUOTE_ALL),
    "spaces before quotes": as_csv(ROWS, delimiter="|", quoting=csv.QUOTE_ALL).replace(b"|", b", "),
    "stray spaces": as_csv([[f" {'' if cell is None else cell}\u00a0" for cell in row] for row in ROWS]),
    "separator line": b"sep=;\n" + as_csv(ROWS, delimiter=";"),
    "title": as_csv([["Ward 7; March"], [], ["Outcome", "died"], *ROWS]),
    "padded title": as_csv([["Ward 7", "", "", "", "", ""], [""] * 6, *ROWS]),
    "group names": as_csv([["Patient", "Labs", "Patient", "Died", "Labs", "Patient"], *ROWS]),
    "units": as_csv([HEADER, ["years", "mmol/L", "", "", "(mmHg)", ""], *BODY]),
    "empty rows": as_csv([HEADER, [], *BODY[:9], [""] * 6, ["  "], *BODY[9:], [], [""] * 6]),
    "trailing separators": as_csv([[*row, ""] for row in ROWS]),
    "trailing separators below the header": as_csv([HEADER, *([*row, ""] for row in BODY)]),
    "two exports joined": as_csv([HEADER, *BODY[:9], HEADER, *BODY[9:]]),
    "two exports joined, each with a byte-order mark": b"".join(
        as_csv([HEADER, *part], "utf-8-sig", quoting=csv.QUOTE_ALL) for part in (BODY[:9], BODY[9:])
    ),
    "underlined header": as_csv([HEADER, ["-" * len(name) for name in HEADER], *BODY]),
    "psql": as_csv([HEADER, ["---+----+----"], *BODY, ["(60 rows)"]], delimiter="|"),
    "labels": as_csv(
        [HEADER, ["Age at entry", "Urea", "In a coma?", "Did they die?", "Mean BP", "Ward"], *BODY]
    ),
    "totals": as_csv([*ROWS, [sum(WARD["age"]), "", "Total", "20", "", ""]]),
    "footer": as_csv([*ROWS, [], ["(60 rows affected)"]]),
    "Excel": as_workbook(cohort=ROWS),
    "Excel with notes": as_workbook(
        notes=[["column", "meaning"], *([name, "text"] for name in HEADER)], cohort=[["Ward 7"], [], *ROWS]
    ),
    "Parquet": as_parquet(WARD),
    "JSON lines": as_json_lines(WARD),
    "JSON lines without nulls": "\n".join(
        json.dumps({name: cell for name, cell in record.items() if cell is not None}) for record in RECORDS
    ),
    "JSON array": json.dumps(RECORDS, indent=2),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_cohort(files, way):
    cohort, report = files.read(SAVED[way])
    assert list(cohort.schema.columns) == ["age", "urea", "coma", "presión", "unit"]
    for name in cohort.schema.columns:
        assert cells_of(cohort, name) == WARD[name]
    assert report["classes"] == {"no": 40, "yes": 20}
    assert cohort.positions.tolist() == list(range(60))
    assert cohort.values.flags.f_contiguous


@pytest.mark.parametrize(
    "way", ["title", "units", "labels", "psql", "totals", "footer", "two exports joined"]
)
def test_what_is_skipped_is_reported(files, way):
    assert "Skipped" in findings(files.read(SAVED[way])[1], "layout")[None]


@pytest.mark.parametrize("way", ["title", "group names", "Excel", "Parquet", "JSON lines"])
def test_column_names_are_found_without_knowing_the_outcome(files, way):
    assert read_column_names(files.save(SAVED[way])) == HEADER


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("age,died\n", "no rows of data"),
        ("35,5\t0\t1\n35,9\t1\t0\n".encode("utf-16"), "no header row"),
        ("63,male,yes\n41,male,no\n50,female,yes\n", "no header row"),
        ("age,Age ,died\n1,2,yes\n3,4,no\n", "Columns 1 and 2 have the same name, 'age'"),
        ("age,urea,died\n63,4,yes\n41,no\n50,6,no\n", "Line 3 has 2 cells, but the table has 3"),
        ("age,urea,died\n63,4,yes\n41,5,5,no\n50,6,no\n", "Line 3 has 4 cells"),
        ('age,note,died\n63,a,yes\n41,"b,no\n50,c,no\n', "Line 3 has a quotation mark that is never closed"),
        ('{"age": 1, "died": 1}\n{"age": 2,\n', "Line 2 is not a JSON record"),
        ('{"age": 1, "age": 2, "died": 1}\n', "'age' twice"),
        (gzip.compress(SAVED["plain"]), "gzip"),
        (SAVED["Excel"][:900], "not a workbook"),
        (SAVED["Parquet"][:-9], "damaged"),
        (as_parquet({"labs": [[1], [2]], "died": [0, 1]}), "'labs' holds lists"),
        (bytes(range(256)) * 9, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(files, content, cause):
    with pytest.raises(BadInput, match=cause):
        files.read(content)


def test_a_path_that_is_not_there_is_bad_input(tmp_path):
    with pytest.raises(BadInput, match="No such file"):
        read_cohort(tmp_path / "absent.csv", "died")


@pytest.mark.parametrize(
    ("separator", "urea", "last", "expected"),
    [
        (",", "4.5", "<0.5", 0.5),
        (",", "4.5", "NA", None),
        (";", "4,5", "1.250", 1250),
        (",", "4", "4.25", 4.25),
    ],
)
def test_cells_beyond_the_sample_count_too(files, monkeypatch, separator, urea, last, expected):
    monkeypatch.setattr(delimited, "_SAMPLE_ROWS", 20)
    columns = ward(urea=[urea, 7, 9] * 19 + [7, 7, last])
    assert cells_of(files.read(as_csv(as_rows(columns), delimiter=separator))[0], "urea")[-1] == expected


def test_a_short_row_beyond_the_sample_is_not_padded(files, monkeypatch):
    monkeypatch.setattr(delimited, "_SAMPLE_ROWS", 20)
    with pytest.raises(BadInput, match="Line 62 has 5 cells"):
        files.read(as_csv([*ROWS, BODY[1][:1] + BODY[1][2:]]))


def test_inch_marks_do_not_join_rows(files):
    cohort, _ = files.read('age,tube,died\n63,5",yes\n41,7",no\n50,5",no\n')
    assert cells_of(cohort, "tube") == ['5"', '7"', '5"']


def test_a_total_hip_in_the_last_row_is_a_patient(files):
    assert len(files.read(ward(hip=["Partial", "None"] * 29 + ["None", "Total"]))[0]) == 60


def test_excel_keeps_every_digit_of_a_small_number(files):
    small = [1.23456789e-12, 2e-11, 0.1234567890123]
    assert cells_of(files.read(as_workbook(a=as_rows(ward(p=small))))[0], "p")[:3] == small


def test_parquet_types(files):
    columns = ward(seen=[date(2024, 1, day) for day in range(1, 20)], smoker=[True, False])
    columns["dose"] = pl.Series([0.1, 0.2, 0.7] * 20, dtype=pl.Float32)
    cohort, report = files.read(as_parquet(columns))
    assert cells_of(cohort, "dose")[:3] == [0.1, 0.2, 0.7]
    assert cells_of(cohort, "smoker")[:2] == ["true", "false"]
    assert "dates" in variable(report, "seen")["reason"]


def test_nested_fields_become_columns(files):
    cohort, _ = files.read(as_json_lines(ward(labs=[{"na": 140}, {"na": 131}, {"na": 150}, {}])))
    assert cells_of(cohort, "labs.na")[:4] == [140, 131, 150, None]


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [
        ("cp1251", ["мужской", "женский"]),
        ("gbk", ["男", "女"]),
        ("euc_kr", ["남", "여"]),
        ("cp1253", ["ναι", "όχι"]),
    ],
)
def test_another_script_in_an_old_code_page_is_refused_and_not_garbled(files, encoding, levels):
    rows = as_rows(ward(sex=levels))
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        files.read(as_csv(rows, encoding))
    assert cells_of(files.read(as_csv(rows))[0], "sex")[:2] == levels


@pytest.mark.parametrize("levels", [["Infecção", "Não"], ["pää", "jää"], ["à", "é"], ["µg", "°C"]])
def test_western_accents_are_not_taken_for_another_script(files, levels):
    assert cells_of(files.read(as_csv(as_rows(ward(site=levels)), "cp1252"))[0], "site")[:2] == levels
