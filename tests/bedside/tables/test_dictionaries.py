import numpy as np
import pytest

from bedside.errors import BadInput
from bedside.tables.dictionaries import draft_dictionary, read_dictionary
from tests.tables import read_cohort, ward


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_usual_encoding(encoding):
    text = '{"variables": {"sbp": {"label": "Presión sistólica", "missing": [0, "999"]}}}'
    entry = read_dictionary(text.encode(encoding)).variables["sbp"]
    assert (entry.label, entry.missing) == ("Presión sistólica", ("0", "999"))


@pytest.mark.parametrize(
    ("text", "field", "cause"),
    [
        ('{"variables": {"sbp": {"units": "kg"}}}', "dictionary.variables.sbp.units", "nearest is 'unit'"),
        ('{"variables": {"sbp": {"kind": "float"}}}', "dictionary.variables.sbp.kind", "'number'"),
        ('{"variables": {"sbp": {"min": 9, "max": 1}}}', "dictionary.variables.sbp", "min is above max"),
        ('{"outcome": {"horizon_days": 0}}', "dictionary.outcome.horizon_days", "greater than 0"),
        ('{"sbp": {}}', "dictionary.sbp", "no such field"),
        ('{"variables": {,}}', "dictionary", "line 1 column 16"),
        ("[" * 100_000, "dictionary", "JSON"),
    ],
    ids=range(7),
)
def test_a_bad_dictionary_names_the_field(text, field, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        read_dictionary(text)
    assert refusal.value.faults[0].field == field


def test_a_draft_reads_the_table_as_before(files):
    columns = ward(row=list(range(60)), went_to=["home", "mortuary", "home"], cpr=[0, 1])
    cohort, report = files.read(columns)
    draft = read_dictionary(draft_dictionary(report).model_dump_json(exclude_defaults=True))
    again, _ = read_cohort(files.save(columns), "died", dictionary=draft)
    assert draft.variables["went_to"].label == "Went to"
    assert again.schema.ignored == cohort.schema.ignored == ("row", "went_to")
    np.testing.assert_array_equal(again.values, cohort.values)
