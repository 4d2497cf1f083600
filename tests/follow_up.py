"""Made-up timed cohorts whose true risks are known."""

from dataclasses import replace

import numpy as np

from bedside.data.schema import EVENT_FREE, TimedOutcome
from tests.cohorts import make_cohort


def timed_cohort(values, times, statuses, horizons, levels=None, causes=1):
    """Status 0 is the event, `causes` is censored, and those between compete."""
    plain = make_cohort(values, np.arange(len(times)) % 2, levels or {})
    classes = ("event", *(f"other{cause}" for cause in range(1, causes)), EVENT_FREE)
    outcome = TimedOutcome(
        name="y", classes=classes, event="event", time="t", censored="censored", horizons=horizons
    )
    schema = plain.schema.model_copy(update={"outcome": outcome})
    return replace(
        plain, schema=schema, outcomes=np.asarray(statuses, np.int64), times=np.asarray(times, float)
    )


def known_risks(rows, seed=0, causes=1, horizons=(5.0, 2.0), gaps=0.0):
    """A cohort, and each row's true risk at each horizon.

    x0 is age. The old have more events and are lost sooner, and about 60% of all rows are censored.
    """
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 5))
    values[:, 2] = values[:, 2] > 0.3
    age, marker, flag = values[:, :3].T
    hazard = 0.09 * np.exp(0.7 * age + 0.4 * marker + 0.5 * flag)
    competing = (causes - 1) * 0.03 * np.exp(0.5 * age - 0.4 * marker)
    ends = random.exponential(1 / (hazard + competing))
    lost = np.minimum(random.exponential(1 / (0.15 * np.exp(0.8 * age))), 10)
    statuses = np.where(lost < ends, causes, random.random(rows) * (hazard + competing) > hazard)
    risks = -np.expm1(-np.outer(hazard + competing, horizons)) * (hazard / (hazard + competing))[:, None]
    values[random.random(values.shape) < gaps] = np.nan
    return timed_cohort(values, np.minimum(ends, lost), statuses, horizons, {2: 2}, causes), risks
