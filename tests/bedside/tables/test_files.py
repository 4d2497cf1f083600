import bz2
import csv
import gzip
import json
from datetime import date
from statistics import mean

import pandas as pd
import polars as pl
import pytest

from bedside.errors import BadInput
from bedside.tables.cohorts import read_column_names
from bedside.tables.files import read_table
from bedside.tables.formats import delimited
from tests.tables import (
    as_csv,
    as_json_lines,
    as_parquet,
    as_rows,
    as_workbook,
    as_zip,
    cells_of,
    findings,
    read_cohort,
    variable,
    ward,
)

WARD = ward(presión=[80, 95.5, 120, 1033.25], unit=["Réa", "Medical, east"])
HEADER, *BODY = ROWS = as_rows(WARD)
WITH_COMMAS = [[str(c).replace(".", ",") if isinstance(c, float) else c for c in row] for row in ROWS]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in BODY]


def as_r_table(separator, names):
    def cell(value):
        return "NA" if value is None else f'"{value}"' if isinstance(value, str) else str(value)

    rows = [[str(2 * k), *row] for k, row in enumerate(BODY)] if names else BODY
    return "".join(separator.join(map(cell, row)) + "\n" for row in [HEADER, *rows])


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
    "JSON array in an object": json.dumps({"count": 60, "patients": RECORDS}),
    "JSON lists": json.dumps(WARD),
    **{
        f"pandas JSON, {way}": pd.DataFrame(WARD).to_json(orient=way)
        for way in ("columns", "index", "split", "table")
    },
    "zip": as_zip({"export/": "", "export/ward.csv": as_csv(ROWS), "__MACOSX/export/._ward.csv": "\0"}),
    "zipped workbook": as_zip({"ward.xlsx": as_workbook(cohort=ROWS)}),
    "gzip": gzip.compress(as_csv(ROWS)),
    "R's table": as_r_table(" ", names=False),
    "R's table with row names": as_r_table(" ", names=True),
    "R's table with tabs and row names": as_r_table("\t", names=True),
    "row names without quotes": as_csv(
        [HEADER, *([k, *row] for k, row in enumerate(BODY, 1))], delimiter="\t"
    ),
    "two tiers of names": as_csv(
        [["age", "Findings", "", "died", "presión", "unit"], ["", "urea", "coma", "", "", ""], *BODY]
    ),
    "summaries": as_csv(
        [*ROWS, [round(mean(WARD["age"]), 1), "", "Mean", "", "", ""], [60, 54, "n", "60", 60, 60]]
    ),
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
        ("age,Died ,died\n1,2,yes\n3,4,no\n", "two columns named 'died'"),
        ("Z1000,43,F,NULL,0\nZ1007,66,M,26.0,0\nZ1014,59,M,32.2,1\n", "no header row"),
        ("Ann Lee,43,F,0\nBo Chan,66,M,0\nCy Dunn,59,F,1\n", "no header row"),
        ("age,urea,died\n63,4,yes\n41,no\n50,6,no\n", "Line 3 has 2 cells, but the table has 3"),
        ("age,urea,died\n63,4,yes\n41,5,5,no\n50,6,no\n", "Line 3 has 4 cells"),
        ('age,note,died\n63,a,yes\n41,"b,no\n50,c,no\n', "Line 3 has a quotation mark that is never closed"),
        ('{"age": 1, "died": 1}\n{"age": 2,\n', "Line 2 is not a JSON record"),
        ('{"age": 1, "age": 2, "died": 1}\n', "'age' twice"),
        (gzip.compress(SAVED["plain"])[:-9], "gzip"),
        (bz2.compress(SAVED["plain"]), "compressed"),
        (as_zip({"a.csv": "x", "b.csv": "y"}), "several files: 'a.csv', 'b.csv'"),
        (as_zip({"mimetype": "", "content.xml": ""}), "not an .xlsx workbook"),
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
def test_an_old_code_page_is_a_reported_guess_that_can_be_stated(files, encoding, levels):
    content = as_csv(as_rows(ward(sex=levels)), encoding)
    cohort, report = files.read_as(content, encoding=encoding)
    assert cells_of(cohort, "sex")[:2] == levels
    assert not findings(report, "layout")
    try:
        said = findings(files.read(content)[1], "layout")[None]
    except BadInput as error:
        said = str(error)
    assert "encoding" in said


@pytest.mark.parametrize("levels", [["Infecção", "Não"], ["pää", "jää"], ["à", "é"], ["µg", "°C"]])
def test_western_accents_are_not_taken_for_another_script(files, levels):
    assert cells_of(files.read(as_csv(as_rows(ward(site=levels)), "cp1252"))[0], "site")[:2] == levels


def test_the_report_says_how_the_file_was_read(files):
    report = files.read(as_csv([["Ward 7"], *WITH_COMMAS], "cp1252", delimiter=";"))[1]
    assert report["read_as"] == {"separator": ";", "encoding": "cp1252", "header_row": 2}


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (as_csv(ROWS, delimiter=":"), {"separator": ":"}),
        (as_csv([*ROWS[:3], *ROWS]), {"header_row": 4}),
        (as_csv([*[["a note"]] * 70, *ROWS]), {"header_row": 71}),
        (as_workbook(a=[*ROWS[:3], *ROWS]), {"header_row": 4}),
        (as_zip({"old.csv": as_csv(ROWS[:9]), "all/new.csv": as_csv(ROWS)}), {"sheet": "new.csv"}),
    ],
    ids=range(5),
)
def test_what_would_be_guessed_can_be_stated(files, content, options):
    assert cells_of(files.read_as(content, **options)[0], "urea") == WARD["urea"]


