"""The web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio import to_thread
from fastapi import FastAPI

from app import VERSION, ehr, web
from app.api import (
    audit,
    batches,
    cohorts,
    evaluations,
    health,
    keys,
    models,
    monitoring,
    predictions,
    services,
)
from app.api.openapi import DESCRIPTION, document_keys_and_problems
from app.http import problems
from app.observer import Observer
from app.service.bedside import Bedside
from worker.settings import Settings

_ROUTERS = (
    predictions.router,
    cohorts.router,
    models.router,
    services.publishing,
    services.reading,
    monitoring.recording,
    monitoring.watching,
    batches.router,
    evaluations.router,
    evaluations.services,
    keys.router,
    keys.links,
    audit.router,
    health.probes,
    health.metrics,
)


def create_app(settings: Settings | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Bedside]]:
        bedside = Bedside(settings or Settings())
        yield {"bedside": bedside}
        await to_thread.run_sync(bedside.close)

    app = FastAPI(
        title="Bedside",
        version=VERSION,
        description=DESCRIPTION,
        lifespan=lifespan,
        # FastAPI's own pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        # Its telemetry can record request bodies, which are patients.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(problems.EXPECTED, problems.handle),
    )
    for router in _ROUTERS:
        app.include_router(router)
    ehr.install(app)
    web.install(app)
    document_keys_and_problems(app)
    app.add_middleware(Observer)
    return app
