"""The least that a stored job costs on our stack: no key, no audit, no lease, and a task that does nothing.

Uvicorn serves `app`, and a Celery worker runs `celery`.
"""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import redis.asyncio
from celery import Celery
from fastapi import FastAPI, Response
from sqlalchemy import create_engine, text

BROKER = os.environ["BEDSIDE_BROKER_URL"]
DATABASE = os.environ["BEDSIDE_DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:")

celery = Celery(broker=BROKER)
engine = create_engine(DATABASE, isolation_level="AUTOCOMMIT")
announcer = redis.Redis.from_url(BROKER)
ended: dict[str, asyncio.Event] = {}


def execute(statement: str, **values: str) -> str | None:
    with engine.connect() as connection:
        result = connection.execute(text(statement), values)
        return result.scalar() if result.returns_rows else None


@celery.task(ignore_result=True)
def do_nothing(job: str) -> None:
    execute("UPDATE bare SET status = 'done' WHERE id = :job", job=job)
    announcer.publish("bare", job)


@asynccontextmanager
async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
    execute("CREATE TABLE bare (id text PRIMARY KEY, status text)")
    async with redis.asyncio.Redis.from_url(BROKER).pubsub() as endings:
        await endings.subscribe(bare=lambda message: ended[message["data"].decode()].set())
        listening = asyncio.create_task(endings.run())
        yield
        listening.cancel()


app = FastAPI(lifespan=lifespan)


@app.post("/v1/predictions")
def accept() -> Response:
    job = secrets.token_hex(16)
    ended[job] = asyncio.Event()
    execute("INSERT INTO bare VALUES (:job, 'queued')", job=job)
    do_nothing.delay(job)
    return Response(status_code=202, headers={"Location": f"/v1/predictions/{job}"})


@app.get("/v1/predictions/{job}")
async def poll(job: str) -> dict[str, str | None]:
    await ended[job].wait()
    del ended[job]
    return {"status": await asyncio.to_thread(execute, "SELECT status FROM bare WHERE id = :job", job=job)}
