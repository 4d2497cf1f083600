import pytest

from bedside.tables.formats import delimited
from tests.tables import Files


@pytest.fixture(params=["small", "large"])
def files(request, tmp_path, monkeypatch):
    """Large CSV files have a quicker reader of their own, so each test runs through both."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    return Files(tmp_path)
