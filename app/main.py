"""The web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio import to_thread
from fastapi import FastAPI

from app import VERSION, api, web
from app.ehr import mounting
from app.http import problems
from app.http.observer import Observer
from app.service.bedside import Bedside
from worker.settings import Settings


def create_app(settings: Settings | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Bedside]]:
        bedside = Bedside(settings or Settings())
        yield {"bedside": bedside}
        await to_thread.run_sync(bedside.close)

    app = FastAPI(
        title="Bedside",
        version=VERSION,
        description=api.DESCRIPTION,
        lifespan=lifespan,
        # FastAPI's own pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        # Its telemetry can record request bodies, which are patients.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(problems.EXPECTED, problems.handle),
    )
    api.install(app)
    mounting.install(app)
    web.install(app)
    app.add_middleware(Observer, respond=web.page_or_details)
    return app
