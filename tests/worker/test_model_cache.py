import gc
import weakref
from functools import partial

import pytest

from app import demo
from bedside import read_cohort
from bedside.methods.catalogue import parse_method
from bedside.model import fit
from bedside.tables.cohort_reading import CohortReading
from models.cohorts import CohortSummary
from models.fitted_models import FittedModel, add_model
from models.jobs import Job, Kind
from models.payloads import Fit
from worker.model_cache import ModelCache
from worker.settings import Settings


@pytest.fixture
def no_automatic_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_automatic_collection")
def test_a_deleted_cohort_leaves_memory_even_if_its_model_refers_to_itself(store):
    cohort = read_cohort(demo.COHORT, demo.OUTCOME)
    report = cohort.report
    summary = CohortSummary(name="", first_version="", version=1, rows=len(cohort), outcome=demo.OUTCOME)
    store.cohorts.add(summary, demo.COHORT, CohortReading(outcome=demo.OUTCOME), cohort, report)
    method = parse_method("blanket:structure=local")
    model = Job(kind=Kind.MODEL, caller="", cohort=summary.id, payload=Fit(method=method))
    record = FittedModel(id=model.id, cohort=summary.id, method=method, notes=[])
    store.jobs.add([model], (), partial(add_model, record, fit(cohort, method)))
    model_cache = ModelCache(store, Settings(smallest_group=7))
    assert model_cache.model(model.id).smallest_group == 7
    loaded = weakref.ref(model_cache.model(model.id).predictor.cohort)

    model_cache.forget_deleted()
    assert loaded() is not None
    store.deletions.cohort(summary, all_versions=False)
    model_cache.forget_deleted()
    assert loaded() is None
