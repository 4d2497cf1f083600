"""npm's oidc-provider and Medplum's FHIR router, on loopback.

Install them with `npm install --prefix tests/app/ehr/provider`.
"""

import json
import os
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.programs import eventually, free_port, require

_HERE = Path(__file__).parent


class _NodeServer:
    def __init__(self, package):
        self._node = require("node")
        if not (_HERE / "node_modules" / package).exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{package} is not installed in {_HERE}")
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)

    def _start(self, script, argument, path):
        self._process = subprocess.Popen([self._node, _HERE / script, argument])
        return eventually(lambda: self._get(path).json(), ignoring=httpx.TransportError)

    def close(self):
        self._client.close()
        self._process.kill()
        self._process.wait()

    def _get(self, path):
        assert self._process.poll() is None
        return self._client.get(path)


class Medplum(_NodeServer):
    def __init__(self):
        super().__init__("@medplum/fhir-router")
        self._start("fhir.js", str(self._port), "/1/Patient")

    def base(self, page_size):
        return f"{self.url}/{page_size}"

    def store(self, resources):
        self._client.post("/", json=resources).raise_for_status()

    def prefetch(self, templates, patient_id, page_size):
        """The first page for each template, as an EHR sends it."""
        return {
            key: self._get(f"/{page_size}/" + template.replace("{{context.patientId}}", patient_id)).json()
            for key, template in templates.items()
        }


class Provider(_NodeServer):
    def __init__(self, clients, accounts):
        super().__init__("oidc-provider")
        given = json.dumps({"port": self._port, "clients": clients, "accounts": accounts})
        self.metadata = self._start("server.js", given, "/.well-known/openid-configuration")

    def set_fault(self, fault=""):
        """It can be made to `hang`, be `down`, take secrets `post-only`, or give `no-userinfo`."""
        self._get(f"/fault?{fault}")
