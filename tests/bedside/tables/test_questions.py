"""What is certain is done, what is unsure is asked, and what could be badly wrong is refused.

Each threshold is tried from both sides, on values that carry no English name.
"""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import bedside
from bedside.data.cohort_report import Unsettled
from bedside.data.patient_check import PatientCheck
from bedside.errors import BadInput
from bedside.tables.cohort_reading import CohortReading, apply_choice
from bedside.tables.cohorts import load_cohort
from bedside.tables.dictionaries import draft_dictionary, read_dictionary
from tests.tables import cells_of, findings, questions

ROWS = 600
RANDOM = np.random.default_rng(0)
AGE = RANDOM.normal(65, 10, ROWS).round()
NOISE = RANDOM.normal(size=ROWS)
DEATH = RANDOM.exponential(900, ROWS).round() + 1
END = RANDOM.uniform(300, 1500, ROWS).round()
DAYS = np.minimum(DEATH, END)
DIED = (DEATH <= END).astype(int)
TIMED = {"time": "days", "horizons": [365]}


def table(**more):
    columns = {"age": AGE, "mass": np.roll(AGE, 1) + 10.5, "died": DIED} | more
    return pl.DataFrame({name: cells for name, cells in columns.items() if cells is not None}, strict=False)


def read(frame, outcome="died", **stated):
    return load_cohort(frame, CohortReading.of(outcome=outcome, **stated))


def cycle(*cells):
    return [cells[row % len(cells)] for row in range(ROWS)]


def standing(cohort, name):
    """Whether the column predicts, and whether it is asked about."""
    return name in cohort.schema.columns, name in questions(cohort.report)


def with_auc(auc):
    """A number whose AUC for death is this, by the binormal model."""
    values = np.empty(ROWS)
    for side in (0, 1):
        count = int((side == DIED).sum())
        scores = np.random.default_rng(side).permutation(norm.ppf((np.arange(count) + 0.5) / count))
        values[side == DIED] = scores + side * 2**0.5 * norm.ppf(auc)
    return values


def statuses(other):
    return np.where(DIED, "dead", cycle("alive", "alive", other))


UNSURE = {
    "good class": (table(died=None, curado=DIED), {"outcome": "curado"}),
    "initials": (table(died=np.where(DIED, "K", "E")), {}),
    "withdrew": (table(days=DAYS, died=statuses("withdrew")), TIMED),
    "untimed": (table(v1=DAYS), {"dictionary": {"outcome": {"horizon_days": 365}}}),
    "horizon in days": (table(days=DAYS), {"dictionary": {"outcome": {"horizon_days": 365}}}),
    "exit age": (table(days=DAYS, v1=AGE + DAYS / 365), TIMED),
    "strong": (table(V1=with_auc(0.97)), {"dictionary": {"variables": {"v1": {"label": "Cycles"}}}}),
    "id": (table(v1=np.random.default_rng(1).choice(90_000, ROWS, replace=False) + 10_000), {}),
    "time of 0": (table(days=np.where((DIED == 0) & (NOISE > 0.7), 0, DAYS)), TIMED),
    "few dates": (table(v1=cycle(44927, 44958, 44986)), {}),
    "no time": (table(days=np.where((DIED == 0) & (NOISE > 0.7), np.nan, DAYS)), TIMED),
}


@pytest.mark.parametrize("case", UNSURE)
def test_any_choice_closes_its_question(case):
    frame, stated = UNSURE[case]
    reading = CohortReading.of(**{"outcome": "died"} | stated)
    asked = load_cohort(frame, reading).report["questions"]
    assert asked
    for question in asked:
        for choice in question["choices"]:
            left = load_cohort(frame, apply_choice(reading, choice)).report["questions"]
            assert (question["kind"], question["variable"]) not in [(q["kind"], q["variable"]) for q in left]


@pytest.mark.parametrize("case", UNSURE)
def test_a_written_plan_gives_the_same_cohort_and_asks_until_its_marks_are_removed(case):
    frame, stated = UNSURE[case]
    reading = CohortReading.of(**{"outcome": "died"} | stated)
    first = load_cohort(frame, reading)
    written = draft_dictionary(first.report, reading.dictionary).model_dump_json(exclude_defaults=True)
    for text, asked in ((written, questions(first.report)), (written.replace('e":true', 'e":false'), {})):
        again = load_cohort(frame, reading.model_copy(update={"dictionary": read_dictionary(text)}))
        assert questions(again.report) == asked
        assert again.table.equals(first.table)
        assert again.schema.outcome.event == first.schema.outcome.event


