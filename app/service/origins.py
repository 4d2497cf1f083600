"""The model behind a stored answer, which may since have been replaced or deleted."""

from dataclasses import replace

from app.service.access.callers import Caller
from app.service.resolver import ModelResolver, ResolvedModel
from models.errors import NotFound
from models.job import Job


async def origin(resolver: ModelResolver, job: Job, caller: Caller) -> ResolvedModel | None:
    """For a job that this caller has been given. None once its model has been deleted.

    The target has a service only while the model is still published under the name that was asked.
    """
    # Whoever may read an answer may know what gave it, even when their key can no longer ask that model.
    reader = replace(caller, services=None)
    for name in filter(None, (job.request.get("service"), job.model)):
        try:
            target = await resolver.resolve(name, reader)
        except NotFound:
            continue
        if target.model == job.model:
            return target
    return None
