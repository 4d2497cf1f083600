"""The Encounter that is under way, whose start is the start of the stay."""

from collections.abc import Sequence
from datetime import datetime

from bedside.elements import Element, child, text
from bedside.fhir.times import AsOf

UNDER_WAY = ("arrived", "triaged", "in-progress", "onleave")

# HL7's classes for a patient who has a bed.
_STAYS = ("IMP", "ACUTE", "NONAC", "OBSENC", "SS")


def stay_start(
    encounters: Sequence[Element], as_of: AsOf, in_context: str, gap: str | None
) -> datetime | str:
    """When the stay began, or why that is not known.

    Clinic visits are often left open, and a consultation may fall within a stay, so a stay comes first.

    Args:
        in_context: The id of the encounter that the EHR's call names, which settles a choice.
        gap: Why the list may lack some.
    """
    open_ones = [each for each in encounters if _is_under_way(each, as_of)]
    stays = [each for each in open_ones if text(child(each, "class"), "code") in _STAYS]
    named = [each for each in stays or open_ones if in_context and each.get("id") == in_context]
    if gap and not (stays and named):
        return gap
    starts = {as_of.instant(text(child(each, "period"), "start")) for each in named or stays or open_ones}
    if len(starts) != 1:
        return "several encounters are under way" if starts else "no encounter is under way"
    return starts.pop() or "the encounter has no start"


def _is_under_way(encounter: Element, as_of: AsOf) -> bool:
    period = child(encounter, "period")
    end = as_of.instant(text(period, "end"))
    if as_of.is_before(text(period, "start")):
        return False
    if encounter.get("status") in UNDER_WAY:
        return not end or end.date() >= as_of.moment.date()
    return encounter.get("status") == "finished" and not as_of.is_live and bool(end and end >= as_of.moment)
