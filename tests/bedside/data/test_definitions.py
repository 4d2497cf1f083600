import pytest

from bedside.data import Outcome, Schema, Variable, bound_variables
from bedside.data.bound import with_default_look_back
from bedside.errors import BadInput
from bedside.tables import as_dictionary

CODES = ["http://loinc.org|9187-6"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"codes": ["x"], "take": "sum"}, "take sum needs within"),
        ({"codes": ["x"], "within": "a day"}, "within: give stay, ever, or a length"),
        ({"codes": ["x"], "within": "0h"}, "longer than 0"),
        ({"codes": [" "]}, "a code has from 1"),
        ({"codes": ["x"], "formula": "1"}, "a formula takes no codes"),
        ({"fhir": {"procedure": CODES}}, "take count, any or hours_since"),
        ({"fhir": {"administration": CODES}}, "needs take"),
        ({"fhir": {"encounter": ["IMP"]}}, "system.code"),
    ],
)
def test_a_definition_whose_parts_disagree_is_refused(entry, cause):
    with pytest.raises(BadInput, match=cause):
        as_dictionary({"variables": {"v": entry}})


def test_a_ready_made_column_needs_no_codes_and_a_code_may_be_a_number():
    variables = {"a": {"take": "sum", "within": "24h"}, "b": {"codes": [220045]}}
    read = as_dictionary({"variables": variables, "columns": {"time": "charttime"}}).variables
    assert not read["a"].is_from_events
    assert read["b"].codes == ("220045",)


def test_a_schema_keeps_definitions_and_no_latest_result_stands_in_for_a_sum():
    urine = Variable(
        name="urine", kind="number", take="sum", within="2a", required=True, fhir={"observation": CODES}
    )
    outcome = Outcome(name="y", classes=("no", "yes"), event="yes", eligible="urine > 0")
    schema = Schema(outcome=outcome, variables=(with_default_look_back(urine),))
    stored = Schema.model_validate(schema.model_dump(mode="json", exclude_defaults=True))
    assert (stored.variables, stored.outcome.eligible) == ((urine,), "urine > 0")
    assert [bound.variable for bound in bound_variables(stored)] == [urine]
