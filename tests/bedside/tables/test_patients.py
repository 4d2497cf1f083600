import numpy as np
import pytest

from bedside.errors import BadInput
from bedside.tables.patients import read_patients
from tests.tables import as_json_lines, as_parquet, as_rows, as_workbook, cells_of, ward


@pytest.fixture
def cohort(files):
    return files.read(ward(cpr=[0, 1]), urea={"missing": ["999"]})[0]


def test_a_bad_row_fails_alone(files, cohort):
    text = (
        "age,urea,coma,cpr\n63,4.5,coma,1.0\n920,4,Asleep,0\n41,5,None\n50,999,,0\n50,4,None,2\nNA,NA,NA,NA\n"
    )
    patients = read_patients(files.save(text), cohort.schema)
    assert cells_of(cohort, "coma", patients.values)[0] == "Coma"
    np.testing.assert_array_equal(patients.values[[0, 3]], [[63, 4.5, 0, 1], [50, np.nan, np.nan, 0]])
    assert [error is None for error in patients.errors] == [True, False, False, True, False, True]
    assert "'age' is 920" in patients.errors[1]
    assert "'coma' has no level 'Asleep'" in patients.errors[1]
    assert "Line 4 has 3 cells" in patients.errors[2]
    assert "'cpr' has no level '2'" in patients.errors[4]
    assert np.isnan(patients.values[[1, 2, 4, 5]]).all()
    assert patients.values.flags.c_contiguous


def test_a_row_of_marks_is_a_patient_but_an_empty_line_is_not(files, cohort):
    patients = read_patients(files.save("age,urea\n63,4.5\nNA,NA\n\n41,5\n"), cohort.schema)
    assert cells_of(cohort, "age", patients.values) == [63, None, 41]


@pytest.mark.parametrize(
    "content",
    [
        "age,urea\n63,4.5\n,\n41,5\n,\n",
        "age,urea,died\n63,4.5,no\n,,\n\n41,5,yes\n,,\n\n",
        'age\n63\n\n41\n""\n\n',
        as_parquet({"age": [63, None, 41, None]}),
    ],
    ids=["CSV", "with the outcome and empty lines", "one column", "Parquet"],
)
def test_with_no_id_a_row_of_blanks_keeps_its_place(files, cohort, content):
    patients = read_patients(files.save(content), cohort.schema)
    assert cells_of(cohort, "age", patients.values) == [63, None, 41, None]
    assert not any(patients.errors)
    assert "Took 2 rows" in patients.notices[0]


def test_beside_ids_a_row_of_blanks_goes_and_errors_stay_with_their_rows(files, cohort):
    patients = read_patients(files.save("mrn,age,urea\na,63,4\n,,\nb,41,5,5\nc,50,6\n,,\n"), cohort.schema)
    assert cells_of(cohort, "age", patients.values) == [63, None, 50]
    assert [error is None for error in patients.errors] == [True, False, True]
    assert "Skipped 2 rows" in patients.notices[0]


def test_a_first_patient_with_nothing_done_is_not_taken_for_units(files, cohort):
    assert len(read_patients(files.save("age,urea\nn/d,n/d\n63,4\n"), cohort.schema).errors) == 2


def test_a_line_with_a_cell_too_many_is_told_the_true_width(files, cohort):
    patients = read_patients(files.save("age,urea\n" + "63,4,5\n" * 3), cohort.schema)
    assert "Line 2 has 3 cells, but the table has 2" in patients.errors[0]


def test_accepting_extremes(files, cohort):
    patients = read_patients(files.save("age,coma\n920,Asleep\n"), cohort.schema, accept_extremes=True)
    assert patients.errors == [None]
    np.testing.assert_array_equal(patients.values, [[920, np.nan, np.nan, np.nan]])


OWN = {"mrn": ["007", "010"], "AGE": [63, 41], "visit": [12345678901234567, 2], "died": ["yes", "no"]}


@pytest.mark.parametrize(
    "content", [OWN, as_parquet(OWN), as_json_lines(OWN)], ids=["CSV", "Parquet", "JSON"]
)
def test_other_columns_pass_through_as_they_were_written(files, cohort, content):
    patients = read_patients(files.save(content), cohort.schema)
    assert patients.passthrough.rows() == [("007", "12345678901234567", "yes"), ("010", "2", "no")]
    assert cells_of(cohort, "age", patients.values) == [63, 41]


def test_absent_variables_and_near_misses_are_noticed(files, cohort):
    absent, near_miss = read_patients(files.save("age,uria,died\n63,4,no\n"), cohort.schema).notices
    assert "'urea', 'coma', 'cpr'" in absent
    assert "'uria'" in near_miss
    assert "'urea'" in near_miss


def test_a_file_with_none_of_the_variables_is_refused(files, cohort):
    with pytest.raises(BadInput, match="none of the model's variables"):
        read_patients(files.save("colour,size\nred,4\n"), cohort.schema)


@pytest.mark.parametrize(
    ("content", "urea"),
    [
        ("age;urea\n63;12,5\n", 12.5),
        ("age;urea\n63;4,125\n41;12,5\n", 4.125),
        ("age;urea\n63,5;4,125\n", 4.125),
        ("age,urea\n63,4.125\n", 4.125),
        (as_workbook(a=as_rows({"age": [63], "urea": [4.125]})), 4.125),
        ('age,urea\n63.5,"4,125"\n', None),
        ("age;urea\n63;4.125\n", None),
        ('age,urea\n63,4.125\n41,"12,5"\n', None),
    ],
    ids=range(8),
)
def test_decimal_marks(files, cohort, content, urea):
    patients = read_patients(files.save(content), cohort.schema, accept_extremes=True)
    assert cells_of(cohort, "urea", patients.values)[0] == urea
    assert ("ambiguous" in (patients.errors[0] or "")) == (urea is None)


def test_a_first_row_of_bad_values_is_not_taken_for_units(files, cohort):
    patients = read_patients(files.save("mrn,age,urea\nA1,-,-\nA2,63,4\n"), cohort.schema)
    assert [error is None for error in patients.errors] == [False, True]


def test_totals_above_blank_rows_are_no_patient(files, cohort):
    patients = read_patients(files.save("mrn,age\na,40\nb,45\nTotal,85\n,\n"), cohort.schema)
    assert cells_of(cohort, "age", patients.values) == [40, 45]
