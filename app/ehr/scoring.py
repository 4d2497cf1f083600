"""Asking a model about a record, for either interface."""

from app.auth import Call
from app.ehr.reading.records import Record
from app.service.predictions import PredictionRequest
from app.service.resolver import ResolvedModel
from bedside.results import Result
from models.prediction import Chart, Source


async def score(
    call: Call, target: ResolvedModel, record: Record, source: Source, accept_extremes: bool = False
) -> tuple[str, Result]:
    """The id and the result. The values, their dates and the gaps are stored, but not who the patient is."""
    values = {name: found.value for name, found in record.found.items()}
    chart = Chart(
        as_of=record.as_of.written,
        dates={name: found.date for name, found in record.found.items() if found.date},
        gaps={name: unknown.reason for name, unknown in record.unknown.items()},
    )
    request = PredictionRequest(model=target.model, patient=values, accept_extremes=accept_extremes)
    prediction = await call.bedside.predictions.answer(
        request, target, call.caller, source, chart, opens_by_link=True
    )
    assert prediction.result is not None
    return prediction.id, prediction.result
