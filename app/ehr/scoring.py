"""Asking a model about a record, for either interface."""

from app.auth import Call
from app.ehr.reading.records import Record
from app.service.predictions import PredictionRequest
from app.service.resolver import ResolvedModel
from models.job import Job


async def score(
    call: Call, target: ResolvedModel, record: Record, via: str, accept_extremes: bool = False
) -> Job:
    """The stored prediction keeps the values, their dates and the gaps, but not who the patient is."""
    values = {name: found.value for name, found in record.found.items()}
    return await call.bedside.predictions.answer(
        PredictionRequest(model=target.model, patient=values, accept_extremes=accept_extremes),
        target,
        call.caller,
        via=via,
        as_of=record.as_of.written,
        dates={name: found.date for name, found in record.found.items() if found.date},
        gaps={name: unknown.reason for name, unknown in record.unknown.items()},
    )
