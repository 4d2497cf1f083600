"""Reading a Patient."""

from bedside.data import BoundVariable, canonical_unit
from bedside.elements import Element, children, text
from bedside.errors import BadInput
from bedside.fhir.bundles import Entry
from bedside.fhir.findings import Finding, Found, Unknown
from bedside.fhir.times import AsOf

# The length of the date of birth that each unit of age needs: a year, a month or a day.
_PRECISION = {"a": 4, "mo": 7, "wk": 10, "d": 10}
_NAME_USES = {"official": 0, "usual": 1, "nickname": 3, "maiden": 4, "old": 5}
BIRTH_SEX = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-birthsex"
_BIRTH_SEXES = {"F": "female", "M": "male", "OTH": "other"}


def is_replaced(patient: Entry) -> bool:
    """A record that was merged into another looks empty, since its resources went with the merge."""
    return any(link.get("type") == "replaced-by" for link in children(patient.resource, "link"))


def name_of(patient: Element) -> str:
    """The name in use, as it is written on a wristband."""
    names = sorted(children(patient, "name"), key=lambda name: _NAME_USES.get(text(name, "use"), 2))
    for name in names:
        given = name.get("given")
        parts = [*(given if isinstance(given, list) else [given]), name.get("family")]
        if written := " ".join(part for part in parts if isinstance(part, str)) or text(name, "text"):
            return written
    return ""


def has_died(patient: Entry, as_of: AsOf) -> bool:
    died = text(patient.resource, "deceasedDateTime")
    return patient.resource.get("deceasedBoolean") in (True, "true") or bool(
        died and not as_of.is_before(died)
    )


def read_demographic(bound: BoundVariable, patient: Entry | None, as_of: AsOf) -> Finding:
    if patient is None:
        return Unknown("the record has no Patient")
    if bound.binding.patient == "age":
        return _age(patient, canonical_unit(bound.variable.unit or "a"), as_of)
    resource = patient.resource
    gender = (
        _birth_sex(resource) if bound.binding.patient == "birth_sex" else text(resource, "gender").lower()
    )
    if gender in bound.levels:
        return Found(bound.levels[gender], patient)
    return Unknown(
        "not recorded" if gender in ("", "unknown") else "the model has no level for the recorded sex"
    )


def _birth_sex(patient: Element) -> str:
    """The recorded sex at birth. `gender` is no stand-in: it differs for the patients who matter here."""
    extension = next((each for each in children(patient, "extension") if each.get("url") == BIRTH_SEX), {})
    return _BIRTH_SEXES.get(text(extension, "valueCode"), "unknown") if extension else ""


def _age(patient: Entry, unit: str, as_of: AsOf) -> Finding:
    """The patient's age in completed units, as people give it."""
    written = text(patient.resource, "birthDate")
    if (birth := as_of.instant(written)) is None:
        return Unknown("no date of birth")
    if len(written) < _PRECISION[unit]:
        return Unknown("the date of birth is not exact enough", patient)
    born = birth.date()
    today = as_of.start.date()
    if born > today:
        raise BadInput(f"The patient's date of birth is after {today}.")
    months = 12 * (today.year - born.year) + today.month - born.month - (today.day < born.day)
    days = (today - born).days
    return Found({"a": months // 12, "mo": months, "wk": days // 7, "d": days}[unit], patient)
