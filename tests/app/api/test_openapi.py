import json
import re
import subprocess
import sys
from pathlib import Path

from tests.deployment import Deployment, body


def test_every_reference_resolves_and_bodies_have_examples(api):
    document = body(api.get("/openapi.json"))
    references = set(re.findall(r"#/components/schemas/([^\"]+)", json.dumps(document)))
    assert references <= document["components"]["schemas"].keys()
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if content := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                assert "example" in json.dumps(content), path


def test_generated_requests_meet_no_server_error(tmp_path):
    with Deployment(tmp_path, max_long_jobs=100_000).serve() as deployment:
        api = deployment.admin
        api.publish("heart", api.fit(api.upload()["id"]))
        command = [
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{deployment.url}/openapi.json", "--header", f"Authorization: Bearer {api.key}"),
            *("--checks", "not_a_server_error", "--phases", "examples,fuzzing"),
            *("--max-examples", "15", "--seed", "1", "--generation-database", "none"),
        ]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-5000:]
        assert deployment.log.read_text().count('"message":"request"') > 400
