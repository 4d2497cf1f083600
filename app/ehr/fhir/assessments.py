"""Writing FHIR: a RiskAssessment, or an OperationOutcome in its place."""

from app.ehr.markdown import markdown
from app.ehr.narrative import Narrative
from app.ehr.reading.bundles import Entry
from app.ehr.reading.elements import Element
from app.phrases import CAUTION
from app.problems import Problem
from app.service.resolver import ResolvedModel
from bedside.wording import percent_text

_ISSUE_CODES = {
    400: "invalid",
    401: "login",
    403: "forbidden",
    404: "not-found",
    409: "conflict",
    413: "too-long",
    415: "not-supported",
    429: "throttled",
    503: "transient",
}
# R4 reads a prediction with no period as a lifetime's.
_NO_HORIZON = "The model states no time horizon; this is not a lifetime risk."
_LEAST_PERCENT = 0.0001


def risk_assessment(
    narrative: Narrative, prediction_id: str, target: ResolvedModel, public_url: str
) -> Element:
    record, result = narrative.record, narrative.result
    others = [name for name in result["probabilities"] if name != result["event"]]
    sources = {id(found.source): found.source for found in record.found.values() if found.source}
    basis = {entry.reference or key: _reference(entry) for key, entry in sources.items()}
    notes = [
        f"From the record: {'; '.join(narrative.inputs)}.",
        *(f"Not known. {gap}." for gap in narrative.gaps),
    ]
    assessment = {
        "resourceType": "RiskAssessment",
        "id": prediction_id,
        "identifier": [{"system": "urn:ietf:rfc:3986", "value": f"{public_url}/predictions/{prediction_id}"}],
        "status": "final",
        "method": _method(target, public_url),
        "subject": {"reference": record.subject.reference}
        if record.subject.reference
        else {"display": "The patient in the request"},
        "occurrenceDateTime": record.as_of.written,
        "basis": list(basis.values()),
        "prediction": [
            _prediction(narrative, name) for name in [result["event"], *(others if len(others) > 1 else [])]
        ],
        "note": [{"text": markdown(note)} for note in (*notes, CAUTION)],
    }
    return {name: value for name, value in assessment.items() if value}


def operation_outcome(problem: Problem) -> Element:
    messages = [fault.message for fault in problem.faults] or [problem.detail]
    code = _ISSUE_CODES.get(problem.status, "processing")
    issues = [{"severity": "error", "code": code, "diagnostics": message} for message in messages]
    return {"resourceType": "OperationOutcome", "issue": issues}


def _prediction(narrative: Narrative, name: str) -> Element:
    outcome, as_of = narrative.schema.outcome, narrative.record.as_of
    probability = narrative.result["probabilities"][name]
    sentences = [f"Estimated chance: {percent_text(probability)}."]
    if name == outcome.event:
        sentences = [narrative.estimate, *narrative.evidence]
    prediction: Element = {
        "outcome": {"text": f"{outcome.label or outcome.name}: {name}"},
        # FHIR's probability is a percentage.
        "probabilityDecimal": round(min(max(100 * probability, _LEAST_PERCENT), 100 - _LEAST_PERCENT), 4),
    }
    if outcome.horizon_days:
        prediction["whenPeriod"] = {"start": as_of.written, "end": as_of.later(outcome.horizon_days)}
    else:
        sentences.append(_NO_HORIZON)
    return prediction | {"rationale": " ".join(sentences)}


def _method(target: ResolvedModel, public_url: str) -> Element:
    coding = [{"system": f"{public_url}/v1/models", "code": target.model}]
    if (service := target.service) is None:
        return {"coding": coding, "text": f"Bedside model {target.model}"}
    named = {"system": f"{public_url}/v1/services", "version": str(service.version), "code": service.name}
    return {"coding": [named, *coding], "text": f"Bedside: {service.name}, version {service.version}"}


def _reference(entry: Entry) -> Element:
    return {"reference": entry.reference} if entry.reference else {"display": f"{entry.kind} with no id"}
