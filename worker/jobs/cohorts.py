"""Making a version of a cohort. One with events is read here; the server reads any other itself."""

from collections.abc import Iterable
from dataclasses import replace

from bedside.data import AnsweredQuestion, Choice, Cohort, CohortReport
from bedside.errors import BadInput
from bedside.tables import CohortReading, CohortSample, apply_choice, load_cohort, read_sample
from models.claims import JobResult
from models.cohorts import CohortSummary, cohort_row
from models.jobs import UploadJob, cohort_link
from models.payloads import Upload
from models.store import Store
from worker.model_cache import ModelCache
from worker.stored_files import Progress, opened, refused

# A second, quicker pass over the events takes the sample.
_FIRST_PASS_SHARE = 0.65


def read_upload(job: UploadJob, store: Store, _model_cache: ModelCache) -> JobResult:
    upload = job.payload
    reading = upload.reading
    sample = _earlier_sample(job, store)
    midway = 1 if sample else _FIRST_PASS_SHARE
    try:
        with opened(job, store) as (table, events):
            cohort = load_cohort(table, reading, events=events, progress=Progress(job, store, end=midway))
            sample = sample or read_sample(table, reading, events, Progress(job, store, start=midway))
    except BadInput as error:
        return refused(error)
    earlier = store.cohorts.summary(job.cohort) if job.cohort else None
    summary, report = new_version(job.id, cohort, upload, earlier, store)
    row = cohort_row(replace(summary, files=job.files), reading, cohort.schema, report)
    blobs = {"arrays": cohort.to_arrays(), "sample": sample.to_arrays()}
    return JobResult("done", blobs=blobs, writes=[row, cohort_link(job.id)])


def _earlier_sample(job: UploadJob, store: Store) -> CohortSample | None:
    """The sample of the version that is being revised, if reading the files would give the same."""
    if not job.cohort:
        return None
    old = store.cohorts.reading(job.cohort)
    new = job.payload.reading
    is_same = old.options == new.options and old.dictionary.columns == new.dictionary.columns
    return store.cohorts.sample(job.cohort) if is_same else None


def new_version(
    cohort_id: str, cohort: Cohort, upload: Upload, earlier: CohortSummary | None, store: Store
) -> tuple[CohortSummary, CohortReport]:
    """The summary and the report to store for a cohort that has just been read."""
    report = cohort.report
    assert report
    if kept := _still_answered(upload.answered, upload.reading, report):
        report["answered"] = kept
    latest = store.cohorts.latest(earlier.first_version) if earlier else None
    if earlier and latest and latest.id != earlier.id:
        message = (
            f"This was made from version {earlier.version}, so it lacks the corrections made since, "
            f"up to version {latest.version}."
        )
        report["findings"].insert(0, {"variable": None, "kind": "older_version", "message": message})
    summary = CohortSummary(
        id=cohort_id,
        name=upload.name,
        first_version=earlier.first_version if earlier else cohort_id,
        version=latest.version + 1 if latest else 1,
        rows=len(cohort),
        outcome=cohort.schema.outcome.name,
    )
    return summary, report


def _still_answered(
    answered: Iterable[AnsweredQuestion], reading: CohortReading, report: CohortReport
) -> list[AnsweredQuestion]:
    """The answers that this reading still states, and whose questions its report does not ask again."""
    asked = {(question["kind"], question.get("variable")) for question in report.get("questions", [])}
    return [
        each
        for each in answered
        if (each["question"]["kind"], each["question"].get("variable")) not in asked
        and _states(reading, each["question"]["choices"][each["choice"]])
    ]


def _states(reading: CohortReading, choice: Choice) -> bool:
    try:
        return apply_choice(reading, choice) == reading
    except BadInput:
        return False
