"""Reading Conditions."""

from collections.abc import Sequence

from app.ehr.reading.bundles import Entry
from app.ehr.reading.elements import words
from app.ehr.reading.findings import Finding, Found, Unknown
from app.ehr.reading.lists import Item
from app.ehr.reading.times import AsOf
from app.http.elements import Element, child, text
from bedside.data import BoundVariable, FhirBinding

_VOID = {"refuted", "entered-in-error"}
_IN_DOUBT = {"unconfirmed", "provisional", "differential"}
_ACTIVE = {"active", "recurrence", "relapse"}
_OVER = {"inactive", "remission", "resolved"}


def diagnoses(conditions: Sequence[Entry], as_of: AsOf) -> list[Item]:
    """The patient's diagnoses, without those that are void or that began after the time of reading."""
    return [
        Item(entry, entry.resource, "code")
        for entry in conditions
        if not _status(entry.resource, "verificationStatus") & _VOID
        and not as_of.is_before(_start(entry.resource))
    ]


def find_condition(bound: BoundVariable, items: Sequence[Item], as_of: AsOf) -> Finding | None:
    """What the diagnoses say of this variable, or None if it is not among them."""
    unsure = None
    for entry in (item.entry for item in items if item.matches(bound)):
        condition = entry.resource
        counts = _counts(bound.binding, condition, as_of)
        if isinstance(counts, str):
            unsure = Unknown(counts, entry)
        elif not counts:
            continue
        elif _status(condition, "verificationStatus") & _IN_DOUBT or condition.get("modifierExtension"):
            unsure = Unknown("the diagnosis is not confirmed", entry)
        else:
            return Found(bound.levels["present"], entry, as_of.day_of(_start(condition)))
    return unsure


def _counts(binding: FhirBinding, condition: Element, as_of: AsOf) -> bool | str:
    """Whether it was there within the look-back, or why the record cannot say."""
    is_over = _is_over(condition, as_of)
    if not binding.max_age_days:
        return binding.include_resolved or not is_over
    since = as_of.earlier(binding.max_age_days)
    onset, ended = (as_of.instant(_date(condition, name)) for name in ("onset", "abatement"))
    categories = _status(condition, "category")
    # Nobody goes back to end the diagnosis of a past visit, so it stays active for ever.
    if "encounter-diagnosis" in categories and "problem-list-item" not in categories and not ended:
        dates = [date for date in (onset, as_of.instant(text(condition, "recordedDate"))) if date]
        return max(dates) >= since if dates else "it was diagnosed at a visit whose day is not recorded"
    if ended and (is_over or "encounter-diagnosis" in categories):
        return ended >= since
    if not is_over or (onset and onset >= since):
        return True
    return "the condition has ended, on a day that is not recorded"


def _is_over(condition: Element, as_of: AsOf) -> bool:
    status = _status(condition, "clinicalStatus")
    # A status is today's, and the record may be read as of a day when the condition had not yet ended.
    if status & _ACTIVE or as_of.is_before(_date(condition, "abatement")):
        return False
    return bool(status & _OVER) or any(name.startswith("abatement") and condition[name] for name in condition)


def _start(condition: Element) -> str:
    return _date(condition, "onset") or text(condition, "recordedDate")


def _status(condition: Element, name: str) -> set[str]:
    return {word.lower().replace(" ", "-") for word in words(condition, name, "code")}


def _date(condition: Element, name: str) -> str:
    period = child(condition, f"{name}Period")
    return text(condition, f"{name}DateTime") or text(period, "start") or text(period, "end")
