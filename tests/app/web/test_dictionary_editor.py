import pytest
from playwright.sync_api import expect

from bedside.data.analytes import MEASUREMENT_CODES
from tests.deployment import body
from tests.tables import as_csv, as_rows, ward

# Out of order, since evenly rising values are taken for row numbers.
TIMES = [5 + 10 * (37 * row % 60) for row in range(60)]
TABLE = as_csv(as_rows(ward(sex=["F", "M", "0"], dm=[0, 1], died=[1, 2, 2, 9, 1], futime=TIMES)))


@pytest.fixture
def editor(api):
    return f"/cohorts/{api.upload(TABLE, 'died')['id']}/dictionary"


def saved(api, page):
    return body(api.get(f"/v1{page.path}/dictionary"))


def test_the_editor_says_all_that_a_file_can(api, builder, editor):
    changes = {
        "outcome:missing": "9",
        "outcome:prevalence": "2%",
        "outcome:levels": "1 = alive\n2 = dead\n9 =",
        "column:sex:levels": "F = female\n0=female\nM =",
        "column:urea:blank_is_finding": "on",
        "column:urea:unit": "mmol/L",
        "column:urea:source": "Urea",
        "column:urea:max_age_days": "none",
        "column:dm:source": "condition",
        "column:dm:codes": "http://hl7.org/fhir/sid/icd-10|E11*",
    }
    page = builder.fill(editor, changes)
    urea = {"observation": list(MEASUREMENT_CODES["Urea"]), "max_age_days": None}
    assert saved(api, page) == {
        "outcome": {"missing": ["9"], "prevalence": 0.02},
        "variables": {
            "died": {"levels": {"1": "alive", "2": "dead"}},
            "sex": {"levels": {"F": "female", "0": "female"}},
            "urea": {"blank_is_finding": True, "unit": "mmol/L", "fhir": urea},
            "dm": {"fhir": {"condition": [changes["column:dm:codes"]]}},
        },
    }
    assert body(api.get(f"/v1{page.path}"))["event"] == "dead"
    assert builder.fill(f"{page.path}/dictionary").path == page.path
    cleared = builder.fill(
        f"{page.path}/dictionary", {"column:urea:blank_is_finding": "", "column:urea:source": ""}
    )
    assert saved(api, cleared)["variables"]["urea"] == {"unit": "mmol/L"}


def test_follow_up_data_is_told_so_and_can_be_given_its_time(builder, editor):
    assert "Give 'futime' as the time" in builder.open(editor.removesuffix("/dictionary")).text
    timed = {"time": "futime", "horizon": "300; 100", "censored": "1", "outcome:time_unit": "d", "event": "2"}
    page = builder.fill(editor, timed)
    assert "Risk over time" in page.text
    assert "300 days" in page.text
    assert page.count("svg", "spread") == 5


def test_a_search_carries_unsaved_edits_and_a_fault_comes_into_view(api, builder, editor):
    edits = {"column:age:label": "Years", "column:coma:source": "age", "find": "sex", "move": "find"}
    found = builder.fill(editor, edits)
    assert "column:age:kind" not in found.fields
    refused = builder.submit(found, {"column:sex:label": "Sex"})
    assert ("column:coma:kind" in refused.fields, "gives a number" in refused.text) == (True, True)
    page = builder.submit(refused, {"column:coma:source": ""})
    assert saved(api, page) == {"variables": {"age": {"label": "Years"}, "sex": {"label": "Sex"}}}


def test_editing_an_older_version_is_warned_of(builder, editor):
    opened_before = builder.open(editor)
    builder.fill(editor, {"column:age:label": "Years"})
    assert "This is an older version" in builder.open(editor).text
    overtaken = builder.submit(opened_before, {"column:sex:label": "Sex"})
    assert "was saved while you were editing" in overtaken.text
    assert "made from version 1" in builder.submit(overtaken).text


def test_a_refused_upload_keeps_its_file(api, open_tab):
    tab = open_tab()
    tab.goto(body(api.post("/v1/sign-in-links"), 201)["url"])
    tab.goto("/cohorts/new")
    tab.get_by_label("Table", exact=True).set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": TABLE}
    )
    tab.get_by_role("combobox", name="Outcome column").select_option("died")
    tab.get_by_text("Patients were followed for different times").click()
    for label, text in {"Time column": "futime", "Censored class": "1", "Horizons": "9000"}.items():
        tab.get_by_label(label).fill(text)
    tab.get_by_role("button", name="Upload and read").click()
    expect(tab.get_by_role("alert")).to_contain_text("past all follow-up")
    tab.get_by_label("Horizons").fill("300")
    tab.get_by_role("button", name="Upload and read").click()
    expect(tab.get_by_role("heading", name="Risk over time")).to_be_visible()


def test_one_box_holds_the_horizon_and_follow_up_data_needs_its_time(api, builder, editor):
    page = builder.open(editor)
    assert [name for name in page.fields if "horizon" in name] == ["horizon"]
    assert page.text.count("There is no time column") == 1
    assert "Give the column that says how long" in builder.submit(page, {"horizon": "300"}).text
    fixed = builder.submit(page, {"horizon": "300", "outcome:untimed": "on"})
    assert saved(api, fixed)["outcome"] == {"horizon_days": 300, "untimed": True}
    timed = builder.fill(f"{fixed.path}/dictionary", {"time": "futime", "censored": "1; 9", "event": "2"})
    assert "outcome" not in saved(api, timed)
    assert body(api.get(f"/v1{timed.path}"))["classes"] == {"2": 24, "1": 36}


def test_a_plain_table_takes_a_horizon_directions_and_an_order(api, builder):
    editor = f"/cohorts/{api.upload(as_csv(as_rows(ward())), 'died')['id']}/dictionary"
    changes = {"horizon": "30", "column:age:direction": "up", "column:coma:order": "None\nStupor\nComa"}
    assert saved(api, builder.fill(editor, changes | {"column:urea:missing": "0, 999"})) == {
        "outcome": {"horizon_days": 30},
        "variables": {
            "age": {"direction": "up"},
            "coma": {"order": ["None", "Stupor", "Coma"]},
            "urea": {"missing": ["0", "999"]},
        },
    }
