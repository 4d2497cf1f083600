"""What the FHIR endpoint says of itself."""

from app import VERSION
from bedside.elements import Element

# When the statement last changed, which FHIR requires.
_REVISED = "2027-01-02"


def capability_statement(public_url: str) -> Element:
    operation = {"name": "predict", "definition": _definition_url(public_url)}
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": _REVISED,
        "kind": "instance",
        "software": {"name": "Bedside", "version": VERSION},
        "implementation": {"description": "Patient-specific risk predictions", "url": f"{public_url}/fhir"},
        "fhirVersion": "4.0.1",
        "format": ["json"],
        "rest": [
            {
                "mode": "server",
                "security": {"description": "Send an API key or a CDS Hooks client JWT as a bearer token."},
                "resource": [
                    {"type": "RiskAssessment", "operation": [operation]},
                    {"type": "OperationDefinition", "interaction": [{"code": "read"}]},
                ],
            }
        ],
    }


def operation_definition(public_url: str) -> Element:
    return {
        "resourceType": "OperationDefinition",
        "id": "RiskAssessment-predict",
        "url": _definition_url(public_url),
        "version": VERSION,
        "name": "Predict",
        "status": "active",
        "kind": "operation",
        "description": "Estimate one patient's risk from their record. `probabilityDecimal` is a percentage.",
        # The prediction is stored.
        "affectsState": True,
        "code": "predict",
        "resource": ["RiskAssessment"],
        "system": False,
        "type": True,
        "instance": False,
        "parameter": [
            _parameter("model", "in", "string", 1, "A published name, or a model's id."),
            _parameter(
                "as_of", "in", "dateTime", 0, "Read the record as of this day or time. By default, now."
            ),
            _parameter("accept_extremes", "in", "boolean", 0, "Score a value far from the cohort's."),
            _parameter(
                "bundle",
                "in",
                "Bundle",
                1,
                "One patient's Patient, Observations, Conditions and medications.",
            ),
            _parameter("return", "out", "RiskAssessment", 1, "The risk, and the resources that it rests on."),
        ],
    }


def _definition_url(public_url: str) -> str:
    return f"{public_url}/fhir/OperationDefinition/RiskAssessment-predict"


def _parameter(name: str, use: str, kind: str, least: int, meaning: str) -> Element:
    return {"name": name, "use": use, "min": least, "max": "1", "documentation": meaning, "type": kind}
