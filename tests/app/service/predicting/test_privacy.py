import pytest

from app.service.predicting.privacy import withhold_small_groups

ELECTIVE, URGENT = ({"variable": "admit", "levels": [level]} for level in ("elective", "urgent"))
OLD, YOUNG = {"variable": "age", "above": 60.0}, {"variable": "age", "at_most": 60.0}
LEAF = {"leaf_counts": {"no": 50, "yes": 4}}


def group(lived, died, *conditions, **more):
    return {"conditions": [*conditions], "counts": {"no": lived, "yes": died}, **more}


@pytest.mark.parametrize(
    ("paths", "rules", "withheld"),
    [
        pytest.param([group(3, 1, OLD)], [group(4, 1, YOUNG)], [True, False], id="small"),
        pytest.param([group(51, 2, ELECTIVE)], [group(51, 1, ELECTIVE, OLD)], [False, True], id="nested"),
        pytest.param([group(51, 1, OLD), group(53, 2, ELECTIVE)], [], [False, True], id="perhaps nested"),
        pytest.param([group(51, 2, ELECTIVE), group(47, 1, ELECTIVE, OLD)], [], [False] * 2, id="five apart"),
        pytest.param([group(51, 2, ELECTIVE)], [group(51, 2, ELECTIVE)], [False] * 2, id="the same"),
        pytest.param([group(51, 2, ELECTIVE), group(45, 7, OLD)], [], [False] * 2, id="counts cross"),
        pytest.param([], [group(51, 2, ELECTIVE), group(51, 1, URGENT)], [False] * 2, id="other levels"),
        pytest.param([], [group(51, 2, OLD), group(51, 1, YOUNG)], [False] * 2, id="other ranges"),
        pytest.param([group(160, 39, ELECTIVE)], [], [True], id="nearly the cohort"),
        pytest.param([group(160, 40)], [], [False], id="the cohort"),
        pytest.param([], [group(30, 2, OLD, leaf_counts={"no": 30, "yes": 3})], [True], id="nearly its pool"),
        pytest.param(
            [],
            [group(100, 20, YOUNG), group(60, 19, OLD, URGENT), group(0, 1, OLD, ELECTIVE)],
            [False, True, True],
            id="the rest of the cohort",
        ),
        pytest.param(
            [],
            [
                group(30, 2, YOUNG, **LEAF),
                group(20, 1, OLD, URGENT, **LEAF),
                group(0, 1, OLD, ELECTIVE, **LEAF),
            ],
            [False, True, True],
            id="the rest of their pool",
        ),
    ],
)
def test_no_few_patients_can_be_singled_out_within_an_answer(paths, rules, withheld):
    result = {"rows": 200, "paths": paths, "rules": rules}
    shown = withhold_small_groups(result, 5)
    assert ["withheld" in each for each in shown["paths"] + shown["rules"]] == withheld
    assert not any("withheld" in each for each in result["paths"] + result["rules"])


def test_rows_that_are_a_few_patients_visits_are_withheld():
    rules = [
        group(0, 30, URGENT, patients=3),
        group(300, 40, ELECTIVE, patients=34),
        group(300, 30, ELECTIVE, OLD, patients=33),
        group(200, 20, ELECTIVE, YOUNG, patients=22),
    ]
    shown = withhold_small_groups({"rows": 2000, "patients": 200, "rules": rules}, 5)
    assert ["withheld" in each for each in shown["rules"]] == [True, False, True, False]
