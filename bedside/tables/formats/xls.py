"""How the sheets of an Excel 97-2003 workbook look."""

import io

import xlrd

from bedside.tables.formats.appearance import Appearance, Area, formatter_for


class Xls:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._book = book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, logfile=io.StringIO()
        )
        self.visible = [sheet.name for sheet in book.sheets() if not sheet.visibility]
        self.hidden = [sheet.name for sheet in book.sheets() if sheet.visibility]
        self._formatters = [
            formatter_for(book.format_map[style.format_key].format_str or "") for style in book.xf_list
        ]

    def sheet(self, name: str) -> tuple[bytes, Appearance]:
        sheet = self._book.sheet_by_name(name)
        merged = [Area(range(*bounds[:2]), range(*bounds[2:])) for bounds in sheet.merged_cells]
        appearance = Appearance(merged=merged)
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                if cell.ctype == xlrd.XL_CELL_ERROR:
                    appearance.shown[column][row] = xlrd.error_text_from_code[cell.value]
                elif cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE) and (
                    show := self._formatters[cell.xf_index]
                ):
                    appearance.show(row, column, cell.value, show)
        return self._data, appearance
