import time

import pytest

from models.errors import Conflict


def test_a_lease_lasts_while_it_is_renewed_and_is_soon_taken_over_if_not(store, monkeypatch):
    def wait(seconds):
        later = time.time() + seconds
        monkeypatch.setattr(time, "time", lambda: later)

    lease = store.monitors.acquire("ward")
    for _ in range(3):
        wait(2)
        assert store.monitors.acquire("ward") is None
        store.monitors.renew(lease)
    wait(4)
    assert store.monitors.acquire("ward")
    with pytest.raises(Conflict):
        store.monitors.release(lease)
