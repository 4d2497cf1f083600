"""The cohort page's charts: each variable's distribution, and the incidence of a timed outcome."""

from collections.abc import Sequence
from math import sqrt

from app.web.charts.curves import series
from app.web.charts.plot import Axis, Plot, round_ticks
from bedside.data import FollowUpReport, unit_text

_MAX_BARS = 48


def bars(counts: Sequence[int]) -> list[float]:
    """Heights from 0 to 1, by square roots, so that a few odd values still show beside a tall bar."""
    shown = counts if len(counts) <= _MAX_BARS else sorted(counts, reverse=True)[:_MAX_BARS]
    return [round(max(sqrt(count / max(shown)), 0.1), 2) if count else 0 for count in shown]


def incidence_plot(follow_up: FollowUpReport) -> Plot:
    curve = follow_up["curve"]
    unit = unit_text(follow_up.get("time_unit"))
    highest = max(risks[-1] for risks in curve["risks"].values())
    plot = Plot(
        "Risk over time",
        "The share who have had each event, allowing for those who were censored.",
        Axis(
            f"{follow_up['time']} ({unit})" if unit else follow_up["time"],
            round_ticks(0, curve["times"][-1]),
            lambda time: f"{time:,g}",
        ),
        Axis("Risk", round_ticks(0, highest), lambda risk: f"{100 * risk:g}%"),
    )
    for place, (event, risks) in enumerate(curve["risks"].items()):
        plot.refer(series(place), event, zip(curve["times"], risks, strict=True))
    main = follow_up["horizons"][0]["horizon"]
    plot.refer("reference", "Main horizon", [(main, 0), (main, plot.y.ticks[-1])])
    return plot
