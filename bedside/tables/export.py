"""Writing results as CSV or JSON Lines."""

import polars as pl

from bedside.data import NUMBER_PATTERNS

# A spreadsheet runs a cell that starts like this.
_FORMULA = r"^(?:[\t\r\n]|[\s\x00]*[=+\-@＝＋－＠])"


def to_csv(frame: pl.DataFrame, header: bool = True) -> bytes:
    """CSV in which text stays text when a spreadsheet opens it."""
    texts = (pl.String, pl.Categorical, pl.Enum)
    safe = pl.DataFrame([_as_text(column) if column.dtype in texts else column for column in frame])
    names = pl.DataFrame([_as_text(pl.Series(frame.columns)).to_list()], orient="row")
    parts = [names, safe] if header else [safe]
    return "".join(part.write_csv(include_header=False) for part in parts).encode()


def to_json_lines(frame: pl.DataFrame) -> bytes:
    return frame.write_ndjson().encode()


def _as_text(cells: pl.Series) -> pl.Series:
    """The cells, with an apostrophe before each that a spreadsheet would run as a formula."""
    cells = cells.cast(pl.String)
    is_number = cells.str.contains(NUMBER_PATTERNS["."]) | cells.str.contains(NUMBER_PATTERNS[","])
    is_formula = (cells.str.contains(_FORMULA) & ~is_number).fill_null(False)
    return ("'" + cells).zip_with(is_formula, cells).alias(cells.name)
