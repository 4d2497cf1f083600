import json
import random

import numpy as np
import pytest

from bedside.data.schema import Schema
from bedside.errors import BadInput
from tests.tables import as_csv, as_rows, cells_of, findings, variable, ward


def test_none_is_a_level_and_marks_are_listed(files):
    marks = ["", "NA", "n/a", "NaN", "NULL", "?", "."]
    cohort, report = files.read(ward(smoker=["None", "No", "Never", "Unknown", *marks], urea=[1, 2, 3, "?"]))
    assert cells_of(cohort, "smoker")[:11] == ["None", "No", "Never", "Unknown", *[None] * 7]
    assert variable(report, "urea") == {
        "name": "urea",
        "kind": "number",
        "missing": 15,
        "missing_marks": ["?"],
        "range": [1, 3],
    }
    assert set(report["missing_marks"]) == set(marks) - {""}


def test_spellings_of_a_level_are_one_level(files):
    _, report = files.read(
        ward(sex=["male", "Male", "male ", "ＭＡＬＥ", "Female"], cpr=["1", "1.0", "0", "-0"])
    )
    assert variable(report, "sex")["levels"] == ["Female", "male"]
    assert variable(report, "cpr")["levels"] == ["0", "1"]


def test_numbered_levels_are_in_numeric_order_and_survive_storage(files):
    cohort, _ = files.read(ward(grade=["10", "2.0", "Unknown", "1"]))
    stored = Schema.model_validate_json(cohort.schema.model_dump_json())
    assert stored.variables[-1].levels == ("1", "2", "10", "Unknown")


def test_range_and_middle_98_percent(files):
    columns = ward(500)
    age = files.read(columns)[0].schema.variables[0]
    assert [age.range[0], *age.usual, age.range[1]] == pytest.approx(
        np.percentile(columns["age"], [0, 1, 99, 100])
    )


def test_bounds_and_stray_words_leave_a_number_a_number(files):
    cohort, report = files.read(ward(crp=["<0.01", ">500", "haemolysed", *np.arange(1, 30, 0.5)]))
    assert cells_of(cohort, "crp")[:4] == [0.01, 500, None, 1]
    assert "2 cells ('<0.01', '>500')" in findings(report, "bounds")["crp"]
    assert "'haemolysed'" in findings(report, "stray_text")["crp"]


def test_a_column_of_bands_is_a_category(files):
    assert variable(files.read(ward(po2=[">60", "<=60"]))[1], "po2")["levels"] == ["<=60", ">60"]


def test_a_unit_in_every_cell_becomes_the_unit(files):
    cohort, report = files.read(ward(weight=[f"{kilos}.5 kg" for kilos in range(50, 80)]))
    assert cells_of(cohort, "weight")[:2] == [50.5, 51.5]
    assert variable(report, "weight")["unit"] == "kg"


@pytest.mark.parametrize(
    ("separator", "cells", "other", "expected", "is_queried"),
    [
        (",", ["1,234", "12.5"], 7, 1234, False),
        (",", ["1,234", "1,234,567"], 7, 1234, False),
        (";", ["1,234", "0,500"], 7, 1.234, False),
        (";", ["1.234", "2.345,5"], 7, 1234, False),
        (";", ["1 234,5", "12"], 7, 1234.5, False),
        (",", ["1.234", "987"], 7, 1.234, False),
        (",", ["1.234", "2,5", "0.5"], 7, 1.234, False),
        (";", ["1.234", "987"], "7.5", 1.234, False),
        (";", ["1.234", "987"], "7,5", 1234, True),
        (";", ["1,234", "987"], "7,5", 1.234, True),
        (",", ["1,234", "987"], "7.5", 1234, True),
    ],
)
def test_marks_in_numbers(files, separator, cells, other, expected, is_queried):
    columns = ward(urea=[other, 8, 9], count=[*cells, 5], died=["yes", "no", "no", "yes", "no"])
    cohort, report = files.read(as_csv(as_rows(columns), delimiter=separator))
    assert cells_of(cohort, "count")[0] == expected
    assert ("count" in findings(report, "ambiguous_number")) == is_queried


