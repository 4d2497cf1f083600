"""Reading Conditions."""

from collections.abc import Sequence

from bedside.data import BoundVariable, FhirBinding
from bedside.elements import Element, child, text
from bedside.fhir.concepts import words
from bedside.fhir.findings import Finding, Found, Unknown
from bedside.fhir.lists import Item
from bedside.fhir.times import AsOf

NOT_CONFIRMED = "the diagnosis is not confirmed"

_UNDATED_END = "the condition has ended, on a day that is not recorded"
_VOID = {"refuted", "entered-in-error"}
_IN_DOUBT = {"unconfirmed", "provisional", "differential"}
_ACTIVE = {"active", "recurrence", "relapse"}
_OVER = {"inactive", "remission", "resolved"}


def is_void(condition: Element) -> bool:
    return bool(_status(condition, "verificationStatus") & _VOID)


def is_in_doubt(condition: Element) -> bool:
    return bool(_status(condition, "verificationStatus") & _IN_DOUBT or condition.get("modifierExtension"))


def diagnoses(conditions: Sequence[Item], as_of: AsOf) -> list[Item]:
    """The patient's diagnoses, without those that are void, or that began or were recorded too late."""
    return [
        item
        for item in conditions
        if not is_void(condition := item.entry.resource)
        and not as_of.is_before(start_of_condition(condition))
        and not as_of.is_unaware_of(text(condition, "recordedDate"))
    ]


def find_condition(bound: BoundVariable, items: Sequence[Item], as_of: AsOf) -> Finding | None:
    """What the diagnoses say of this variable, or None if it is not among them."""
    unsure = None
    for entry in (item.entry for item in items if item.matches(bound.codes)):
        condition = entry.resource
        counts = _counts(bound.binding, condition, as_of)
        if isinstance(counts, str):
            unsure = Unknown(counts, entry)
        elif not counts:
            continue
        elif is_in_doubt(condition):
            unsure = Unknown(NOT_CONFIRMED, entry)
        else:
            return Found(bound.levels["present"], entry, as_of.day_of(start_of_condition(condition)))
    return unsure


def _counts(binding: FhirBinding, condition: Element, as_of: AsOf) -> bool | str:
    """Whether it was there within the look-back, or why the record cannot say."""
    is_over = _is_over(condition, as_of)
    onset = as_of.instant(_date(condition, "onset"))
    ended = as_of.instant(_date(condition, "abatement"))
    if not binding.max_age_days:
        if binding.include_resolved or not is_over:
            return True
        return False if ended or as_of.shows_status_of(condition) else _UNDATED_END
    since = as_of.earlier(binding.max_age_days)
    categories = _status(condition, "category")
    # Nobody goes back to end the diagnosis of a past visit, so it stays active for ever.
    if "encounter-diagnosis" in categories and "problem-list-item" not in categories and not ended:
        dates = [date for date in (onset, as_of.instant(text(condition, "recordedDate"))) if date]
        return max(dates) >= since if dates else "it was diagnosed at a visit whose day is not recorded"
    if ended and (is_over or "encounter-diagnosis" in categories):
        return ended >= since
    if not is_over or (onset and onset >= since):
        return True
    return _UNDATED_END


def _is_over(condition: Element, as_of: AsOf) -> bool:
    status = _status(condition, "clinicalStatus")
    # A status is today's, and the record may be read as of a day when the condition had not yet ended.
    if status & _ACTIVE or as_of.is_before(_date(condition, "abatement")):
        return False
    return bool(status & _OVER) or any(name.startswith("abatement") and condition[name] for name in condition)


def start_of_condition(condition: Element) -> str:
    return _date(condition, "onset") or text(condition, "recordedDate")


def _status(condition: Element, name: str) -> set[str]:
    return {word.lower().replace(" ", "-") for word in words(condition, name, "code")}


def _date(condition: Element, name: str) -> str:
    period = child(condition, f"{name}Period")
    return text(condition, f"{name}DateTime") or text(period, "start") or text(period, "end")
