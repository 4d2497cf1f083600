"""npm's oidc-provider on loopback. Install it with `npm install --prefix tests/app/ehr/provider`."""

import json
import os
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.programs import eventually, free_port, require

_HERE = Path(__file__).parent


class Provider:
    def __init__(self, clients, accounts):
        node, port = require("node"), free_port()
        if not (_HERE / "node_modules" / "oidc-provider").exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                f"oidc-provider is not installed in {_HERE}"
            )
        self.url = f"http://127.0.0.1:{port}"
        given = json.dumps({"port": port, "clients": clients, "accounts": accounts})
        self._process = subprocess.Popen([node, _HERE / "server.js", given])
        self.metadata = eventually(
            lambda: self._get("/.well-known/openid-configuration").json(), ignoring=httpx.TransportError
        )

    def set_fault(self, fault=""):
        """It can be made to `hang`, be `down`, take secrets `post-only`, or give `no-userinfo`."""
        self._get(f"/fault?{fault}")

    def close(self):
        self._process.kill()
        self._process.wait()

    def _get(self, path):
        assert self._process.poll() is None
        return httpx.get(self.url + path, trust_env=False)
