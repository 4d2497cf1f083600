"""The decision-path search, row by row. A row is (states, outcome), with −1 for a blank."""

from itertools import permutations, product
from statistics import fmean

from tests.naive.scores import entropy, log_marginal


def counts_of(rows, classes):
    return [sum(outcome == k for _, outcome in rows) for k in range(classes)]


def left_out_auc(sides):
    classes = len(sides[0])

    def predictions(outcome, of):
        """Of class `of`, for each row whose own class is `outcome`."""
        return [
            (classes * (side[of] - (of == outcome)) + 1) / (classes * sum(side))
            for side in sides
            for _ in range(side[outcome])
        ]

    aucs = [
        fmean((a > b) + (a == b) / 2 for a, b in product(predictions(own, own), predictions(other, own)))
        for own, other in permutations(range(classes), 2)
        if predictions(own, own) and predictions(other, own)
    ]
    return fmean(aucs) if aucs else 0


def gain(criterion, same, other):
    both, prior = [a + b for a, b in zip(same, other, strict=True)], 1 / len(same)
    if criterion == "bayes":
        return log_marginal(same, prior) + log_marginal(other, prior) - log_marginal(both, prior)
    if criterion == "gain":
        return entropy(both) - sum(sum(side) * entropy(side) for side in (same, other)) / sum(both)
    return left_out_auc([same, other])


def search(rows, patient, classes, criterion, estimate):
    """The path's steps, as (feature, class counts)."""
    steps, scores = [], []
    while len({outcome for _, outcome in rows}) > 1:
        sides = {
            feature: (
                counts_of([row for row in rows if row[0][feature] == state], classes),
                counts_of([row for row in rows if row[0][feature] not in (state, -1)], classes),
            )
            for feature, state in enumerate(patient)
            if state >= 0
        }
        gains = {feature: gain(criterion, *pair) for feature, pair in sides.items() if all(map(sum, pair))}
        best = max(gains, key=lambda feature: round(gains[feature], 9), default=None)
        if best is None or (estimate == "shrunk" and gain("bayes", *sides[best]) < -1):
            break
        unsplit = log_marginal(counts_of(rows, classes), 1 / classes) if criterion == "bayes" else 0
        scores.append(round(unsplit + gains[best], 9))
        steps.append((best, sides[best][0]))
        rows = [row for row in rows if row[0][best] == patient[best]]
    return steps[: scores.index(max(scores)) + 1] if steps and estimate == "paper" else steps
