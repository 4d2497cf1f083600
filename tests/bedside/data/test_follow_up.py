import numpy as np
import pytest

from bedside.data.follow_up import FollowUp
from bedside.kernels.bits import pack
from bedside.kernels.hazards import incidence_among

# Class 0 is censored, and 1 and 2 compete. An event and a censoring are tied at 2.
SIX = FollowUp(np.array([1.0, 2, 2, 3, 4, 5]), np.array([1, 0, 2, 1, 0, 1]), censored=0, classes=3)


def test_incidence_of_six_patients_worked_by_hand():
    expected = [
        [1, 0, 0],
        [5 / 6, 1 / 6, 0],
        [4 / 6, 1 / 6, 1 / 6],
        [4 / 9, 7 / 18, 1 / 6],
        [0, 5 / 6, 1 / 6],
    ]
    assert SIX.incidence([0.5, 1, 2, 4.5, 9]) == pytest.approx(np.array(expected))
    assert SIX.at_risk([0, 2, 2.5, 6]).tolist() == [6, 5, 3, 0]


def test_no_patients_have_no_events():
    assert SIX.take(np.zeros(6, bool)).incidence(3).tolist() == [1, 0, 0]


@pytest.mark.parametrize("horizon", [1, 4, 7.5, 12])
def test_weighted_classes_are_the_incidence_despite_ties(horizon):
    random = np.random.default_rng(0)
    follow_up = FollowUp(random.integers(0, 13, 300) * 1.0, random.integers(0, 3, 300), censored=1, classes=3)
    shares = np.bincount(follow_up.classes_at(horizon), follow_up.weights(horizon)) / 300
    assert shares == pytest.approx(follow_up.incidence(horizon))


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_a_groups_incidence_is_that_of_its_rows_alone(share):
    random, at = np.random.default_rng(1), np.array([0, 0.5, 3, 12, 20])
    follow_up = FollowUp(random.integers(0, 13, 300) * 1.0, random.integers(0, 3, 300), censored=2, classes=3)
    members = random.random(300) < share
    assert incidence_among(pack(members), *follow_up.by_time, 2, at) == pytest.approx(
        follow_up.take(members).incidence(at)
    )
