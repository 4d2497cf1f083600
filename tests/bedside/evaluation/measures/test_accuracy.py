import numpy as np
import pytest
from scipy.stats import entropy
from sklearn import metrics as sk

from bedside.evaluation.measures import accuracy
from tests.predictions import make_predictions, random_predictions


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("classes", [2, 3, 6])
def test_measures_agree_with_scikit_learn(classes, ties):
    made = random_predictions(classes=classes, ties=ties)
    y, p = made.outcomes, made.probabilities
    predicted_classes = p.argmax(axis=1)
    scores = p[:, 1] if classes == 2 else p
    assert accuracy.auc(made).value == pytest.approx(sk.roc_auc_score(y, scores, multi_class="ovo"))
    assert accuracy.log_loss(made).value == pytest.approx(sk.log_loss(y, p))
    assert accuracy.brier(made).value == pytest.approx(sk.brier_score_loss(y, p))
    assert accuracy.error(made).value == pytest.approx(1 - sk.accuracy_score(y, predicted_classes))
    even = sk.brier_score_loss(y, np.full_like(p, 1 / classes))
    assert accuracy.brier_skill(made).value == pytest.approx(1 - sk.brier_score_loss(y, p) / even)
    each_class = [sk.balanced_accuracy_score(y == k, predicted_classes == k) for k in range(classes)]
    assert accuracy.balanced_accuracy(made).value == pytest.approx(np.mean(each_class))
    information = sk.mutual_info_score(y, predicted_classes) / entropy(np.bincount(y))
    assert accuracy.rci(made).value == pytest.approx(100 * information)


def test_rci_of_a_worked_confusion_matrix():
    cells = [55, 5, 11, 49]
    made = make_predictions(np.repeat([0.1, 0.9, 0.1, 0.9], cells), np.repeat([0, 0, 1, 1], cells))
    assert accuracy.rci(made).value == pytest.approx(44.221, abs=5e-4)


def test_auc_covers_only_the_classes_that_are_present():
    made = random_predictions(classes=3)
    made = made.take(np.flatnonzero(made.outcomes != 1))
    both = [sk.roc_auc_score(made.outcomes == k, made.probabilities[:, k]) for k in (0, 2)]
    assert accuracy.auc(made).value == pytest.approx(np.mean(both))


@pytest.mark.parametrize("measure", [accuracy.auc, accuracy.balanced_accuracy, accuracy.rci])
def test_one_class_gives_no_discrimination(measure):
    assert measure(make_predictions([0.2, 0.7], [1, 1])) is None
