"""pandas and statsmodels are installed for the tests, but the product must work without them."""

import subprocess
import sys

import polars as pl
import pyreadstat

from tests.follow_up import known_risks

SCRIPT = """
import sys


class NotInstalled:
    def find_spec(self, name, path=None, target=None):
        if name in ("pandas", "statsmodels"):
            raise ModuleNotFoundError(name=name)


sys.meta_path.insert(0, NotInstalled())
import bedside

for path in sys.argv[1:]:
    timed = bedside.read_cohort(path, outcome="died", event="1", time="years", horizon=5)
    assert len(bedside.fit(timed, "cox").predict(path)) == 200
plain = bedside.read_cohort(path, outcome="died").select(["marker"])
for method in ("logistic", "cart"):
    assert bedside.fit(plain, method).explain({"marker": 1.0})["probabilities"]
features = plain.values
assert bedside.Classifier("logistic").fit(features, plain.outcomes).predict_proba(features).shape == (200, 2)
"""


def test_reading_fitting_and_scoring_need_neither(tmp_path):
    cohort = known_risks(200)[0]
    frame = pl.DataFrame({"marker": cohort.values[:, 0], "years": cohort.times, "died": 1 - cohort.outcomes})
    frame.write_csv(tmp_path / "ward.csv")
    frame.write_parquet(tmp_path / "ward.parquet")
    pyreadstat.write_sav(frame, tmp_path / "ward.sav")
    pyreadstat.write_dta(frame, tmp_path / "ward.dta")
    subprocess.run([sys.executable, "-c", SCRIPT, *tmp_path.iterdir()], check=True)
