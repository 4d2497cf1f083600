"""Made-up tables of a ward's patients, with known risks, for testing studies."""

import numpy as np
import polars as pl
from scipy.special import expit


def ward(rows, seed=0, shift=0.0):
    random = np.random.default_rng(seed)
    age, pulse = random.normal(65, 12, rows).round(), random.normal(85, 15, rows).round()
    urgent = random.random(rows) < 0.4
    risks = expit((age - 65) / 12 + (pulse - 85) / 15 + urgent - 1.3 + shift)
    return pl.DataFrame(
        {
            "age": age,
            "pulse": pulse,
            "admission": np.where(urgent, "urgent", "planned"),
            "died": (random.random(rows) < risks).astype(int),
        }
    )


def followed(rows, seed=0):
    """Relapse and death compete, and about half are censored. `frailty` is the log hazard of relapse."""
    random = np.random.default_rng(seed)
    frailty = random.normal(size=rows).round(1)
    scales = [np.full(rows, 12), 10 * np.exp(-frailty), np.full(rows, 30)]
    times = np.ceil(random.exponential(scales))
    status = np.array(["censored", "relapse", "death"])[times[::-1].argmin(axis=0) * -1 + 2]
    age = random.normal(65, 12, rows).round()
    return pl.DataFrame({"frailty": frailty, "age": age, "months": times.min(axis=0), "status": status})
