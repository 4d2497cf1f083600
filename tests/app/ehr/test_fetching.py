import asyncio
import re
from contextlib import aclosing, closing
from datetime import date, timedelta

import httpx2
import pytest

from app.ehr.fhir_server import is_under
from app.http.fetching import Fetcher, FetchFailed
from tests.app.ehr.hospital import (
    DICTIONARY,
    LAST_WEEK,
    TOKEN,
    VALUES,
    call,
    only_card,
    prefetch,
    scored_values,
    table,
)
from tests.app.ehr.resources import bundle, cholesterol, condition, outcome, patient, pressure
from tests.app.ehr.servers import MockServer, Reply
from tests.app.ehr.signing import self_signed
from tests.deployment import body

NO_CONDITIONS = prefetch(without=["conditions"])


def redirect(url):
    return Reply(302, headers=[("Location", url)])


def test_with_no_prefetch_everything_is_fetched_with_the_calls_token(connected, ehr, fhir_server):
    fhir_server.replies |= {
        "/r4/Patient/p1": Reply(body=patient(), headers=[("Set-Cookie", "user=d1")]),
        "/r4/Condition?patient=p1": bundle(condition()),
        # Like Oracle Health, it knows blood pressure only by its panel.
        "http://loinc.org|85354-9": bundle(pressure(170, LAST_WEEK)),
        "http://loinc.org|2093-3": bundle(cholesterol(240)),
    }
    for _ in range(2):
        assert scored_values(ehr, call(ehr, prefetch=None, fhirServer=f"{fhir_server.url}/r4")) == VALUES
    sent = [(headers["Authorization"], headers["Cookie"]) for _, headers in fhir_server.requests]
    assert sent == [(f"Bearer {TOKEN}", None)] * 8
    assert TOKEN not in connected.log.read_text()
    assert "Patient/p1" not in connected.log.read_text()


def test_only_what_failed_is_fetched(ehr, fhir_server):
    fhir_server.replies["Condition"] = bundle(condition())
    response = call(ehr, prefetch=prefetch(conditions=outcome()), fhirServer=f"{fhir_server.url}/r4/")
    assert scored_values(ehr, response) == VALUES
    assert [address for address, _ in fhir_server.requests] == ["/r4/Condition?patient=p1"]


@pytest.mark.parametrize(("last", "diabetes"), [(condition(), "yes"), (condition("3"), "no")])
def test_pages_and_redirects_are_followed(ehr, fhir_server, last, diabetes):
    base = f"{fhir_server.url}/r4"
    fhir_server.replies |= {
        "/r4?page=2": bundle(condition("2"), next_page=f"{base}?page=3", total=3),
        "/r4?page=3": redirect("/archive/3"),
        "/archive/3": bundle(last, total=3),
    }
    given = prefetch(conditions=bundle(condition("1"), next_page=f"{base}?page=2", total=3))
    assert scored_values(ehr, call(ehr, prefetch=given, fhirServer=base))["diabetes"] == diabetes
    # The token is for the call's own server, not for every one that is listed.
    assert ["Authorization" in headers for _, headers in fhir_server.requests] == [True, True, False]


@pytest.mark.parametrize(
    ("years", "expected"), [(range(2020, 1990, -1), 240), (range(1990, 2020), 300), ([2020], 300)]
)
def test_older_pages_are_spared_only_when_the_order_is_plain(ehr, fhir_server, years, expected):
    base = f"{fhir_server.url}/r4"
    fhir_server.replies["page=2"] = bundle(cholesterol(300, "2023"))
    first = bundle(*(cholesterol(240, str(year)) for year in years), next_page=f"{base}?page=2")
    response = call(ehr, prefetch=prefetch(observationsChol=first), fhirServer=base)
    assert scored_values(ehr, response)["chol"] == expected


def days_ago(days):
    return (date.today() - timedelta(days=days)).isoformat()


def page_of(days, next_page):
    return bundle(*(pressure(100 + day % 80, days_ago(day)) for day in days), next_page=next_page)


@pytest.mark.parametrize(("newest", "expected"), [(3, 103), (400, None)])
def test_pages_that_are_in_order_only_as_wholes_are_not_read_to_the_end(ehr, fhir_server, newest, expected):
    base, days = f"{fhir_server.url}/r4", [newest + step * 7 % 15 for step in range(15)]
    fhir_server.replies["page=2"] = page_of([day + 15 for day in days], f"{base}?page=3")
    given = prefetch(observationsSbp=page_of(days[::-1], f"{base}?page=2"))
    assert scored_values(ehr, call(ehr, prefetch=given, fhirServer=base)).get("sbp") == expected
    assert len(fhir_server.requests) == 1


def test_a_long_unsorted_history_is_asked_for_again_by_date(ehr, fhir_server):
    base = f"{fhir_server.url}/r4"
    fhir_server.replies["page=2"] = page_of(range(900, 800, -5), f"{base}?page=3")
    fhir_server.replies[f"&date=ge{days_ago(366)}"] = page_of([9, 5], None)
    given = prefetch(observationsSbp=page_of(range(1000, 900, -5), f"{base}?page=2"))
    assert scored_values(ehr, call(ehr, prefetch=given, fhirServer=base))["sbp"] == 105