@pytest.mark.parametrize(("separator", "cell", "thousands"), [(",", "1,234", "."), (";", "1.234", ",")])
def test_a_number_that_nothing_settles_is_refused_until_the_dictionary_does(
    files, separator, cell, thousands
):
    content = as_csv(as_rows(ward(urea=None, count=[cell, 987, 5])), delimiter=separator)
    with pytest.raises(BadInput, match=r"'count' is ambiguous: it may mean 1\.234 or 1234"):
        files.read(content)
    assert cells_of(files.read(content, count={"decimal": thousands})[0], "count")[0] == 1234


SHUFFLED = random.Random(0).sample(range(60), 60)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("n", list(range(1, 61)), "row number"),
        ("", SHUFFLED, "row number"),
        ("n", [500 + 3 * row for row in range(60)], "row number"),
        ("PatientID", [row // 6 for row in range(60)], "record id"),
        ("ref", [4_000_003 + 7919 * row for row in SHUFFLED], "record id"),
        ("ref", [f"A-{row}" for row in range(60)], "record id"),
        ("ref", [str(10**19 + row) for row in range(60)], "record id"),
        ("seen", ["2024-01-31", "2024-02-01T10:00:00Z", "2023-05-05 09:30"], "dates"),
        ("seen", ["31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024"], "dates"),
        ("seen", [20240131, 20231201, 20220505], "dates"),
        ("seen", [20240131103000, 20231201000000, 20220505235959], "dates"),
        ("seen", ["31JAN2024:10:30:00", "01FEB2024:09:00:00"], "dates"),
        ("admission_date", [45000, 45010, 45320], "dates"),
        ("note", [f"seen by team {row} today" for row in range(45)], "free text"),
        ("site", ["Leeds", "leeds"], "constant"),
        ("site", [1, None], "blank_is_finding"),
        ("spare", [None, "?"], "no values"),
        ("excess", [f"({row}.5)" if row % 2 else row for row in range(60)], "mixes numbers with text"),
    ],
)
def test_columns_that_are_not_predictors_are_ignored_with_the_reason(files, name, cells, reason):
    cohort, report = files.read({name: None} | ward(**{name: cells}))
    assert report["variables"][0]["kind"] == "ignored"
    assert reason in report["variables"][0]["reason"]
    assert list(cohort.schema.columns) == ["age", "urea", "coma"]
    assert cells_of(cohort, "age") == ward()["age"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("years", list(range(30, 90))),
        ("x", [7 * row for row in SHUFFLED]),
        ("shock_index", [row / 40 for row in SHUFFLED]),
        ("platelets", [150_000 + 1000 * row for row in SHUFFLED]),
        ("admission_type_id", [1, 2, 3, 6]),
        ("titre", ["1:40", "1:80", "1:160", "1:20"]),
    ],
)
def test_real_predictors_that_resemble_ids_are_kept(files, name, cells):
    assert name in files.read(ward(**{name: cells}))[0].schema.columns


