import json
import re
from contextlib import closing

import pytest

from tests.app.ehr.hospital import DICTIONARY, ORIGIN, PUBLIC_URL, table
from tests.app.ehr.servers import MockServer
from tests.app.ehr.signing import ISSUER, OTHER_ISSUER, TIED_ISSUER, key_set
from tests.deployment import Deployment


@pytest.fixture(scope="session")
def mock_servers():
    with closing(MockServer()) as listed, closing(MockServer()) as unlisted, closing(MockServer()) as keys:
        keys.replies["/keys"] = key_set()
        yield listed, unlisted, keys


def _afresh(server):
    server.replies.clear()
    server.requests.clear()
    return server


@pytest.fixture
def fhir_server(mock_servers):
    return _afresh(mock_servers[0])


@pytest.fixture
def unlisted_server(mock_servers):
    return _afresh(mock_servers[1])


@pytest.fixture(scope="session")
def key_server(mock_servers):
    return mock_servers[2]


@pytest.fixture(scope="session")
def connected(tmp_path_factory, mock_servers):
    """A deployment whose operator has listed an EHR, and has published the service `stroke`."""
    listed, _, keys = mock_servers
    deployment = Deployment(
        tmp_path_factory.mktemp("ehr"),
        public_url=PUBLIC_URL,
        fhir_servers=f"{listed.url}/r4, {listed.url}/archive/",
        cors_origins=ORIGIN,
        fhir_ignored_subtypes="Genomics, Dental Finding",
        fetch_megabytes=0.5,
        processes=1,
    )
    with deployment:
        made = deployment.run("keys", "create", "--service", "stroke")
        assert made.returncode == 0, made.stderr
        deployment.tied_key = made.stdout.strip()
        deployment.tied_key_id = re.search("[0-9a-f]{32}", made.stderr)[0]
        clients = [
            {"issuer": ISSUER, "jwks_url": f"{keys.url}/keys"},
            {"issuer": TIED_ISSUER, "jwks": key_set(), "key_id": deployment.tied_key_id},
            {
                "issuer": OTHER_ISSUER,
                "jwks": key_set(),
                "audience": "https://gateway.example",
                "tenants": ["a"],
            },
            {"issuer": "urn:away", "jwks_url": f"{keys.url}/gone"},
        ]
        deployment.environment["BEDSIDE_CDS_CLIENTS"] = json.dumps(clients)
        admin = deployment.serve().admin
        deployment.cohort = admin.upload(table(), "stroke", DICTIONARY)["id"]
        deployment.model = admin.fit(deployment.cohort)
        admin.publish("stroke", deployment.model, title="Stroke risk", warn_above=0.5)
        admin.publish("quiet", deployment.model, silent_below=0.2)
        admin.publish("unbound", admin.fit(admin.upload(table(), "stroke")["id"]))
        yield deployment


@pytest.fixture(scope="session")
def ehr(connected):
    """An EHR with a key of its own."""
    with closing(connected.admin.with_new_key("predict")) as client:
        yield client