def test_ended_conditions_are_asked_for_by_name_when_they_count(connected, ehr, fhir_server):
    history = {"fhir": DICTIONARY["variables"]["diabetes"]["fhir"] | {"include_resolved": True}}
    admin, base = connected.admin, f"{fhir_server.url}/r4"
    admin.publish(
        "ever", admin.fit(admin.upload(table(), "stroke", {"variables": {"diabetes": history}})["id"])
    )

    def diabetes(**fields):
        return only_card(call(ehr, "ever", prefetch=prefetch(conditions=None), **fields)).get("detail")

    assert "diabetes: no (" in diabetes()
    fhir_server.replies["clinical-status=inactive,resolved"] = bundle(condition(clinical="resolved"))
    assert "diabetes: yes" in diabetes(fhirServer=base)


@pytest.mark.parametrize(("status", "expected"), [(404, "no"), (403, None)])
def test_only_a_server_with_no_statements_at_all_shows_a_drug_absent_without_them(
    connected, ehr, fhir_server, status, expected
):
    variables = {"sex": DICTIONARY["variables"]["sex"], "frail": {"fhir": {"medication": ["urn:drugs|1"]}}}
    admin = connected.admin
    admin.publish("drug", admin.fit(admin.upload(table(), "stroke", {"variables": variables})["id"]))
    fhir_server.replies["MedicationStatement"] = Reply(status)
    response = call(ehr, "drug", prefetch=prefetch(medications=None), fhirServer=f"{fhir_server.url}/r4")
    assert scored_values(ehr, response).get("frail") == expected


def test_a_refused_certificate_is_named(tmp_path):
    async def fetch(url):
        async with aclosing(Fetcher()) as fetcher:
            await fetcher.document(url, 30)

    with closing(MockServer(self_signed(tmp_path))) as server, pytest.raises(FetchFailed) as raised:
        asyncio.run(fetch(server.url))
    assert re.search("certificate was refused .self.signed certificate.*SSL_CERT_FILE", str(raised.value))


def test_nothing_unlisted_is_called(ehr, fhir_server, unlisted_server):
    base, elsewhere = f"{fhir_server.url}/r4", f"{unlisted_server.url}/r4"
    unlisted_server.replies[""] = bundle(condition())
    fhir_server.replies["Condition"] = redirect(f"{elsewhere}/Condition")
    for response in (
        call(ehr, prefetch=NO_CONDITIONS, fhirServer=elsewhere),
        call(ehr, prefetch=NO_CONDITIONS, fhirServer=f"{base}/../admin"),
        call(ehr, prefetch=NO_CONDITIONS, fhirServer=base),
        call(ehr, prefetch=prefetch(conditions=bundle(next_page=elsewhere)), fhirServer=base),
    ):
        assert "BEDSIDE_FHIR_SERVERS" in body(response, 412)["detail"]
    assert not unlisted_server.requests
    assert len(fhir_server.requests) == 1


def test_by_default_no_server_is_listed(api, unlisted_server):
    api.publish("stroke", api.fit(api.upload(table(), "stroke", DICTIONARY)["id"]))
    assert call(api, prefetch=None, fhirServer=unlisted_server.url).status_code == 412
    assert not unlisted_server.requests
    assert api.delete("/v1/services/stroke").is_success


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://ehr.example/r4?page=2", True),
        ("https://EHR.example:443/r4/Patient/1", True),
        ("http://ehr.example/r4/Patient/1", False),
        ("https://ehr.example:8443/r4/Patient/1", False),
        ("https://ehr.example.other.example/r4/Patient/1", False),
        ("https://ehr.example@other.example/r4/Patient/1", False),
        ("https://user@ehr.example/r4/Patient/1", False),
        ("https://ehr.example/r4-admin/Patient/1", False),
        ("https://ehr.example/r4/../admin", False),
        ("https://ehr.example/r4/%2e%2e/admin", False),
        ("https://ehr.example/r4/..;/admin", False),
    ],
)
def test_what_is_under_a_base(url, expected):
    assert is_under(httpx2.URL(url), httpx2.URL("https://ehr.example/r4")) == expected


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(403, outcome()), "answered 403"),
        (outcome(), "reports an error"),
        (patient(), "sent something else"),
        (Reply(body="<html>"), "not a JSON object"),
        (bundle(*[condition("1")] * 3000), "size limit"),
        (bundle(next_page="Condition?again"), "over 100 pages|took over"),
        (bundle(next_page="http://127.0.0.1:port/"), "not a URL"),
        (redirect("Condition"), "redirects too often"),
        (Reply(hangs=True), "took over 2 s"),
    ],
)
def test_a_failed_fetch_is_412_and_never_no_disease(ehr, fhir_server, reply, cause):
    fhir_server.replies["Condition"] = reply
    detail = body(call(ehr, prefetch=NO_CONDITIONS, fhirServer=f"{fhir_server.url}/r4"), 412)["detail"]
    assert any(each in detail for each in cause.split("|"))
