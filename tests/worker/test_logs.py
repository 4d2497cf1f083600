import json
import subprocess
import sys

from tests.deployment import ROOT

FAILURES = """
import asyncio, logging, sys, threading
from worker.logs import configure_logs

def fail():
    raise ValueError(sys.argv[1])

async def forget_a_failure():
    asyncio.get_running_loop().create_future().set_exception(ValueError(sys.argv[1]))

configure_logs()
try:
    fail()
except ValueError:
    logging.exception("Caught")
asyncio.run(forget_a_failure())
threading.Thread(target=fail).start()
"""


def test_an_exception_is_logged_by_its_kind_and_never_by_its_message():
    command = [sys.executable, "-c", FAILURES, "HIV positive"]
    log = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr
    assert [json.loads(line)["error"] for line in log.splitlines()] == ["ValueError"] * 3
    assert "HIV" not in log
