import io

import pytest
import xlsxwriter

from bedside.errors import TooLarge
from bedside.tables import limits
from bedside.tables.dictionaries import read_dictionary
from tests.tables import as_csv, as_json_lines, as_parquet, as_rows, as_workbook, ward

SAVED = {
    "CSV": as_csv(as_rows(ward())),
    "Excel": as_workbook(a=as_rows(ward())),
    "Parquet": as_parquet(ward()),
    "JSON": as_json_lines(ward()),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize(("limit", "size"), [("MAX_ROWS", 60), ("MAX_COLUMNS", 4), ("MAX_CELLS", 240)])
def test_a_table_at_a_limit_is_read_and_one_past_it_is_not(files, monkeypatch, way, limit, size):
    monkeypatch.setattr(limits, limit, size)
    assert len(files.read(SAVED[way])[0]) == 60
    monkeypatch.setattr(limits, limit, size - 1)
    with pytest.raises(TooLarge, match=f"more than {size - 1} "):
        files.read(SAVED[way])


@pytest.mark.parametrize(
    ("limit", "way"),
    [("MAX_FILE_BYTES", "CSV"), ("MAX_EXPANDED_BYTES", "Excel"), ("MAX_EXPANDED_BYTES", "Parquet")],
)
def test_bytes(files, monkeypatch, limit, way):
    monkeypatch.setattr(limits, limit, 500)
    with pytest.raises(TooLarge, match="500 bytes"):
        files.read(SAVED[way])


def workbook_with_far_corner(value):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate(as_rows(ward())):
            sheet.write_row(place, 0, row)
        sheet.write("XFD5000", value, book.add_format({"bold": True}))
    return content.getvalue()


def test_a_value_in_a_far_corner_of_a_sheet_is_refused_but_formatting_there_is_not(files):
    with pytest.raises(TooLarge, match="counting empty ones"):
        files.read(workbook_with_far_corner(1))
    assert len(files.read(workbook_with_far_corner(None))[0]) == 60


@pytest.mark.parametrize("depth", [limits.MAX_NESTING + 1, 100_000])
def test_nesting(files, depth):
    with pytest.raises(TooLarge, match="nesting"):
        files.read('{"a": ' * depth + "1" + "}" * depth)


def test_records_that_share_no_field(files, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SPARSE_CELLS", 10_000)
    with pytest.raises(TooLarge, match="counting empty ones"):
        files.read("".join(f'{{"field {k}": 1}}\n' for k in range(101)))


def test_levels(files):
    columns = ward(1000, drug=[f"drug {k}" for k in range(limits.MAX_LEVELS + 1)])
    assert "drug" in files.read(columns)[0].schema.ignored
    with pytest.raises(TooLarge, match="'drug' has more than 250 levels"):
        files.read(columns, drug={"kind": "category"})


def test_a_dictionary(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DICTIONARY_BYTES", 10)
    with pytest.raises(TooLarge, match="dictionary"):
        read_dictionary('{"variables": {}}')
