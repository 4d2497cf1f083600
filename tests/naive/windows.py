"""A variable's value from a list of events, one rule at a time, as the manual states them."""

from datetime import datetime, timedelta

WINDOWS = {"6h": timedelta(hours=6), "1d": timedelta(days=1), "0.5d": timedelta(hours=12)}
TO_GRAMS = {None: 1, "g": 1, "kg": 1000}


def value_of(entry, events, now, stay_start):
    """The value, the number of events that counted, and the number dropped. Any unit in `entry` is grams."""
    take = entry.get("take", "last")
    within = entry.get("within", "ever")
    known = [e for e in events if all(e[key] is None or e[key] <= now for key in ("time", "known_at"))]
    if not known or (within == "stay" and stay_start is None):
        return None, 0, 0
    found = [e for e in known if _has_code(entry, e) and _is_inside(e["time"], within, now, stay_start)]
    if take == "change":
        found = [e for e in found if e["time"] is not None]
    if take == "last":
        value = _at(max, [(e["time"], _value(entry, e)) for e in found])
        return value if _passes(entry, value) else None, len(found), 0

    kept = [(e["time"], _value(entry, e)) for e in found if _counts(entry, e)]
    dropped = len(found) - len(kept)
    return _reduce(take, kept, dropped, now), len(kept), dropped


def _reduce(take, kept, dropped, now):
    values = [value for _, value in kept]
    times = {time for time, _ in kept if time is not None}
    if take == "count":
        return len(kept)
    if take == "any":
        return "yes" if kept else "no"
    if take == "hours_since":
        return (now - max(times)) / timedelta(hours=1) if times else None
    if take == "change":
        return _at(max, kept) - _at(min, kept) if len(times) > 1 else None
    if not kept or (take == "sum" and dropped):
        return None
    if take == "first":
        return _at(min, kept)
    return sum(values) / len(values) if take == "mean" else {"min": min, "max": max, "sum": sum}[take](values)


def _has_code(entry, event):
    code = event["code"]
    return any(code.startswith(own[:-1]) if own.endswith("*") else code == own for own in entry["codes"])


def _is_inside(time, within, now, stay_start):
    if time is None or within == "ever":
        return True
    return time >= stay_start if within == "stay" else time > now - WINDOWS[within]


def _value(entry, event):
    if entry.get("kind") == "category":
        return event["text_value"]
    if event["numeric_value"] is None or event["unit"] not in TO_GRAMS:
        return None
    return event["numeric_value"] * TO_GRAMS[event["unit"]]


def _passes(entry, value):
    return value is not None and ("min" not in entry or entry["min"] <= value <= entry["max"])


def _counts(entry, event):
    only_happened = entry["take"] in ("count", "any", "hours_since") and "min" not in entry
    return only_happened or _passes(entry, _value(entry, event))


def _at(end, timed):
    """The greatest value at the first or the last instant."""
    timed = [(time or datetime.min, value) for time, value in timed]
    instant = end((time for time, _ in timed), default=None)
    return max((value for time, value in timed if time == instant and value is not None), default=None)
