import io
import re
import zipfile
from statistics import mean, stdev

import pytest
import xlsxwriter
import xlwt

from bedside.errors import BadInput, TooLarge
from bedside.tables import limits
from bedside.tables.files import read_table
from bedside.tables.formats.appearance import formatter_for
from bedside.tables.patients import read_patients
from tests.tables import Files, as_rows, as_workbook, as_zip, cells_of, findings, ward


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def xlsx(rows, merged=()):
    """A cell may be (value, number format). A merged area is (top, left, bottom, right)."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for area in merged:
            sheet.merge_range(*area, "")
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                value, shown = cell if isinstance(cell, tuple) else (cell, None)
                if value is not None:
                    sheet.write(row, column, value, shown and book.add_format({"num_format": shown}))
    return content.getvalue()


def xls(rows, merged=()):
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Sheet", cell_overwrite_ok=True)
    for top, left, bottom, right in merged:
        sheet.merge(top, bottom, left, right)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            value, shown = cell if isinstance(cell, tuple) else (cell, "General")
            if value is not None:
                sheet.write(row, column, value, xlwt.easyxf(num_format_str=shown))
    book.save(content)
    return content.getvalue()


def rewritten(workbook, pattern, replacement):
    archive = zipfile.ZipFile(io.BytesIO(workbook))
    parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet], count = re.subn(pattern, replacement, parts[sheet])
    assert count
    return as_zip(parts)


def rows_of(table):
    return [table.names, *map(list, zip(*table.columns, strict=True))]


both_kinds = pytest.mark.parametrize("save", [xlsx, xls])


@pytest.mark.parametrize(
    ("number_format", "value", "shown"),
    [
        ("0%", 0.655, "65.5%"),
        ("0.0%;[Red]-0.0%", 0.07, "7%"),
        ("0000000", 123, "0000123"),
        ("000\\-00\\-0000", 1234567, "001-23-4567"),
        ('"MRN 0"0000', 123456, "MRN 0123456"),
        ("000.0", 38.9, "038.9"),
        ("00", 2.25, "2.25"),
        ("hh:mm", 8.5 / 24, "08:30"),
        ("[$-409]h:mm AM/PM", 20.5 / 24, "8:30 PM"),
        ("mm:ss", 95 / 86_400, "01:35"),
    ],
)
def test_a_number_is_shown_as_excel_shows_it(number_format, value, shown):
    assert formatter_for(number_format)(value) == shown


@pytest.mark.parametrize(
    "number_format",
    ["General", "0", "0.00", "#,##0", '0"%"', "0\\%", '0 "hours"', "0.00E+00", "dd/mm/yyyy hh:mm", "@"],
)
def test_other_formats_leave_the_number(number_format):
    assert formatter_for(number_format) is None


@both_kinds
def test_ids_times_and_dates_pass_through_as_shown(files, save):
    schema = files.read(ward())[0].schema
    cells = [(123, "0000000"), (8.5 / 24, "hh:mm"), (45_296, "yyyy-mm-dd"), 63]
    patients = read_patients(
        files.save(save([[], [None, "id", "seen", "day", "age"], [None, *cells]])), schema
    )
    assert patients.passthrough.rows() == [("0000123", "08:30", "2024-01-05")]


@both_kinds
@pytest.mark.parametrize("third", [(0.55, "0%"), 55, 0.55], ids=["formatted", "typed", "format lost"])
def test_a_cohorts_percentages_are_read_as_shown(files, save, third):
    cohort, _ = files.read(save(as_rows(ward(ef=[(0.35, "0%"), (0.65, "0.0%"), third], died=["yes", "no"]))))
    assert cells_of(cohort, "ef")[:3] == [35, 65, 55]


@pytest.mark.parametrize(
    ("past", "value"), [(["35%", "50%", "70%"], 65), ([35, 50, 70], 65), ([0.35, 0.5, 0.7], 0.65)]
)
def test_a_patients_percentage_gets_the_models_scale(files, past, value):
    cohort, _ = files.read(ward(ef=past))
    patients = read_patients(files.save(xlsx([["ef"], [(0.65, "0%")]])), cohort.schema)
    assert cells_of(cohort, "ef", patients.values) == [value]
    assert (patients.notes[0] is None) == (value == 65)


def test_cells_need_no_addresses(files):
    workbook = rewritten(xlsx([["a", "b"], [1, (0.5, "0%")]]), rb' r="\w+"', b"")
    assert rows_of(read_table(files.save(workbook))) == [["a", "b"], ["1", "50%"]]


@both_kinds
def test_merged_cells_hold_their_value(files, save):
    rows = [
        ["Patients in March"],
        ["ward", "Blood pressure", None, "note"],
        [None, "systolic", "diastolic"],
        ["ICU", 120, 80, "a"],
        [None, "not done", None, "b"],
        ["Day cases"],
        ["HDU", 130, 85, "c"],
    ]
    merged = [
        (0, 0, 0, 3),
        (1, 0, 2, 0),
        (1, 1, 1, 2),
        (1, 3, 2, 4),
        (3, 0, 4, 0),
        (4, 1, 4, 2),
        (5, 0, 5, 3),
    ]
    assert rows_of(read_table(files.save(save(rows, merged)), ["ward"])) == [
        ["ward", "systolic", "diastolic", "note"],
        ["ICU", "120", "80", "a"],
        ["ICU", "not done", "not done", "b"],
        ["Day cases", None, None, None],
        ["HDU", "130", "85", "c"],
    ]


@pytest.mark.parametrize(("off_by", "rows"), [(0, 60), (1, 61)])
def test_a_row_of_sums_needs_no_label(files, off_by, rows):
    columns = ward(died=[0, 0, 1])
    sums = [sum(columns["age"]) + off_by, None, None, sum(columns["died"])]
    assert files.read(xlsx([*as_rows(columns), sums]))[1]["rows"] == rows


@pytest.mark.parametrize("gap", [[], [[]]])
def test_summaries_are_no_patients(files, gap):
    columns = {"id": list(range(1, 61)), **ward(died=[0, 0, 1])}
    ages, deaths = columns["age"], columns["died"]
    summaries = [
        ["Mean", round(mean(ages), 1), None, None, round(mean(deaths), 2)],
        ["SD", stdev(ages), None, None, stdev(deaths)],
        ["Max", max(ages), None, None, 1],
        ["n", 60, 54, 60, 60],
        [],
        ["Source: the ward's book"],
    ]
    report = files.read(xlsx([*as_rows(columns), *gap, *summaries]))[1]
    assert report["classes"] == {"0": 40, "1": 20}


def test_other_sheets_are_named_and_can_be_chosen(files):
    workbook = as_workbook(Spring=as_rows(ward(30)), Autumn=as_rows(ward(21)))
    cohort, report = files.read(workbook)
    assert len(cohort) == 30
    assert "not 'Autumn'" in findings(report, "layout")[None]
    assert [len(files.read_as(workbook, sheet=sheet)[0]) for sheet in ("autumn", 2, "Spring")] == [21, 21, 30]
    with pytest.raises(BadInput, match="Its sheets are 'Spring', 'Autumn'"):
        files.read_as(workbook, sheet="Winter")


@pytest.mark.parametrize("error", [b"#SPILL!", b"#REF!"])
def test_an_error_cell_is_missing_and_noted(files, error):
    workbook = rewritten(
        xlsx(as_rows(ward(urea=[77777, 5, 6, 7]))), rb"><v>77777</v>", b' t="e"><v>%b</v>' % error
    )
    cohort, _ = files.read(workbook)
    assert cells_of(cohort, "urea")[:2] == [None, 5]
    assert error.decode() in read_patients(files.save(workbook), cohort.schema).notes[0]


@pytest.mark.parametrize("stored", [b"<v>0</v>", b"<v/>", b""])
def test_formulas_with_no_stored_value_are_named(files, stored):
    def workbook(urea):
        return rewritten(xlsx(as_rows(ward(urea=urea))), rb"</f><v>0</v>", b"</f>" + stored)

    with pytest.raises(BadInput, match="'urea' has 60 formulas with no stored value"):
        files.read(workbook(["=2+3"]))
    cohort, report = files.read(workbook(["=2+3", 5, 6, 7]))
    assert cells_of(cohort, "urea")[:2] == [None, 5]
    assert "15 formulas" in findings(report, "layout")[None]


def test_a_formulas_stored_value_is_read(files):
    workbook = rewritten(
        xlsx(as_rows(ward(urea=["=2+3", "=1-1", 6], died=["yes", "no"]))), rb"3</f><v>0", b"3</f><v>5"
    )
    assert cells_of(files.read(workbook)[0], "urea")[:3] == [5, 0, 6]


def test_one_long_note_in_every_row_is_refused_before_it_is_copied(files, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES_ALLOWED", 0)
    assert len(files.read(xlsx(as_rows(ward(note=["x" * 30_000, *[None] * 59]))))[0]) == 60
    with pytest.raises(TooLarge, match="bytes of text"):
        files.read(xlsx(as_rows(ward(note=["x" * 30_000] * 60) | {"more": ["x" * 30_000] * 60})))
