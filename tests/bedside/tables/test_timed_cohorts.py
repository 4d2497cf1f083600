import polars as pl
import pytest

from bedside.data.schema import Schema
from bedside.errors import BadInput
from tests.tables import findings, read_cohort, ward

# Ten patients leave at each of these times.
TIMES = [1, 2, 3, 4, 5, 6]
STATUSES = ["alive", "dead", "transplant", "dead", "alive", "alive"]


def read(columns=None, **reading):
    frame = pl.DataFrame(ward(**{"months": TIMES, "died": STATUSES} | (columns or {})), strict=False)
    return read_cohort(frame, "died", **{"time": "months", "horizons": (4, 2)} | reading)


def test_the_report_gives_follow_up_censoring_and_incidence():
    cohort, report = read(dictionary={"outcome": {"time_unit": "mo"}})
    outcome, follow_up = cohort.schema.outcome, report["follow_up"]
    assert (outcome.classes, outcome.event, outcome.horizon_days) == (
        ("dead", "transplant", "event_free"),
        "dead",
        122,
    )
    assert report["classes"] == {"dead": 20, "transplant": 10, "alive": 30}
    assert (follow_up["censored_rows"], follow_up["median"], follow_up["longest"]) == (30, 5, 6)
    main, second = follow_up["horizons"]
    assert (main["followed"], main["lost"], second["horizon"]) == (30, 10, 2)
    assert main["probabilities"] == pytest.approx({"dead": 0.4, "transplant": 0.2, "event_free": 0.4})
    assert cohort.base_rates == pytest.approx([0.4, 0.2, 0.4])
    assert follow_up["curve"]["risks"]["dead"][follow_up["curve"]["times"].index(2)] == pytest.approx(0.2)
    assert "months" not in cohort.schema.columns
    assert Schema.model_validate(cohort.schema.model_dump(exclude_defaults=True)) == cohort.schema


def test_a_row_with_no_time_or_no_status_is_left_out_and_counted():
    cohort, report = read({"months": [None, *(TIMES * 10)[1:]], "died": [*(STATUSES * 10)[:-1], None]})
    assert (report["rows_left_out"], cohort.times[:2].tolist()) == (2, [2, 3])
    assert "2 rows with no status or no time" in findings(report, "no_outcome")[None]


def test_a_cohort_in_which_nobody_was_censored():
    assert read({"died": ["dead"]})[1]["classes"] == {"dead": 60, "censored": 0}


def test_losses_that_are_left_to_compete_are_a_finding():
    report = read({"died": ["alive", "dead", "lost"]}, censored="alive")[1]
    assert "'lost' counts as a competing event" in findings(report, "follow_up")["died"]


def test_status_1_and_2_needs_its_censored_class():
    assert read({"died": [1, 2]}, censored="1")[0].schema.outcome.statuses == ("2", "1")


@pytest.mark.parametrize(
    ("columns", "reading", "field", "cause"),
    [
        ({"months": [-1, 2, 3, 4]}, {}, "time", "negative in 15 rows"),
        ({"months": ["2024-01-01", "2024-02-03"]}, {}, "time", "not a date"),
        ({"months": [20240101, 20240203, 20240405]}, {}, "time", "not a date"),
        ({}, {"time": "month"}, "time", "Did you mean 'months'"),
        ({}, {"time": "died"}, "time", "one column"),
        ({}, {"time": None}, "time", "needs a time"),
        ({}, {"horizons": ()}, "horizon", "give a horizon"),
        ({}, {"horizons": (0,)}, "horizon", "greater than 0"),
        ({}, {"horizons": (2, 7)}, "horizon", "past all follow-up, which ends at 6"),
        (
            {"months": [*TIMES * 9, *[9] * 6]},
            {"horizons": (8,)},
            "horizon",
            "Too few.*6, where 10.*at most 6",
        ),
        ({}, {"horizons": (1.5,)}, "horizon", "No patient has the event"),
        ({}, {"censored": "lost"}, "censored", "'lost' is not a class"),
        ({"died": [1, 2]}, {}, "censored", "Give the censored class"),
        ({}, {"event": "alive"}, "event", "both the event and the censored"),
        ({"died": ["alive"]}, {}, "outcome", "only one class"),
        ({}, {"group": "died"}, "group", "it is the outcome"),
        (
            {},
            {"dictionary": {"outcome": {"time_unit": "a", "horizon_days": 28}}},
            "dictionary.outcome.horizon_days",
            "1,461 days",
        ),
    ],
)
def test_bad_input_names_its_field_and_cause(columns, reading, field, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        read(columns, **reading)
    assert refusal.value.faults[0].field == field


@pytest.mark.parametrize("name", ["os_censored", "Survive", "event_free"])
def test_zero_is_not_taken_as_censored_where_the_name_says_the_opposite(name):
    frame = pl.DataFrame(ward(months=TIMES, died=None, **{name: [0, 1]}))
    with pytest.raises(BadInput, match="Give the censored class"):
        read_cohort(frame, name, time="months", horizons=(4,))


def test_a_column_of_censoring_flags_is_not_guessed_at():
    with pytest.raises(BadInput, match="Give the censored class"):
        read_cohort(pl.DataFrame(ward(t=TIMES, CNSR=[0, 1])), "CNSR", time="t", horizons=(3,))
