import numpy as np

from bedside.data import Outcome
from bedside.monitoring import ObservedEpisodes

OUTCOME = Outcome(name="died", classes=("no", "yes"), event="yes")


def episodes(events, asked_at):
    """Patients who were each given a risk of 10%."""
    count = len(events)
    return ObservedEpisodes(
        OUTCOME,
        ids=np.array([np.random.default_rng(row).bytes(9).hex() for row in range(count)], object),
        asked_at=np.asarray(asked_at, float),
        versions=np.ones(count, int),
        risks=np.full(count, 0.1),
        statuses=np.asarray(events, int),
        times=np.full(count, np.nan),
        treated=np.zeros(count, bool),
    )


def test_events_that_come_last_raise_an_alarm_only_if_they_were_asked_about_last():
    events = np.zeros(2000)
    events[-600::3] = 1
    assert episodes(events, np.zeros(2000)).for_calibration_alarm(0).drift() is None
    change, since = episodes(events, np.arange(2000) // 200).for_calibration_alarm(0).drift()
    assert (change, since.asked_at.min()) == ("more", 7)


def test_later_outcomes_leave_a_batch_in_its_order():
    whole = episodes(np.zeros(100), np.zeros(100))
    early = list(whole.take(slice(None, None, 2)).for_calibration_alarm(0).ids)
    assert early != list(whole.ids[::2])
    assert [each for each in whole.for_calibration_alarm(0).ids if each in early] == early