def test_a_file_with_no_header_is_read_on_request(files):
    cohort, _ = files.read_as(as_csv(BODY), outcome="column 4", header_row=0)
    assert cells_of(cohort, "column 2") == WARD["urea"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"separator": ";;"}, "separator: give one"),
        ({"encoding": "rot13"}, "encoding: there is no such"),
        ({"encoding": "ascii"}, "not text in ascii"),
        ({"header_row": 99}, "Row 99 is empty"),
    ],
)
def test_a_bad_option_is_named(files, options, cause):
    with pytest.raises(BadInput, match=cause):
        files.read_as(SAVED["plain"], **options)


def test_names_that_are_numbers_are_still_a_header(files):
    rows = [["id", "1", "2", "status"], ["a", 5, 6, "well"], ["b", 7, 8, "ill"]]
    assert read_column_names(files.save(as_csv(rows))) == rows[0]


def test_one_column_of_phrases_is_not_split_at_its_spaces(files):
    table = read_table(files.save("chest pain\ntypical angina\natypical angina\n"), ["chest_pain", "pain"])
    assert table.names == ["chest pain"]


def test_a_decimal_comma_is_not_taken_for_a_row_name(files):
    with pytest.raises(BadInput, match="Line 2 has 4 cells"):
        files.read("age,urea,died\n61,4,5,yes\n62,5,5,no\n63,6,5,no\n")


def test_a_patient_with_like_groups_of_fields_is_not_taken_for_a_table(files):
    patient = json.dumps({"left": {"size": 1}, "right": {"size": 2}})
    assert read_table(files.save(patient), ["left.size"]).names == ["left.size", "right.size"]


def test_repeated_names_are_told_apart(files):
    rows = [
        [*row, *more]
        for row, more in zip(
            ROWS, [["Done?", "done?"], *[["a", "x"], ["b", "x"], ["b", "y"], ["a", "y"]] * 15], strict=True
        )
    ]
    cohort, report = files.read(as_csv(rows))
    assert (cells_of(cohort, "Done?")[:3], cells_of(cohort, "done? (2)")[:3]) == (list("abb"), list("xxy"))
    assert "'done? (2)'" in findings(report, "layout")[None]


def test_a_name_that_two_groups_share_gains_the_groups(files):
    rows = [["died", "Before", "", "After", ""], ["", "sbp", "dbp", "sbp", "dbp"], ["no", 120, 80, 110, 70]]
    assert read_column_names(files.save(as_csv(rows))) == [
        "died",
        "Before sbp",
        "Before dbp",
        "After sbp",
        "After dbp",
    ]


@pytest.mark.parametrize("gap", [0, 2])
@pytest.mark.parametrize("end", ["", " tall"])
@pytest.mark.parametrize("header", ["age,note,died", "note,age,died", "age,died,note"])
def test_stray_quotation_marks_never_join_patients(files, monkeypatch, header, gap, end):
    monkeypatch.setattr(delimited, "_SAMPLE_ROWS", 5)
    notes = ["well"] * 70 + ['"big man', *["fine"] * gap, f"6'2\"{end}", "well"]
    line = ",".join(f"{{{name}}}" for name in header.split(","))
    lines = [line.format(age=40 + k, note=note, died=k % 2) for k, note in enumerate(notes)]
    with pytest.raises(BadInput, match=f"Line 72 opens a quotation mark that line {73 + gap} closes"):
        files.read("\n".join([header, *lines]) + "\n")


@pytest.mark.parametrize(
    "note", ["fell, hurt\nseen by Dr A, then home", "a, b\nc, d", "one\n\ntwo", 'said "6, 7"\nleft']
)
def test_a_note_of_several_lines_is_one_cell(files, note):
    rows = [["age", "note", "died"], *([40 + k, note if k == 3 else "well", k % 2] for k in range(9))]
    assert read_table(files.save(as_csv(rows))).columns[1].to_list()[3:5] == [note, "well"]


def test_a_code_below_the_sample_keeps_its_zero(files, monkeypatch):
    monkeypatch.setattr(delimited, "_SAMPLE_ROWS", 5)
    table = read_table(files.save(ward(90, dx=["4280"] * 89 + ["0389"], day=["2024-01-05"])))
    assert table.columns[4][-1] == "0389"


@pytest.mark.parametrize("gap", [[], [[]]])
@pytest.mark.parametrize(
    "last", [["Max", 70, 1], ["Average", 60, 0], ["N", 3, 0], ["SD", 10, 1], ["65%", 41, 0]]
)
def test_a_last_patient_with_a_cell_like_a_statistics_name_stays(files, gap, last):
    rows = [["answer", "age", "died"], ["a", 50, 1], ["b", 60, 0], ["c", 70, 1], *gap, last]
    assert not read_table(files.save(as_csv(rows)), keeps_rows=True).non_patient_rows


def test_an_index_that_pandas_stored_does_not_predict(files, tmp_path):
    frame = pl.DataFrame(ward(visit=[(7 * k) % 61 + 0.5 for k in range(60)]))
    frame.write_parquet(tmp_path / "indexed", metadata={"pandas": json.dumps({"index_columns": ["visit"]})})
    assert "visit" in files.read((tmp_path / "indexed").read_bytes())[0].schema.ignored
    assert "visit" in files.read(as_parquet(frame))[0].schema.columns