def test_a_repeating_id_can_group_folds(files):
    cohort, _ = files.read(
        ward(mrn=[f"P{row // 2}" for row in range(58)] + [None, None], site=["Leeds", None])
    )
    assert {name: codes.tolist() for name, codes in cohort.groups.items()} == {
        "mrn": [row // 2 for row in range(58)] + [29, 30]
    }


def test_the_outcome_under_other_labels_is_left_out_until_it_has_a_kind(files):
    columns = ward(went_to=["home", "mortuary", "rehab"])
    assert "went_to" in findings(files.read(columns)[1], "leak")
    assert "went_to" in files.read(columns)[0].schema.ignored
    assert "went_to" in files.read(columns, went_to={"kind": "category"})[0].schema.columns


def test_copies_of_an_outcome_with_three_classes(files):
    _, report = files.read(
        ward(90, died=["a", "b", "c"], code=[7, 2, 5], guess=["x", "y", "z"] * 14 + ["y"] * 3)
    )
    assert list(findings(report, "leak")) == ["code"]
    assert list(findings(report, "near_copy")) == ["guess"]


def test_weaker_signs_are_findings(files):
    draw = random.Random(1)
    died = [row % 3 == 1 for row in range(300)]
    columns = ward(
        300,
        test=[int(dead != (row % 25 == 0)) for row, dead in enumerate(died)],
        score=[round(draw.gauss(-3 * dead, 1), 2) for dead in died],
        walk=[None if dead and row % 2 else round(draw.uniform(1, 9), 1) for row, dead in enumerate(died)],
        pressure=[0 if row < 9 else draw.randint(50, 110) for row in range(300)],
        height=[999 if row < 2 else draw.randint(150, 190) for row in range(300)],
        births=[min(draw.randint(0, 14), draw.randint(0, 14)) for _ in died],
        stage=[1, 2, 3, 4],
        sex=["Female", "Male"] * 149 + ["Male", "Femal"],
    )
    cohort, report = files.read({name: cells + cells[:4] for name, cells in columns.items()})
    assert not cohort.schema.ignored
    assert {(finding["kind"], finding["variable"]) for finding in report["findings"]} == {
        ("near_copy", "test"),
        ("strong_variable", "score"),
        ("telling_blanks", "walk"),
        ("spike", "pressure"),
        ("spike", "height"),
        ("similar_levels", "sex"),
        ("repeated_rows", None),
        ("few_events", None),
    }
    assert "4 rows" in findings(report, "repeated_rows")[None]


def test_findings_stay_few_on_a_wide_table(files):
    random_codes = np.random.default_rng(0).permuted([[0, 1, 2, 99] * 15] * 600, axis=1).tolist()
    cohort, report = files.read(ward(**{f"rs{k}": cells for k, cells in enumerate(random_codes)}))
    assert len(cohort.schema.variables) == len(report["variables"]) == 603
    assert len(json.dumps(report["findings"])) < 4000
    assert "and 578 more" in findings(report, "spike")[None]


def test_rows_with_no_outcome_are_left_out_and_counted(files):
    cohort, report = files.read(
        ward(died=["yes", "", "no", "?"], coma=["a", "only here", "b", "a", "b", "", "a", ""])
    )
    assert (report["rows"], report["rows_left_out"]) == (30, 30)
    assert cohort.positions.tolist() == list(range(0, 60, 2))
    assert cells_of(cohort, "age") == ward()["age"][::2]
    assert variable(report, "coma")["levels"] == ["a", "b"]


@pytest.mark.parametrize(
    ("cells", "asked", "event"),
    [
        ([1.0, 1, 0], None, "1"),
        (["Died", "Died", "Lived"], None, "Died"),
        (["TRUE", "TRUE", "FALSE"], None, "TRUE"),
        (["B", "B", "M"], None, "M"),
        ([1, 1, 0], "0.0", "0"),
        (["Alive", "Dead"], "alive", "Alive"),
    ],
)
def test_the_event(files, cells, asked, event):
    assert files.read(ward(died=cells), event=asked)[1]["event"] == event


@pytest.mark.parametrize(
    ("table", "options", "field", "cause"),
    [
        (ward(died=["no", ""]), {}, "outcome", "only one class"),
        (ward(died=["", "NA"]), {}, "outcome", "blank in every row"),
        (ward(died=list(range(30))), {}, "outcome", "more than 20 different values"),
        (ward(300, died=[f"c{k}" for k in range(300)]), {}, "outcome", "more than 20 different values"),
        (ward(), {"outcome": "deid"}, "outcome", "Did you mean 'died'"),
        (ward(), {"event": "maybe"}, "event", "one of 'no', 'yes'"),
        (ward(age=[1], urea=None, coma=None), {}, "file", "no column to predict 'died' from"),
        (ward(), {"uria": {}}, "dictionary.variables.uria", "Did you mean 'urea'"),
        (ward(), {"coma": {"fhir": {"patient": "age"}}}, "dictionary.variables.coma.fhir", "coma"),
        (ward(), {"coma": {"kind": "number"}}, "coma", "No value fits"),
    ],
)
def test_refusals_name_the_field_and_the_cause(files, table, options, field, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        files.read(table, **options)
    assert refusal.value.faults[0].field == field


def test_a_constant_columns_value_is_kept_for_another_model_to_use(files):
    schema = files.read(ward(sex=["male"], cpr=[1], urea=["NA"], dnr=[1, None]))[0].schema
    assert schema.constants == {"sex": "male", "cpr": "1", "urea": ""}


def test_the_dictionary_has_the_last_word(files):
    cohort, report = files.read(
        ward(
            sbp=[0, 120, 1200, "not done", 90, 100],
            pain=[1, 2, 3, 9],
            lactate=["high", None],
            n=list(range(60)),
        ),
        SBP={"missing": [0, "Not done"], "max": 300, "unit": "mm[Hg]", "label": "Systolic"},
        pain={"kind": "category", "missing": ["9"]},
        lactate={"blank_is_finding": True},
        n={"kind": "number"},
        coma={"kind": "ignored"},
    )
    assert cells_of(cohort, "sbp")[:6] == [None, 120, None, None, 90, 100]
    assert "1200" in findings(report, "outside_limits")["sbp"]
    assert variable(report, "sbp")["missing_marks"] == ["0", "not done"]
    assert cohort.schema.variables[2].title == "Systolic"
    assert cells_of(cohort, "pain")[:4] == ["1", "2", "3", None]
    assert list(cohort.schema.columns) == ["age", "urea", "sbp", "pain", "lactate", "n"]
    assert list(cohort.groups) == ["coma"]


def test_a_count_taken_at_admission_is_not_a_date(files):
    cells = [4200, 11800, 7350, 23900]
    assert cells_of(files.read(ward(wbc_admission=cells))[0], "wbc_admission")[:4] == cells


@pytest.mark.parametrize(
    "cells",
    [
        [f"{tenths / 10} H" if tenths > 58 else tenths / 10 for tenths in range(20, 70)],
        [f"{2 * weight} lb" if weight % 3 == 0 else weight for weight in range(50, 100)],
        [f"{high}/{high - 45}" for high in range(110, 160)],
    ],
    ids=["flags", "another unit", "pairs"],
)
def test_numbers_with_additions_are_neither_dropped_nor_mixed_nor_made_levels(files, cells):
    _, report = files.read(ward(600, lab=cells))
    assert "mixes numbers with text" in variable(report, "lab")["reason"]


def test_a_unit_after_only_some_cells_is_shared_by_others_of_their_size(files):
    cohort, _ = files.read(ward(mass=[f"{kg} kg" if kg % 2 else kg for kg in range(50, 100)]))
    assert cells_of(cohort, "mass")[:50] == list(range(50, 100))


def test_an_age_of_90_plus_is_a_bound(files):
    cohort, report = files.read(ward(age=["90+", *range(60, 70)]))
    assert cells_of(cohort, "age")[:2] == [90, 60]
    assert "age" in findings(report, "bounds")


def test_y_and_yes_are_one_class_and_merged_spellings_are_reported(files):
    _, report = files.read(ward(died=["Yes", "Yes", "Y", "No", "No", "N"], smoker=["NO", "No", "no", "Ex"]))
    assert report["classes"] == {"No": 30, "Yes": 30}
    assert "'NO', 'No', 'no'" in findings(report, "spellings")["smoker"]


def test_yes_in_another_language_is_the_event_even_when_common(files):
    assert files.read(ward(died=["ja", "ja", "nein"]))[1]["event"] == "ja"


def test_a_bound_number_with_no_unit_is_queried(files):
    fhir = {"observation": ["http://loinc.org|22664-7"]}
    assert "urea" in findings(files.read(ward(), urea={"fhir": fhir})[1], "binding")
    assert not findings(files.read(ward(), urea={"fhir": fhir, "unit": "mmol/L"})[1], "binding")
