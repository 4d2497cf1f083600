"""Small FHIR resources, and a model's schema that has a binding of every kind."""

from bedside.data.schema import Outcome, Schema, Variable

LOINC, SNOMED, UCUM = "http://loinc.org", "http://snomed.info/sct", "http://unitsofmeasure.org"
SYSTOLIC, DIASTOLIC, CHOLESTEROL, SMOKING, WEIGHT = "8480-6", "8462-4", "2093-3", "72166-2", "29463-7"
DIABETES, SMOKES, NEVER_SMOKED = "44054006", "449868002", "266919005"


def concept(code, system=LOINC):
    return {"coding": [{"system": system, "code": code}]}


def quantity(value, unit, **more):
    return {"valueQuantity": {"value": value, "system": UCUM, "code": unit, **more}}


def patient(**fields):
    return {"resourceType": "Patient", "id": "p1", "gender": "male", "birthDate": "1963-04-02"} | fields


def observation(code, when="2023-12-01T10:00:00Z", **fields):
    about = {"resourceType": "Observation", "subject": {"reference": "Patient/p1"}, "status": "final"}
    return about | {"code": concept(code)} | ({"effectiveDateTime": when} if when else {}) | fields


def cholesterol(value, when="2023-12-01T10:00:00Z", unit="mg/dL", **fields):
    return observation(CHOLESTEROL, when, **quantity(value, unit), **fields)


def pressure(systolic, when="2023-12-01T10:00:00Z", panel="85354-9", **fields):
    """Diastolic first."""
    parts = [(DIASTOLIC, 80), (SYSTOLIC, systolic)]
    components = [{"code": concept(code), **quantity(value, "mm[Hg]")} for code, value in parts]
    return observation(panel, when, component=components, **fields)


def condition(code=DIABETES, clinical="active", verification="confirmed", **fields):
    statuses = {"clinicalStatus": clinical, "verificationStatus": verification}
    return {
        "resourceType": "Condition",
        "subject": {"reference": "Patient/p1"},
        "code": concept(code, SNOMED),
        **{name: {"coding": [{"code": status}]} for name, status in statuses.items() if status},
        **fields,
    }


def outcome(severity="error", code="exception"):
    return {"resourceType": "OperationOutcome", "issue": [{"severity": severity, "code": code}]}


def withheld(sub_type, kind="Condition"):
    """As Epic says that the client may not see part of a list."""
    said = (
        f"Client not authorized for {kind} - {sub_type}. Search results of this type have not been included."
    )
    issue = {"severity": "warning", "code": "suppressed", "diagnostics": said}
    return {"resourceType": "OperationOutcome", "issue": [issue]}


def searched(query, *resources):
    return bundle(*resources, link=[{"relation": "self", "url": f"https://ehr.example/r4/{query}"}])


def bundle(*resources, next_page=None, **fields):
    links = {"link": [{"relation": "next", "url": next_page}]} if next_page else {}
    entries = [each if "resource" in each else {"resource": each} for each in resources]
    return {"resourceType": "Bundle", "type": "searchset", "entry": entries} | links | fields


def number(name, unit, code=None, **fhir):
    fhir = fhir | {"observation": [f"{LOINC}|{code}"]} if code else fhir
    return Variable(name=name, kind="number", unit=unit, fhir=fhir)


def category(name, levels, **fhir):
    return Variable(name=name, kind="category", levels=levels, fhir=fhir)


def schema_of(*variables):
    return Schema(outcome=Outcome(name="died", classes=("no", "yes"), event="yes"), variables=variables)


SCHEMA = schema_of(
    number("age", "a", patient="age"),
    category("sex", ("F", "M"), patient="sex"),
    number("systolic", "mm[Hg]", SYSTOLIC, max_age_days=365),
    number("diastolic", "mm[Hg]", DIASTOLIC, max_age_days=365),
    number("cholesterol", "mg/dL", CHOLESTEROL),
    number("weight", "kg", WEIGHT),
    category("diabetes", ("no", "yes"), condition=[f"{SNOMED}|{DIABETES}"]),
    category(
        "smoking",
        ("current", "never", "1"),
        observation=[f"{LOINC}|{SMOKING}"],
        values={f"{SNOMED}|{SMOKES}": "Current", f"{SNOMED}|{NEVER_SMOKED}": "never"},
    ),
)
