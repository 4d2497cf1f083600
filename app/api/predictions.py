"""/v1/predictions"""

from typing import Annotated

from fastapi import Body, Response

from app import demo
from app.api.jobs import accepted, add_job_routes, idempotency_key, starts_job, wait_seconds
from app.api.records import PredictionRecord
from app.api.routing import keyed_router
from app.http.auth import Call
from app.service.access.callers import Role
from app.service.predicting.predictions import PredictionRequest
from models.jobs import Kind

router = keyed_router("/v1/predictions", "Predictions", Role.PREDICT)

_EXAMPLE = {"model": demo.SERVICE, "patient": demo.PATIENT}


@router.post("", **starts_job(PredictionRecord))
async def predict(call: Call, request: Annotated[PredictionRequest, Body(examples=[_EXAMPLE])]) -> Response:
    """Ask about one patient. With `Prefer: wait` the answer comes back in the same call."""
    prediction = await call.bedside.predictions.ask(
        request, call.caller, wait_seconds(call), idempotency_key(call)
    )
    return await accepted(call, prediction)


add_job_routes(router, Kind.PREDICTION, PredictionRecord)
