"""Cross-validation, a fold at a time, and validation on a second cohort."""

import numpy as np

from models.arrays import Arrays
from models.evaluation.outside import validate
from models.evaluation.plan import Design
from models.evaluation.reporting import Columns
from models.evaluation.summary import out_of_fold, summarise
from models.evaluation.trials import run_trial
from models.patients import translate
from store.claims import Ending
from store.job import Job, Kind
from store.store import Store
from worker.library import Library


def run_one_trial(job: Job, store: Store, library: Library) -> Ending:
    design = Design.model_validate(store.jobs.get(Kind.EVALUATION, str(job.parent)).request)
    return Ending("done", blobs={"trial": run_trial(library.cohort(str(job.cohort)), design, job.position)})


def finish_evaluation(job: Job, store: Store, library: Library) -> Ending:
    cohort = library.cohort(str(job.cohort))
    if job.parts:
        design = Design.model_validate(job.request)
        trials = [store.jobs.arrays(part, "trial") for part in store.jobs.part_ids(job.id)]
        evaluation, columns = summarise(cohort, design, trials), out_of_fold(cohort, design, trials)
    else:
        model = library.model(str(job.model))
        outside = translate(cohort, model.predictor.cohort.schema)
        evaluation, columns = validate(model.predictor, model.method, outside)
    return Ending("done", evaluation, blobs={"predictions": _storable(columns)})


def _storable(columns: Columns) -> Arrays:
    """Text as UTF-8 bytes, since an array of Python strings would need pickle."""
    return {
        name: np.strings.encode(column.astype(str)) if column.dtype == object else column
        for name, column in columns.items()
    }
