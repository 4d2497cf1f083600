"""The model behind a stored answer, which may since have been replaced or deleted."""

from dataclasses import replace

from app.service.callers import Caller
from app.service.directory import Directory, Target
from store.errors import NotFound
from store.job import Job


async def origin(directory: Directory, job: Job, caller: Caller) -> Target | None:
    """For a job that this caller has been given. None once its model has been deleted.

    The target has a service only while the model is still published under the name that was asked.
    """
    # Whoever may read an answer may know what gave it, even when their key can no longer ask that model.
    reader = replace(caller, services=None)
    for name in filter(None, (job.request.get("service"), job.model)):
        try:
            target = await directory.resolve(name, reader)
        except NotFound:
            continue
        if target.model == job.model:
            return target
    return None