def test_a_clean_table_has_no_question_and_an_open_one_is_a_warning(recwarn):
    assert bedside.read_cohort(table(), "died").report["questions"] == []
    assert not recwarn
    with pytest.warns(bedside.ReadingWarning, match="'0' was taken as the event"):
        bedside.read_cohort(table(died=None, survived=1 - DIED), "survived")


def test_only_listed_variables_predict_if_others_are_ignored():
    cohort = read(table(), dictionary={"others": "ignored", "variables": {"mass": {}}})
    assert cohort.table.columns == ["mass", "died"]


@pytest.mark.parametrize(
    ("auc", "expected"),
    [(0.94, (True, False)), (0.96, (True, True)), (0.99, (True, True)), (0.999, (False, True))],
)
def test_a_number_that_nearly_gives_the_outcome_away(auc, expected):
    assert standing(read(table(v1=with_auc(auc))), "v1") == expected


@pytest.mark.parametrize(("every", "expected"), [(8, (True, False)), (12, (True, True)), (50, (False, True))])
def test_a_category_that_nearly_gives_the_outcome_away(every, expected):
    assert standing(read(table(v1=DIED ^ (np.arange(ROWS) % every == 0))), "v1") == expected


def test_one_strong_variable_among_several_is_only_a_finding():
    report = read(table(v1=with_auc(0.96), v2=with_auc(0.955), v3=with_auc(0.94))).report
    assert (report["questions"], set(findings(report, "strong_variable"))) == ([], {"v1", "v2"})


@pytest.mark.parametrize(
    ("auc", "expected"), [(0.64, (True, False)), (0.7, (True, True)), (0.8, (False, True))]
)
def test_a_number_that_is_shorter_at_the_event(auc, expected):
    assert standing(read(table(v1=1000 * norm.cdf(-with_auc(auc)))), "v1") == expected


@pytest.mark.parametrize(("blur", "expected"), [(100, (False, True)), (600, (True, False))])
def test_a_number_that_gives_away_the_follow_up_of_censored_patients(blur, expected):
    entry_year = 2020 - (END + blur * NOISE) / 365
    assert standing(read(table(days=DAYS, v1=entry_year), **TIMED), "v1") == expected


@pytest.mark.parametrize(("blur", "expected"), [(0.1, (False, True)), (1, (True, False))])
def test_the_later_of_two_ages_whose_gap_is_the_follow_up(blur, expected):
    cohort = read(table(days=DAYS, v1=AGE + DAYS / 365 + blur * NOISE), **TIMED)
    assert (standing(cohort, "v1"), standing(cohort, "age")) == (expected, (True, False))


def test_late_entry_is_asked_about_but_not_a_number_of_the_same_size():
    entry = DAYS * norm.cdf(NOISE)
    assert "entered the study" in read(table(days=DAYS, v1=entry), **TIMED).report["questions"][0]["message"]
    assert not read(table(days=DAYS, v1=np.roll(entry, 1)), **TIMED).report["questions"]


