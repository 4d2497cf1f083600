"""A query parameter that a call does not take is refused, since ignoring a filter returns other records."""

import re

import pytest

from tests.deployment import body


@pytest.fixture(scope="module")
def calls(api):
    """Each documented call under /v1: its method, an address, and the names of its query parameters."""
    return [
        (
            method,
            re.sub(r"{\w+}", "absent", path),
            [each["name"] for each in operation.get("parameters", []) if each["in"] == "query"],
        )
        for path, operations in body(api.get("/openapi.json"))["paths"].items()
        for method, operation in operations.items()
        if path.startswith("/v1/")
    ]


def test_every_call_names_an_unknown_parameter_and_not_its_value(api, calls):
    assert len(calls) > 40
    for method, path, _ in calls:
        response = api.request(method, path, params={"patient_number": "MRN-4471"})
        assert [fault["field"] for fault in body(response, 422)["errors"]] == ["patient_number"], path
        assert "MRN-4471" not in response.text


def test_every_documented_parameter_is_taken(api, calls):
    for method, path, names in calls:
        for name in names:
            response = api.request(method, path, params={name: "1"})
            assert "no query parameter" not in response.text, (path, name)
            assert response.status_code < 500, (path, name)


@pytest.mark.parametrize("query", ["reference=X", "limit=5&reference=", "reference"])
def test_predictions_are_not_listed_by_reference(api, query):
    assert "'reference'" in body(api.get(f"/v1/predictions?{query}"), 422)["detail"]


def test_the_key_is_checked_first(api):
    assert api.get("/v1/predictions?reference=X", headers={"Authorization": ""}).status_code == 401
    assert api.with_new_key("predict").get("/v1/keys?reference=X").status_code == 403


@pytest.mark.parametrize("address", ["/v1/predictions?", "/v1/predictions?limit=5&", "/metrics?job=bedside"])
def test_an_empty_query_and_a_monitors_own_parameters_pass(api, address):
    assert api.get(address).status_code == 200
