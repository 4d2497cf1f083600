import asyncio

import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from app.http import auth
from app.web.attempts import anonymous_call


def test_a_stranger_s_body_that_stops_coming_is_given_up(monkeypatch):
    monkeypatch.setattr(auth, "SILENCE_SECONDS", 0.01)
    silent = Request({"type": "http", "headers": []}, lambda: asyncio.sleep(5))
    with pytest.raises(HTTPException) as refusal:
        asyncio.run(anonymous_call(silent).body())
    assert refusal.value.status_code == 408