@pytest.mark.parametrize(("divisor", "is_asked"), [(1, True), (40, False)])
def test_two_dates_look_timed_unless_they_span_only_a_stay(divisor, is_asked):
    start = np.datetime64("2018-01-01") + np.arange(ROWS)
    report = read(table(v1=start.astype(str), v2=(start + (DAYS // divisor).astype(int)).astype(str))).report
    assert questions(report) == ({"died": "untimed"} if is_asked else {})


@pytest.mark.parametrize("each", [2, 20, 21, 24, 50])
@pytest.mark.parametrize("name", ["patient_id", "potilas"])
def test_an_id_that_repeats_is_grouped_at_any_count_of_rows(name, each):
    whose = np.random.default_rng(2).permutation(np.repeat(np.arange(40), each))
    frame = pl.DataFrame({name: 5000 + 37 * whose, "age": AGE[whose] + 0.5, "died": DIED[whose]})
    cohort = read(frame)
    assert (cohort.report["group"], cohort.report["rows"], cohort.report["patients"]) == (name, 40 * each, 40)
    assert cohort.table[name].equals(frame[name])


def test_real_predictors_with_the_names_of_ids_and_times_are_used():
    real = {"LVID": (48 + 5 * NOISE).round(), "T": 37 + NOISE / 2, "PID": cycle("none", "mild", "severe")}
    cohort = read(table(died=None, status=1 - DIED, **real), "status")
    assert (cohort.schema.ignored, cohort.schema.group, cohort.report["questions"]) == ((), None, [])


@pytest.mark.parametrize("name", ["censor", "censorship", "OS_censor", "alive_flag", "zensiert"])
def test_a_censoring_flag_is_refused_until_a_choice_is_made(name):
    frame = table(days=DAYS, died=None, **{name: 1 - DIED})
    reading = CohortReading.of(outcome=name, **TIMED)
    with pytest.raises(Unsettled) as refusal:
        load_cohort(frame, reading)
    choice = pickle.loads(pickle.dumps(refusal.value)).question["choices"][1]
    assert load_cohort(frame, apply_choice(reading, choice)).report["classes"]["0"] == DIED.sum()


def test_a_flag_of_any_name_is_doubted_as_its_events_come_later():
    def flagged(auc):
        return read(table(days=1000 * norm.cdf(with_auc(auc)), died=None, v1=DIED), "v1", **TIMED).report

    assert (questions(flagged(0.57)), questions(flagged(0.65))) == ({}, {"v1": "censored"})
    with pytest.raises(Unsettled, match="followed for longer"):
        flagged(0.8)


@pytest.mark.parametrize(("ones", "is_asked"), [(11, False), (14, True)])
def test_a_flag_of_unknown_name_that_most_patients_have(ones, is_asked):
    flags = cycle(*[1] * ones, *[0] * (20 - ones))
    assert bool(read(table(died=None, v1=flags), "v1").report["questions"]) == is_asked
    assert not read(table(died=flags)).report["questions"]


@pytest.mark.parametrize(
    ("other", "competes", "is_asked"),
    [
        ("withdrew", False, True),
        ("Alive with disease", False, True),
        ("muutti", True, True),
        ("lost to follow-up", False, False),
        ("transplant", True, False),
    ],
)
def test_a_third_status(other, competes, is_asked):
    cohort = read(table(days=DAYS, died=statuses(other)), **TIMED)
    assert (other in cohort.schema.outcome.classes, bool(cohort.report["questions"])) == (competes, is_asked)
    stated = read(table(days=DAYS, died=statuses(other)), censored=["alive", other], **TIMED)
    assert stated.report["classes"] == {"dead": DIED.sum(), "alive": ROWS - DIED.sum()}


def test_a_lower_bound_on_the_time_is_event_free_then():
    cohort = read(table(days=[">730" if days > 730 else str(days) for days in DAYS]), **TIMED)
    assert cohort.report["classes"]["1"] == (DIED & (DAYS <= 730)).sum()


def test_rows_with_no_time_are_refused_asked_about_or_left_out():
    def blank(where):
        return read(table(days=np.where(where, np.nan, DAYS)), **TIMED).report

    assert not blank(NOISE > 0.7)["questions"]
    assert questions(blank((DIED == 0) & (NOISE > 0.3))) == {"days": "no_time"}
    with pytest.raises(BadInput, match="every risk wrong"):
        blank((DIED == 0) & (NOISE > -0.3))


def test_start_stop_rows_are_refused_but_not_visits_with_their_own_follow_up():
    rows = [(k, start) for k in range(100) for start in range(0, int(DAYS[k]), 180)]
    whose, start = np.array(rows).T
    stop = np.minimum(start + 180, DAYS[whose])
    died = DIED[whose] * (stop == DAYS[whose])
    frame = pl.DataFrame({"id": whose, "age": AGE[whose], "v1": start, "days": stop, "died": died})
    for columns in (frame, frame.drop("id"), frame.drop("v1")):
        with pytest.raises(BadInput, match="start-stop"):
            read(columns, **TIMED)
    assert read(frame.with_columns(days=DAYS[whose] - start, died=DIED[whose]), **TIMED).schema.group == "id"


def test_other_layouts_are_named():
    is_baseline = pl.int_range(ROWS) % 2 == 0
    visits = table(v1=NOISE).with_columns(
        pl.when(is_baseline).then(pl.col("age", "mass")), pl.when(~is_baseline).then(pl.col("died"))
    )
    with pytest.raises(BadInput, match="a row for each visit"):
        read(visits)
    assert questions(read(visits.with_columns(mass=AGE, v2=np.roll(NOISE, 1))).report) == {"age": "variable"}
    whose = np.arange(ROWS) // 6
    long = pl.DataFrame({"id": whose, "v1": cycle("K", "Na", "pH"), "died": DIED[whose]})
    with pytest.raises(Unsettled, match="long list of events"):
        read(long.with_columns(v2=np.array(cycle(4, 140, 7)) + NOISE / 5))
    assert read(long.with_columns(v2=10 + NOISE)).column("v1")[0].levels == ("K", "Na", "pH")


def test_numbers_named_as_codes_are_a_category_and_a_level_with_no_event_is_a_finding():
    codes = np.where((DIED == 0) & (NOISE > 1), 11, cycle(*range(12, 34)))
    cohort = read(table(disposition_id=codes, score=codes + NOISE))
    assert len(cohort.column("disposition_id")[0].levels) == 23
    assert "'11'" in findings(cohort.report, "no_events")["disposition_id"]


def test_too_many_codes_are_pooled_by_prefix_for_a_cohort_and_a_patient():
    codes = [
        f"I{50 + row % 3}.{row % 100}" if row % 2 else f"K{row % 97:02}.{row % 7}" for row in range(ROWS)
    ]
    cohort = read(table(icd10=codes))
    assert cohort.column("icd10")[0].levels == ("I50", "I51", "I52", "other")
    check = PatientCheck(cohort.schema)
    given = [
        cells_of(cohort, "icd10", check.check({"icd10": code})[None])[0] for code in ("I51.777", "Z99", "NA")
    ]
    assert given == ["I51", "other", None]
    assert read(table(icd10=codes), dictionary=draft_dictionary(cohort.report)).table.equals(cohort.table)
    stated = read(
        table(icd10=codes), dictionary={"variables": {"icd10": {"levels": {"I5*": "heart", "*": "rest"}}}}
    )
    assert cells_of(stated, "icd10")[:2] == ["rest", "heart"]


@pytest.mark.parametrize(
    ("usual", "odd", "kind"),
    [
        (7.4 + NOISE / 10, 94, "implausible"),
        (7.4 + NOISE / 10, 6.6, None),
        (170 + 9 * NOISE, 1.8, "implausible"),
        (170 + 9 * NOISE, 120, None),
        (np.exp(NOISE), 90, None),
        (cycle(0, 1, 2, 3, 4), -1, "spike"),
        (cycle(-2, 0, 1, 2, 3), -1, None),
    ],
)
def test_one_value_that_does_not_belong(usual, odd, kind):
    report = read(table(v1=[float(odd), *map(float, usual[1:])])).report
    assert [each["kind"] for each in report["findings"] if each["variable"] == "v1"] == [kind] * bool(kind)


@pytest.mark.parametrize(("repeats", "is_found"), [(5, False), (8, True)])
def test_repeated_rows_are_a_finding_from_one_in_a_hundred(repeats, is_found):
    frame = table(**{f"v{k}": np.roll(NOISE, k) for k in range(4)})
    assert bool(findings(read(pl.concat([frame, frame[:repeats]])).report, "repeated_rows")) == is_found


@pytest.mark.parametrize(("rare", "is_found"), [("urology", False), ("virolgy", True)])
def test_a_slip_is_one_letter(rare, is_found):
    report = read(table(v1=[rare, *cycle("virology", "surgery")[1:]])).report
    assert bool(findings(report, "similar_levels")) == is_found


def test_an_unknown_outcome_is_none_unless_its_kind_is_stated():
    frame = table(died=cycle("Dead", "Alive", "Alive", "Unknown"))
    assert read(frame).report["classes"] == {"Alive": 300, "Dead": 150}
    assert len(read(frame, dictionary={"variables": {"died": {"kind": "category"}}}).report["classes"]) == 3


def test_a_missing_code_that_matches_no_cell_is_a_finding():
    entries = {"age": {"missing": ["0, 999"]}, "mass": {"missing": [float(AGE[0]) + 10.5]}}
    assert list(findings(read(table(), dictionary={"variables": entries}).report, "unused_missing")) == [
        "age"
    ]


def test_levels_are_held_in_their_order():
    pain = cycle("mild", "none", "severe", "none")
    cohort = read(table(pain=pain), dictionary={"variables": {"pain": {"order": ["None", "mild", "severe"]}}})
    assert (cohort.column("pain")[0].levels, cells_of(cohort, "pain")) == (("none", "mild", "severe"), pain)
    assert cohort.report["distributions"]["pain"] == [300, 150, 150]


@pytest.mark.parametrize(
    ("entry", "died", "cause"),
    [
        ({"order": ["a", "b"]}, DIED, "each of its levels once"),
        ({"order": ["a", "b", "c", "d"]}, DIED, "each of its levels once"),
        ({"direction": "up"}, DIED, 'give its levels an "order"'),
        ({"direction": "up", "order": ["a", "b", "c"]}, cycle(0, 1, 2, 3), "two classes"),
    ],
)
def test_a_bad_order_or_direction_is_refused(entry, died, cause):
    with pytest.raises(BadInput, match=cause):
        read(table(v1=cycle("a", "b", "c"), died=died), dictionary={"variables": {"v1": entry}})


@pytest.mark.parametrize(("auc", "is_found"), [(0.55, False), (0.6, True)])
def test_a_direction_that_the_data_clearly_contradict_is_a_finding(auc, is_found):
    report = read(table(v1=with_auc(auc)), dictionary={"variables": {"v1": {"direction": "down"}}}).report
    assert bool(findings(report, "direction")) == is_found


@pytest.mark.parametrize(("every", "expected"), [(8, (True, False)), (12, (False, True))])
def test_blanks_that_nearly_give_the_outcome_away(every, expected):
    is_blank = DIED ^ (np.arange(ROWS) % every == 0)
    assert standing(read(table(v1=np.where(is_blank, np.nan, NOISE))), "v1") == expected


@pytest.mark.parametrize(("every", "expected"), [(3, (False, False)), (5, (False, True))])
def test_the_time_to_another_event_is_certain_if_it_often_equals_the_follow_up(every, expected):
    other = np.where(np.arange(ROWS) % every == 0, DAYS, DAYS * norm.cdf(NOISE))
    assert standing(read(table(days=DAYS, v1=other), **TIMED), "v1") == expected


@pytest.mark.parametrize(("count", "is_category"), [(50, True), (51, False)])
def test_many_values_under_the_name_of_an_id_group_the_rows(count, is_category):
    cohort = read(table(source_id=cycle(*range(100, 100 + count))))
    assert (cohort.schema.group is None, "source_id" in cohort.schema.columns) == (is_category, is_category)


def test_a_leak_is_found_among_thousands_of_columns():
    genes = {f"g{k}": cells for k, cells in enumerate(np.random.default_rng(3).normal(size=(1500, ROWS)))}
    assert questions(read(table(days=DAYS, **genes, v1=2020 - END / 365), **TIMED).report) == {
        "v1": "follow_up"
    }


def test_a_declared_order_may_have_a_level_whose_rows_have_no_outcome():
    frame = table(died=[None, *DIED[1:].tolist()], pain=["awful", *cycle("none", "mild")[1:]])
    frame = frame.cast({"pain": pl.Enum(["none", "mild", "awful"])})
    assert read(frame).column("pain")[0].levels == ("none", "mild")


def test_a_file_sorted_by_its_follow_up_still_looks_timed():
    assert questions(read(table(futime=5 + 3 * np.arange(ROWS))).report) == {"futime": "untimed"}


@pytest.mark.parametrize(
    ("share_of_events", "survivors", "is_asked"), [(0.25, 0, True), (0.15, 0, False), (0.25, 4, False)]
)
def test_a_level_that_amounts_to_the_event_is_asked_about(share_of_events, survivors, is_asked):
    destino = np.random.default_rng(1).choice(["a", "b", "c"], ROWS)
    destino[np.flatnonzero(DIED)[: int(share_of_events * DIED.sum())]] = "d"
    destino[np.flatnonzero(1 - DIED)[:survivors]] = "d"
    assert standing(read(table(destino=destino)), "destino") == (True, is_asked)


def test_a_time_of_zero_in_those_with_no_event_is_taken_as_no_time():
    def zero(where):
        return read(table(days=np.where(where, 0, DAYS)), **TIMED).report

    assert not zero((DIED == 0) & (NOISE > 1.6))["questions"]
    assert questions(zero((DIED == 0) & (NOISE > 0.3))) == {"days": "no_time"}
    with pytest.raises(BadInput, match=r"is 0 in .* every risk wrong"):
        zero((DIED == 0) & (NOISE > -0.3))
    # Deaths on the first day, and times that are rounded down for everyone.
    assert not zero((DIED == 1) & (NOISE > 0))["questions"]
    assert not zero(NOISE > 0.3)["questions"]


def test_two_unclear_statuses_can_both_be_chosen_as_censored():
    def offered(question):
        return [set(choice["states"]["censored"]) for choice in question["choices"]]

    unclear = np.where(DIED, "dead", cycle("alive", "muutti", "katosi"))
    (question,) = read(table(days=DAYS, died=unclear), **TIMED).report["questions"]
    assert {"alive", "muutti", "katosi"} in offered(question)
    with pytest.raises(Unsettled) as refusal:
        read(table(days=DAYS, died=np.where(DIED, "dead", cycle("muutti", "katosi"))), **TIMED)
    assert {"muutti", "katosi"} in offered(refusal.value.question)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((44927, 44958, 44986), (False, True)),
        ((44900, 44950, 44980), (True, False)),
        ((35001, 44958, 50986), (True, False)),
    ],
)
def test_a_few_numbers_that_could_be_a_spreadsheets_dates(values, expected):
    assert standing(read(table(v1=cycle(*values))), "v1") == expected


@pytest.mark.parametrize("step", [1, 3])
def test_a_follow_up_time_that_rises_evenly_is_no_row_number(step):
    rising = 1 + step * np.arange(ROWS)
    assert questions(read(table(futime=rising)).report) == {"futime": "untimed"}
    assert "untimed" not in questions(read(table(v1=rising)).report).values()


def test_leaving_out_a_possible_follow_up_time_asks_whether_the_table_is_timed():
    def asked(auc):
        frame = table(v1=1000 * norm.cdf(-with_auc(auc)))
        return questions(read(frame, dictionary={"variables": {"v1": {"kind": "ignored"}}}).report)

    assert (asked(0.64), asked(0.7)) == ({}, {"v1": "untimed"})


@pytest.mark.parametrize("said", [{"censored": ["0"]}, {"time_unit": "d"}])
def test_a_dictionary_for_a_timed_outcome_asks_for_the_time(said):
    assert questions(read(table(), dictionary={"outcome": said}).report) == {"died": "untimed"}


def test_rows_that_repeat_within_a_patient_are_no_finding():
    frame = table(patient_id=np.arange(ROWS), **{f"v{k}": np.roll(NOISE, k) for k in range(4)})
    assert not findings(read(pl.concat([frame, frame])).report, "repeated_rows")
    renumbered = frame.with_columns(pl.col("patient_id") + ROWS)
    assert findings(read(pl.concat([frame, frame, renumbered])).report, "repeated_rows")


def test_rows_in_runs_with_no_id_are_asked_about_but_not_a_sorted_table():
    def with_second_visits(share):
        frame = table(mass=None)[np.repeat(np.arange(ROWS), 1 + (np.arange(ROWS) < share * ROWS))]
        return frame.with_columns(v1=np.random.default_rng(3).normal(size=len(frame)))

    assert not read(with_second_visits(0.25)).report["questions"]
    reading = CohortReading.of(outcome="died")
    (question,) = load_cohort(with_second_visits(0.45), reading).report["questions"]
    assert question["kind"] == "no_id"
    assert not load_cohort(with_second_visits(0.45), apply_choice(reading, question["choices"][0])).report[
        "questions"
    ]
    for order in (["age", "died"], ["died", "age"]):
        assert not read(table().sort(order)).report["questions"]


def test_a_differential_diagnosis_needs_no_event():
    frame = table(died=None, cause=cycle("clot", "bleed", "clot", "bleed", "mimic"))
    reading = CohortReading.of(outcome="cause")
    (question,) = load_cohort(frame, reading).report["questions"]
    cohort = load_cohort(frame, apply_choice(reading, question["choices"][-1]))
    assert cohort.report["questions"] == []
    assert bedside.fit(cohort, "logistic").explain({"age": 60})["event"] in ("clot", "bleed")
