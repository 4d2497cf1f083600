"""How far the pooled log odds of the event may be from the truth.

The constants were set on made-up cohorts with known risks, other than those of the coverage benchmark.
"""

from collections.abc import Iterable
from math import sqrt

from models.odds import log_odds

_DISAGREEMENT = 0.7
_UNSEEN_SHAPE = 2.5


def pooled_deviation(
    risks: list[float],
    weights: list[float],
    deviations: tuple[float, float],
    pushes: Iterable[float],
    rows: int,
) -> float:
    """The additive model comes first in each, then the forest. `pushes` are the contributions."""
    additive, forest = deviations
    # The additive model's own doubt assumes that risks add up. The forest's share says how far they do not.
    share = weights[1] / max(sum(weights), 1e-9)
    apart = log_odds(risks[0]) - log_odds(risks[1])
    unadded = share * (weights[1] * forest**2 + _DISAGREEMENT * apart**2)
    # Steps and interactions too slight for this many rows to reveal, in proportion to the effects found.
    unseen = _UNSEEN_SHAPE * sum(push**2 for push in pushes) / sqrt(rows)
    return sqrt(additive**2 + unadded + unseen)
