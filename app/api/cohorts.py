"""/v1/cohorts"""

from datetime import datetime
from typing import Annotated, cast

from anyio import to_thread
from fastapi import Body, File, Form, Response, UploadFile
from typing_extensions import TypedDict

from app.api.headers import IdempotencyKey
from app.api.pages import Listed, Paged, listed
from app.api.records import moment
from app.api.routing import Id, keyed_router
from app.auth import Call
from app.service.access.callers import Role
from app.service.cohorts import Reading
from app.service.uploads import saved
from bedside.dictionary import Dictionary
from bedside.tables.dictionaries import read_dictionary
from bedside.tables.report import CohortReport
from models.cohorts import CohortSummary
from models.texts import Line

router = keyed_router("/v1/cohorts", "Cohorts", Role.MODEL)

_EXAMPLE = {
    "outcome": {"label": "Death in hospital"},
    "variables": {"sbp": {"unit": "mm[Hg]", "min": 30, "max": 300}},
}


class CohortHeading(TypedDict):
    """The versions of one upload share `first_version`."""

    id: str
    name: str
    version: int
    first_version: str
    created_at: datetime


class ListedCohort(CohortHeading):
    rows: int
    outcome: str


class CohortRecord(CohortHeading, CohortReport):
    pass


@router.post("", status_code=201)
async def upload_cohort(
    call: Call,
    response: Response,
    file: UploadFile,
    outcome: Annotated[str, Form(description="The column to predict.")],
    name: Annotated[Line, Form()] = "cohort",
    event: Annotated[str | None, Form(description="The class whose risk is reported.")] = None,
    dictionary: Annotated[UploadFile | str | None, File(description="JSON, as a file or as text.")] = None,
    idempotency_key: IdempotencyKey = None,
) -> CohortRecord:
    """Store a table of past patients, and report how it was read."""
    text = (
        dictionary if dictionary is None or isinstance(dictionary, str) else await call.read_part(dictionary)
    )
    entries = await to_thread.run_sync(read_dictionary, text) if text else Dictionary()
    reading = Reading(name=name, outcome=outcome, event=event, dictionary=entries)
    async with saved(file.file) as path:
        summary = await call.bedside.cohorts.upload(path, reading, call.caller, idempotency_key)
    return await _created(call, response, summary)


@router.get("")
def list_cohorts(call: Call, paging: Paged) -> Listed[ListedCohort]:
    return listed(call, call.bedside.cohorts.page(paging, call.caller), _listed)


@router.get("/{id}")
def read_cohort(call: Call, id: Id) -> CohortRecord:
    summary, report = call.bedside.cohorts.read(id, call.caller)
    return cast(CohortRecord, {**_listed(summary), **report})


@router.delete("/{id}", status_code=204)
def delete_cohort(call: Call, id: Id, all_versions: bool = False) -> None:
    """Remove its rows, its models and its evaluations. Refused while one of its models is published."""
    call.bedside.cohorts.delete(id, all_versions, call.caller)


@router.get("/{id}/dictionary", response_model_exclude_defaults=True)
def read_cohort_dictionary(call: Call, id: Id) -> Dictionary:
    return call.bedside.cohorts.dictionary(id, call.caller)


@router.put("/{id}/dictionary", status_code=201)
async def revise_cohort(
    call: Call,
    response: Response,
    id: Id,
    dictionary: Annotated[Dictionary, Body(examples=[_EXAMPLE])],
    event: str | None = None,
) -> CohortRecord:
    """Read the same file with another dictionary, as a new version with a new id. Models keep theirs."""
    return await _created(
        call, response, await call.bedside.cohorts.revise(id, dictionary, event, call.caller)
    )


async def _created(call: Call, response: Response, summary: CohortSummary) -> CohortRecord:
    response.headers["Location"] = f"{router.prefix}/{summary.id}"
    return await to_thread.run_sync(read_cohort, call, summary.id)


def _listed(summary: CohortSummary) -> ListedCohort:
    return {
        "id": summary.id,
        "name": summary.name,
        "version": summary.version,
        "first_version": summary.first_version,
        "created_at": moment(summary.created_at),
        "rows": summary.rows,
        "outcome": summary.outcome,
    }
