"""Dates and durations in SPSS, Stata and SAS, which are plain numbers that only their format tells apart."""

import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache, partial

import polars as pl

from bedside.data import DAY
from bedside.tables.durations import duration_column
from bedside.tables.table import ColumnMetadata, TypedColumn

_UNIX_ORIGIN = date(1970, 1, 1)
_SPSS_ORIGIN = date(1582, 10, 14)
# Of Stata and SAS.
_ORIGIN = date(1960, 1, 1)
_DATE = ColumnMetadata(kind="date")
# A code such as 99999999 is no date. It stays as it is, for whoever reads the column to remark on.
_FIRST_DAY = (date(1583, 1, 1) - _UNIX_ORIGIN).days
_LAST_DAY = (date.max - _UNIX_ORIGIN).days


def _dates(numbers: pl.Series, days: pl.Series, shown: str = "%F") -> TypedColumn:
    """The column as ISO 8601 text, given each of its numbers as days since 1970."""
    milliseconds = (days.clip(_FIRST_DAY, _LAST_DAY) * DAY * 1000).round().cast(pl.Int64)
    text = milliseconds.cast(pl.Datetime("ms")).dt.to_string(shown)
    is_date = days.is_between(_FIRST_DAY, _LAST_DAY).fill_null(False)
    return TypedColumn(text.zip_with(is_date, numbers.cast(pl.String)), _DATE)


def _since(origin: date, per_day: int, shown: str, numbers: pl.Series) -> TypedColumn:
    return _dates(numbers, numbers / per_day + (origin - _UNIX_ORIGIN).days, shown)


def _periods(per_year: int, first_year: int, numbers: pl.Series) -> TypedColumn:
    """The first day of each of Stata's weeks, months, quarters, halves or years. A year has 52 weeks."""
    count = pl.first().clip(-1e6, 1e6).floor().cast(pl.Int64)
    year = first_year + count // per_year
    period = count % per_year
    if per_year > 12:
        days = pl.date(year.clip(1, 10_000), 1, 1).cast(pl.Float64) + 7 * period
    else:
        days = pl.date(year.clip(1, 10_000), 1 + period * (12 // per_year), 1).cast(pl.Float64)
    return _dates(numbers, numbers.to_frame().select(days).to_series())


def _stata_clock(numbers: pl.Series) -> TypedColumn:
    """Stata has no format for a duration, so people show one as a time early in 1960."""
    is_duration = (numbers.abs() < 366 * DAY * 1000).all()
    return duration_column(numbers / 1000) if is_duration else _since(_ORIGIN, DAY * 1000, "%F %T", numbers)


def _business_days(numbers: pl.Series) -> TypedColumn:
    """The calendar that would name these days is in another file."""
    return TypedColumn(numbers, _DATE)


# A format may show less than its numbers hold: SAS's YEAR and QTR are days, and SPSS's QYR is seconds.
# SPSS's WKDAY and MONTH are not here, since they hold 1 to 7 and 1 to 12.
_WIDTH = r"\d*(\.\d*)?"
_SAS_DATES = (
    "DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|NENGO|MINGUO|H(EB)?DATE"
    "|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYQZ|WEEK(DAT[EX]|DAY)|(YY)?WEEK[UVW]|WORDDAT[EX]"
    "|(B|E|IS)8601DA|NLDATE[A-Z]*|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)"
)
_SAS_DATETIMES = (
    "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|(B|E|IS)8601(D[NTXZ]|LX)|NLDATM[A-Z]*"
    "|[A-Z]{3}DFDT"
)
_SAS_TIMES_OF_DAY = "TOD|TIMEAMPM|(B|E|IS)8601(T[MXZ]|LZ)|NLTIM(E|AP)"
_READERS: dict[str, dict[str, Callable[[pl.Series], TypedColumn]]] = {
    "SPSS": {
        f"([AEJS]?DATE|QYR|MOYR|WKYR){_WIDTH}": partial(_since, _SPSS_ORIGIN, DAY, "%F"),
        f"(DATETIME|YMDHMS){_WIDTH}": partial(_since, _SPSS_ORIGIN, DAY, "%F %T"),
        f"[DM]?TIME{_WIDTH}": duration_column,
    },
    "Stata": {
        "%-?t?d.*": partial(_since, _ORIGIN, 1, "%F"),
        r"%-?t[cC](HH|Hh|hH|hh|MM|mm|SS|ss|\.s+|[:_.])+": _stata_clock,
        "%-?t[cC].*": partial(_since, _ORIGIN, DAY * 1000, "%F %T"),
        "%-?tw.*": partial(_periods, 52, _ORIGIN.year),
        "%-?tm.*": partial(_periods, 12, _ORIGIN.year),
        "%-?tq.*": partial(_periods, 4, _ORIGIN.year),
        "%-?th.*": partial(_periods, 2, _ORIGIN.year),
        "%-?ty.*": partial(_periods, 1, 0),
        "%-?tb.*": _business_days,
    },
    "SAS": {
        f"(?i)({_SAS_DATES}){_WIDTH}": partial(_since, _ORIGIN, 1, "%F"),
        f"(?i)({_SAS_DATETIMES}){_WIDTH}": partial(_since, _ORIGIN, DAY, "%F %T"),
        f"(?i)({_SAS_TIMES_OF_DAY}){_WIDTH}": partial(_since, _ORIGIN, DAY, "%T"),
        f"(?i)(TIME|HHMM|HOUR|MMSS){_WIDTH}": duration_column,
    },
}


@lru_cache(256)
def time_reader(program: str, display_format: str) -> Callable[[pl.Series], TypedColumn] | None:
    """The function that makes dates or durations of floats in this format, or None if they are neither."""
    return next(
        (read for name, read in _READERS[program].items() if re.fullmatch(name, display_format)), None
    )
