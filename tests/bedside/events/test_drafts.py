import polars as pl
import pytest

from bedside.errors import BadInput
from bedside.events.computing import compute
from bedside.events.definitions import Definitions
from bedside.events.drafts import MAX_DRAFTED, draft_entries
from bedside.events.survey import settled_entries
from bedside.tables.event_files.reading import read_events
from tests.event_lists import ago, defined, entries, event, moments_of

SUBJECTS = list(range(20))


def read(events_of, **columns):
    rows = [each | {"subject_id": subject} for subject in SUBJECTS for each in events_of(subject)]
    moments = moments_of(SUBJECTS, **columns)
    return read_events(pl.DataFrame(rows, infer_schema_length=None), moments.subjects), moments


def ward(subject):
    yield event(24 * 365.25 * (40 + subject), code="MEDS_BIRTH")
    yield event(None, "FM"[subject % 2], "Sex")
    yield event(40, 150 + subject, "Height", unit="cm")
    yield from (event(hours, 60 + hours + subject, "http://loinc.org|8867-4") for hours in range(0, 48, 4))
    yield from (event(hours, ["sinus", "AF"][hours > subject], "ECG//rhythm") for hours in (3, 30))
    if subject % 3 == 0:
        yield event(24 * 200, code="ADMISSION")
    if subject == 0:
        yield event(1, 5, "rare")


def test_each_kind_of_code_gets_variables_that_suit_it():
    events, moments = read(ward, stay_start=[ago(48)] * 20)
    draft = draft_entries(events, moments, taken=["height"])
    labels = {name: entry.label for name, entry in draft.items()}
    assert labels["Heart_rate_mean_24h"] == "Mean Heart rate in the past 24 hours"
    assert labels["ECG_rhythm_last_stay"] == "Latest ECG rhythm in this stay"
    assert labels["ADMISSION_any_1a"] == "Any ADMISSION in the past year"
    codes = [entry.codes for entry in draft.values()]
    assert [codes.count((code,)) for code in ("Sex", "Height", "rare")] == [1, 1, 0]
    assert draft["Height_2"].unit == "cm"
    values = compute(Definitions(draft), events, moments).values
    assert [values[name].at(1) for name in ("age", "Sex", "ADMISSION_any_1a")] == [41, "M", "no"]


def test_without_stays_windows_fit_the_events():
    assert {entry.within for name, entry in draft_entries(*read(ward)).items() if "Heart" in name} == {
        "3d",
        "24h",
    }


def test_later_events_do_not_shape_the_draft():
    def with_later(subject):
        yield from ward(subject)
        yield event(-1, code="MEDS_DEATH")
        yield event(1, code="BILLED", known_at=ago(-50))
        yield from (event(-hours, hours, "Height", unit="m") for hours in range(1, 9))

    assert draft_entries(*read(with_later)) == draft_entries(*read(ward))


def test_a_draft_is_bounded_and_covers_every_code_first():
    draft = draft_entries(
        *read(lambda subject: (event(k % 7, k + subject, f"c{k // 3}") for k in range(300)))
    )
    assert len(draft) == MAX_DRAFTED
    assert len({entry.codes for entry in draft.values()}) == 100


def test_no_earlier_events_is_refused():
    with pytest.raises(BadInput, match="No code occurs before the prediction"):
        draft_entries(*read(lambda subject: [event(-1, 1)]))
    strangers = moments_of([98, 99])
    events = read_events(pl.DataFrame([event(1, 1, subject_id=1, unit="g")]), strangers.subjects)
    with pytest.raises(BadInput, match="Compare the files' ids"):
        draft_entries(events, strangers)
    assert compute(defined({"v": {"codes": ["x"]}}), events, strangers).derivation("v").value is None


def test_a_cohort_settles_units_and_look_backs():
    def events_of(subject):
        yield event(1, 70, "w", unit="kg" if subject else "lb")
        yield event(2, subject or "clotted", "k")
        yield event(1, 2.5, "http://loinc.org|1-1")
        yield event(1, "never", "http://loinc.org|2-2")

    first = {"codes": ["k"], "take": "first", "within": "ever"}
    bound = {name: {"fhir": {"observation": [f"http://loinc.org|{name}"]}} for name in ("1-1", "2-2")}
    settled = settled_entries(entries({"w": {"codes": ["w"]}, **bound, "k": first}), *read(events_of))
    assert settled["k"].kind == "number"
    assert settled["w"].unit == "kg"
    assert [Definitions(settled).windows.records["reach"][k] // 86_400e6 == 365 for k in (1, 2)] == [
        True,
        False,
    ]
