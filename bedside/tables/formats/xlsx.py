"""How the sheets of an .xlsx workbook look, and whether they are safe to load."""

import io
import posixpath
import re
import zipfile
from functools import cache, cached_property
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

import polars as pl

from bedside.tables import limits
from bedside.tables.formats.appearance import BUILT_IN_FORMATS, Appearance, Area, Formatter, formatter_for

WORKBOOK_PART = "xl/workbook.xml"
_STRINGS_PART = "xl/sharedStrings.xml"
# Reading a sheet tag by tag is slow, so it is done only if it has a formula, a merged cell, an error, an
# address so far out that the sheet could be vast, or a style that matters.
_NEEDS_SCAN = r"""[<:](?:f[\s>/]|mergeCell\s)|\st=["']e["']|\sr=["'](?:[A-Za-z]{2}|[A-Za-z][0-9]{8})"""
_LONG_NUMBER = r"v>-?[0-9]*(?:\.[0-9]{10}|[0-9.]*[eE]-)"
_LONG_TEXT = r">[^<]{200}"
_ERROR_TYPE = re.compile(rb"""([<:]c\s[^<>]*?\bt=["'])e(?=["'])""")
_DIGITS = "0123456789"


class Xlsx:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        unpacked = sum(part.file_size for part in self._archive.infolist())
        limits.check(unpacked, limits.MAX_EXPANDED_BYTES, "bytes once unpacked")
        book = self._xml(WORKBOOK_PART)
        targets = {link.get("Id"): link.get("Target", "") for link in self._xml("xl/_rels/workbook.xml.rels")}
        self.visible: list[str] = []
        self.hidden: list[str] = []
        self._parts: dict[str, str] = {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            name = sheet.attrib["name"]
            link = next(v for k, v in sheet.items() if k.endswith("}id"))
            self._parts[name] = posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/")
            (self.visible if sheet.get("state", "visible") == "visible" else self.hidden).append(name)
        self._is_computed_on_load = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None

    def sheet(self, name: str) -> tuple[bytes, Appearance]:
        part = self._parts[name]
        content = self._archive.read(part)
        styled = rf"""|\ss=["'](?:{"|".join(self._formatters)})["']""" if self._formatters else ""
        needs_scan, has_long_numbers = _has(content, _NEEDS_SCAN + styled, _LONG_NUMBER)
        scan = _Scan(self._formatters, self._text_lengths, len(self._data))
        if needs_scan or self._text_lengths or "0" in self._formatters:
            scan.read(content)
        scan.appearance.has_long_numbers = has_long_numbers
        # A program that cannot compute formulas may store 0 for each, and ask Excel to do the work.
        if self._is_computed_on_load and not scan.has_results:
            for row, column in scan.zero_results:
                scan.appearance.uncomputed[column].append(row)
        return self._with_errors_as_text(part, content) if scan.has_errors else self._data, scan.appearance

    @cached_property
    def _formatters(self) -> dict[str, Formatter]:
        """The formatter of each style that needs one, by the style's number."""
        styles = self._xml("xl/styles.xml")
        formats = BUILT_IN_FORMATS | {
            int(one.attrib["numFmtId"]): one.attrib["formatCode"]
            for one in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        used = (
            formats.get(int(style.get("numFmtId", 0)), "") for style in styles.iterfind("{*}cellXfs/{*}xf")
        )
        return {str(style): show for style, show in enumerate(map(cache(formatter_for), used)) if show}

    @cached_property
    def _text_lengths(self) -> list[int]:
        """The lengths of the shared strings, or none unless one is long.

        Each is stored once, but is read into every cell that uses it.
        """
        if (
            _STRINGS_PART not in self._archive.namelist()
            or not _has(self._archive.read(_STRINGS_PART), _LONG_TEXT)[0]
        ):
            return []
        return [sum(map(len, item.itertext())) for item in self._xml(_STRINGS_PART)]

    def _xml(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(
            self._archive.read(part) if part in self._archive.namelist() else "<none/>"
        )

    def _with_errors_as_text(self, part: str, content: bytes) -> bytes:
        """The workbook with one sheet's error cells made text.

        The reader drops the errors that it knows, and fails on newer ones such as #SPILL!.
        """
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as archive:
            for name in dict.fromkeys(self._archive.namelist()):
                archive.writestr(
                    name, _ERROR_TYPE.sub(rb"\1str", content) if name == part else self._archive.read(name)
                )
        return copy.getvalue()


def _has(content: bytes, *patterns: str) -> list[bool]:
    """Whether the content matches each pattern. Polars searches twenty times as fast as `re`."""
    text = pl.Series([content.decode(errors="replace")])
    return [text.str.contains(pattern).item() for pattern in patterns]


class _Scan:
    """One pass over a sheet's tags."""

    def __init__(self, formatters: dict[str, Formatter], text_lengths: list[int], file_bytes: int) -> None:
        self._formatters = formatters
        self._text_lengths = text_lengths
        self._file_bytes = file_bytes
        self.appearance = Appearance()
        self.has_errors = self.has_results = False
        self.zero_results: list[tuple[int, int]] = []
        self._text_bytes = 0
        self._row = self._column = -1
        self._height = self._width = 0
        self._cell: dict[str, str] = {}
        self._has_formula = False
        self._value = ""
        self._parser: Any = expat.ParserCreate()

    def read(self, content: bytes) -> None:
        self._parser.StartElementHandler = self._start
        self._parser.Parse(content, True)
        # The parser and this scan refer to each other, and a cycle would keep patients' cells in memory.
        self._parser = None

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if ":" in tag:
            tag = tag.partition(":")[2]
        if tag == "c":
            self._cell = attributes
            address = attributes.get("r")
            self._column = _column_number(address.rstrip(_DIGITS)) if address else self._column + 1
        elif tag in ("v", "f", "is"):
            self._content(tag)
        elif tag == "row":
            self._row = int(attributes.get("r", self._row + 2)) - 1
            self._column = -1
        elif tag == "mergeCell":
            first, _, last = attributes["ref"].partition(":")
            top, left = _place(first)
            bottom, right = _place(last or first)
            self.appearance.merged.append(Area(range(top, bottom + 1), range(left, right + 1)))

    def _content(self, tag: str) -> None:
        if self._row >= self._height or self._column >= self._width:
            # One stray cell in a far corner makes the reader set aside room for every cell up to it.
            self._height = max(self._height, self._row + 1)
            self._width = max(self._width, self._column + 1)
            limits.check(self._height * self._width, limits.MAX_SPARSE_CELLS, "cells, counting empty ones")
        kind = self._cell.get("t", "n")
        self.has_errors |= kind == "e"
        if tag == "f":
            self._has_formula = True
            self._parser.EndElementHandler = self._end
        elif tag == "v" and (
            self._has_formula
            or (kind == "n" and self._cell.get("s", "0") in self._formatters)
            or (kind == "s" and self._text_lengths)
        ):
            self._parser.CharacterDataHandler = self._add_text
            self._parser.EndElementHandler = self._end

    def _add_text(self, text: str) -> None:
        self._value += text

    def _end(self, tag: str) -> None:
        if tag != "c" and not tag.endswith(":c"):
            return
        kind = self._cell.get("t", "n")
        value = self._value.strip()
        if self._has_formula and value == "0":
            self.zero_results.append((self._row, self._column))
        elif self._has_formula and value:
            self.has_results = True
        elif self._has_formula and kind == "n":
            self.appearance.uncomputed[self._column].append(self._row)
        if value and kind == "s" and self._text_lengths:
            self._text_bytes += self._text_lengths[int(value)]
            limits.check_text(self._text_bytes, self._file_bytes)
        elif value and kind == "n" and (show := self._formatters.get(self._cell.get("s", "0"))):
            self.appearance.show(self._row, self._column, float(value), show)
        self._parser.CharacterDataHandler = self._parser.EndElementHandler = None
        self._has_formula = False
        self._value = ""


def _place(address: str) -> tuple[int, int]:
    letters = address.rstrip(_DIGITS)
    return int(address[len(letters) :]) - 1, _column_number(letters)


@cache
def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[:8].upper()[::-1])) - 1
