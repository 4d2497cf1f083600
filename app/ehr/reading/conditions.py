"""Reading Conditions."""

from collections.abc import Sequence

from app.ehr.reading.bundles import Entry
from app.ehr.reading.elements import Element, child, codes, text, words
from app.ehr.reading.findings import Finding, Found, Unknown
from app.ehr.reading.times import AsOf
from bedside.fhir.bound import Bound

_VOID = {"refuted", "entered-in-error"}
_IN_DOUBT = {"unconfirmed", "provisional", "differential"}
_ACTIVE = {"active", "recurrence", "relapse"}
_OVER = {"inactive", "remission", "resolved"}


def read_condition(bound: Bound, conditions: Sequence[Entry], are_all: bool, as_of: AsOf) -> Finding:
    """`are_all` says that the patient has no other Conditions, so that one that is not here is absent."""
    wanted, days = set(bound.binding.condition), bound.binding.max_age_days
    doubt = None
    for entry in conditions:
        condition = entry.resource
        if wanted.isdisjoint(codes(condition, "code")):
            continue
        verification = _status(condition, "verificationStatus")
        began = _date(condition, "onset") or text(condition, "recordedDate")
        if verification & _VOID or as_of.is_before(began):
            continue
        counts: bool | None = True
        if _is_over(condition, as_of):
            counts = _ended_within(days, condition, as_of) if days else bound.binding.include_resolved
        if counts is None:
            doubt = Unknown("the condition has ended, on a day that is not recorded", entry)
        elif not counts:
            continue
        elif verification & _IN_DOUBT or condition.get("modifierExtension"):
            doubt = Unknown("the diagnosis is not confirmed", entry)
        else:
            return Found(bound.levels["present"], entry, as_of.day_of(began))
    if doubt:
        return doubt
    return (
        Found(bound.levels["absent"]) if are_all else Unknown("the full list of conditions was not supplied")
    )


def _is_over(condition: Element, as_of: AsOf) -> bool:
    status = _status(condition, "clinicalStatus")
    # A status is today's, and the record may be read as of a day when the condition had not yet ended.
    if status & _ACTIVE or as_of.is_before(_date(condition, "abatement")):
        return False
    return bool(status & _OVER) or any(name.startswith("abatement") and condition[name] for name in condition)


def _ended_within(days: int, condition: Element, as_of: AsOf) -> bool | None:
    """None if the record does not say."""
    if ended := as_of.instant(_date(condition, "abatement")):
        return ended >= as_of.earlier(days)
    began = as_of.instant(_date(condition, "onset"))
    return True if began and began >= as_of.earlier(days) else None


def _status(condition: Element, name: str) -> set[str]:
    return {word.lower().replace(" ", "-") for word in words(condition, name, "code")}


def _date(condition: Element, name: str) -> str:
    period = child(condition, f"{name}Period")
    return text(condition, f"{name}DateTime") or text(period, "start") or text(period, "end")
