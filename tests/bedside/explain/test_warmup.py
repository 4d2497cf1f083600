import subprocess
import sys

from tests.deployment import ROOT

# In a process of its own, since other tests have compiled kernels in this one.
_USE_EVERYTHING = """
import gc, numba
from bedside.explain import warm_up
from tests.unlimited import answer, rank_unknowns, score
from bedside.methods import METHODS, fit, parse_method
from tests.cohorts import make_cohort, random_cohort

def compiled():
    kernels = [k for k in gc.get_objects() if type(k) is numba.core.registry.CPUDispatcher]
    return {(k.__name__, str(s)) for k in kernels if k.__module__.startswith("bedside") for s in k.signatures}

warm_up()
before = compiled()
variants = "blanket:structure=local,discretiser=ebd", "rules:search=beam", "path:criterion=auc"
values = random_cohort(400, 2, 0).values
crossed = make_cohort(values, values.prod(axis=1) > 0)
others = random_cohort(300, classes=3, gaps=0.1), random_cohort(40, 1500, 0), random_cohort(60, 1, 0)
for cohort in crossed, *others:
    for spec in [*METHODS.keys() - {"cart"}, *variants]:
        predictor = fit(parse_method(spec), cohort)
        score(predictor, cohort.values[:5]), score(predictor, cohort.values[:1]), predictor.rule_set()
        answer(predictor, cohort.values[0]), rank_unknowns(predictor, cohort.values[0] * float("nan"))
print(*sorted(compiled() - before), sep="\\n", end="")
"""


def test_after_warming_up_no_kernel_is_left_to_compile():
    run = subprocess.run([sys.executable, "-c", _USE_EVERYTHING], cwd=ROOT, capture_output=True, text=True)
    assert (run.stdout, run.returncode) == ("", 0), run.stderr
