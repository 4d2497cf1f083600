from app import demo
from app.demo import liver
from tests.app.cli.offline import DEMO, bedside, meets, read_rows, recount


def test_the_printed_rules_cover_each_patient_once_and_recount():
    rules = bedside("rules", *DEMO, "--format", "json").lines[0]["rules"]
    rows = read_rows(demo.COHORT)
    assert len(rules) > 1
    assert all(sum(meets(row, rule["conditions"]) for rule in rules) == 1 for row in rows)
    assert all(rule["counts"] == recount(rows, rule["conditions"]) for rule in rules)
    table = bedside("rules", *DEMO, "--format", "csv").rows
    assert [int(row["n_yes"]) for row in table] == [rule["counts"]["yes"] for rule in rules]
    assert bedside("rules", *DEMO).out.count("\nTHEN ") == len(rules)


def test_a_method_with_no_rule_set_is_refused():
    ran = bedside("rules", *DEMO, "--method", "path")
    assert (ran.code, ran.out) == (2, "")
    assert "no fixed set of rules" in ran.err


def test_a_timed_cohort_s_rules_count_statuses_and_estimate_events():
    timed = ("--outcome", "status", "--event", "death", "--time", "years", "--horizon", "5")
    ran = bedside("rules", liver.COHORT, *timed, "--format", "csv")
    rules = bedside("rules", liver.COHORT, *timed, "--format", "json").lines[0]["rules"]
    counts = [{name[2:]: int(cell) for name, cell in row.items() if name[:2] == "n_"} for row in ran.rows]
    assert counts == [rule["counts"] for rule in rules]
    assert "p_event_free" in ran.rows[0]
    assert "'years'" not in ran.err


def test_a_saved_model_prints_the_same_rules(tmp_path):
    file = tmp_path / "heart.bedside"
    bedside("fit", *DEMO, "--method", "rules", "--output", file)
    assert bedside("rules", "--model", file).out == bedside("rules", *DEMO).out != ""
    assert "fitted already" in bedside("rules", *DEMO, "--model", file).err
    assert "or else a saved --model" in bedside("rules").err
