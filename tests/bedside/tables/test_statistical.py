from datetime import date

import pandas as pd
import pyreadstat
import pytest

from bedside.errors import BadInput
from bedside.tables.patients import read_patients
from tests.tables import Files, cells_of, variable, ward

COLUMNS = ward(
    sex=[1, 2, 2, 9], pain=[0, 3, 5, 7, 10, 99], died=[0, 1, 0], coma=["None", "Coma", "", "Coma", "None"]
)
NAMES = {
    "sex": {1: "male", 2: "female"},
    "pain": {0: "none", 10: "worst", 99: "Refused"},
    "died": {0: "no", 1: "yes"},
}


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.fixture
def saved(tmp_path):
    def save(write, columns, **options):
        write(pd.DataFrame(columns), tmp_path / "written", **options)
        return (tmp_path / "written").read_bytes()

    return save


@pytest.mark.parametrize("options", [{}, {"compress": True}])
def test_spss(files, saved, options):
    content = saved(
        pyreadstat.write_sav,
        COLUMNS | {"age": [998, *COLUMNS["age"][1:]], "seen": [date(2024, 1, 1 + k % 20) for k in range(60)]},
        column_labels={"urea": "Blood urea"},
        variable_value_labels=NAMES,
        missing_ranges={"sex": [9], "age": [{"lo": 990, "hi": 999}]},
        **options,
    )
    cohort, report = files.read(content)
    assert cells_of(cohort, "sex")[:4] == ["male", "female", "female", None]
    assert cells_of(cohort, "pain")[:6] == [0, 3, 5, 7, 10, None]
    assert cells_of(cohort, "age") == [None, *COLUMNS["age"][1:]]
    assert cells_of(cohort, "coma")[:3] == ["None", "Coma", None]
    assert variable(report, "urea")["label"] == "Blood urea"
    assert (report["classes"], report["event"]) == ({"no": 40, "yes": 20}, "yes")
    assert "seen" in cohort.schema.ignored


@pytest.mark.parametrize("version", [12, 15])
def test_stata(files, saved, version):
    content = saved(
        pyreadstat.write_dta,
        COLUMNS | {"sex": [1, 2, 2, "a"] * 15, "age": ["b", *COLUMNS["age"][1:]]},
        variable_value_labels=NAMES | {"sex": NAMES["sex"] | {"a": "not asked"}},
        missing_user_values={"sex": ["a"], "age": ["b"]},
        version=version,
    )
    cohort, report = files.read(content)
    assert cells_of(cohort, "sex")[:4] == ["male", "female", "female", None]
    assert cells_of(cohort, "age") == [None, *COLUMNS["age"][1:]]
    assert {".a", ".b"} <= set(report["missing_marks"])


def test_sas(files, saved):
    cohort, report = files.read(saved(pyreadstat.write_xport, COLUMNS, column_labels={"urea": "Blood urea"}))
    assert cells_of(cohort, "urea") == pytest.approx(COLUMNS["urea"])
    assert variable(report, "urea")["label"] == "Blood urea"


@pytest.mark.parametrize(
    ("past", "expected"), [(["male", "female"], ["female", "male"]), ([1, 2], ["1", "2"])]
)
def test_a_patient_file_is_read_by_its_own_labels_and_codes(files, saved, past, expected):
    cohort, _ = files.read(ward(sex=past))
    content = saved(
        pyreadstat.write_sav,
        {"sex": [1, 2, 9], "age": [50, 60, 70]},
        variable_value_labels={"sex": {1: "female", 2: "male"}},
        missing_ranges={"sex": [9]},
    )
    patients = read_patients(files.save(content), cohort.schema)
    assert cells_of(cohort, "sex", patients.values) == [*expected, None]
    assert "marks as missing" in patients.notes[2]


def test_a_file_that_was_cut_short_is_refused(files, saved):
    with pytest.raises(BadInput, match="SPSS, but it is damaged"):
        files.read(saved(pyreadstat.write_sav, COLUMNS)[:900])
