import pickle

import numpy as np
import polars as pl
import pytest

import bedside
from bedside.model import Model


@pytest.fixture(scope="module")
def unlimited():
    """Three divers, who all died."""
    jobs = ["cook", "clerk"] * 60 + ["diver"] * 3
    died = ["yes" if row % 8 in (0, 1, 2) else "no" for row in range(120)] + ["yes"] * 3
    return bedside.fit(bedside.read_cohort(pl.DataFrame({"job": jobs, "died": died}), "died"), "logistic")


def test_a_model_cannot_be_made_without_the_setting(unlimited):
    with pytest.raises(TypeError, match="smallest_group"):
        Model(unlimited.method, unlimited.cohort, unlimited.learnt)


def test_every_way_of_asking_keeps_the_limit_even_after_pickling(unlimited):
    limited = pickle.loads(pickle.dumps(Model(unlimited.method, unlimited.cohort, unlimited.learnt, 5)))
    unknown = unlimited.answer(np.array([np.nan]))["probabilities"]["yes"]
    diver = unlimited.check.check({"job": "diver"}, False)

    def risks(model):
        return [
            model.explain({"job": "diver"})["probabilities"]["yes"],
            model.score(diver[None])[0, model.schema.outcome.event_index],
            model.predict(pl.DataFrame({"job": ["diver"]}))["p_yes"][0],
        ]

    def levels(model):
        return {point["value"] for point in model.effects()["effects"][0]["curve"]}

    def highest(model):
        return model.answer(np.array([np.nan]), ask_next=True)["ask_next"][0]["high"]

    assert risks(limited) == pytest.approx([unknown] * 3)
    assert min(risks(unlimited)) > unknown
    assert levels(unlimited) - levels(limited) == {"diver"}
    assert highest(limited) < highest(unlimited)
