from datetime import datetime

import pytest

from bedside.monitoring.outcome_files import read_outcomes
from bedside.tables.options import ReadingOptions


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2031-03-28", "2031-03-28 23:59:59"),
        ("2031/03/28", "2031-03-28 23:59:59"),
        ("2031/3/28 14:05", "2031-03-28 14:05:00"),
        ("28.03.2031 9:05:30", "2031-03-28 09:05:30"),
        ("3/28/2031 2:05 PM", "2031-03-28 14:05:00"),
        ("3/28/2031 12:05 AM", "2031-03-28 00:05:00"),
        ("28MAR2031:14:05:00", "2031-03-28 14:05:00"),
    ],
)
def test_a_written_date_keeps_its_time_of_day(tmp_path, written, meant):
    (file := tmp_path / "outcomes.csv").write_text(f"reference,outcome,at\na,yes,{written}\n")
    (reported,) = read_outcomes(file, ReadingOptions())
    assert int(reported.at) == datetime.fromisoformat(meant).timestamp()
