import numpy as np
import pytest

from bedside.kernels.scores import entropy, log_marginal, marginal_table
from tests.naive import scores as naive


@pytest.mark.parametrize("counts", [(0, 0), (1, 3), (28, 3), (0, 9, 400)])
@pytest.mark.parametrize("prior", [1.0, 0.5])
def test_scores_match_their_formulas(counts, prior):
    table = marginal_table(prior, len(counts), sum(counts))
    assert log_marginal(np.array(counts), table) == pytest.approx(naive.log_marginal(counts, prior))
    assert entropy(np.array(counts)) == pytest.approx(naive.entropy(counts))
