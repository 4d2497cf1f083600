"""Boosted trees, one split at a time."""

import numpy as np


def below(trees, split, position):
    """What one split and all under it add to the scores."""
    if split < 0:
        return 0.0
    place, cut = position[trees["features"][split]], trees["cuts"][split]
    margin = trees["margins"][split]
    left, right = (below(trees, child, position) for child in trees["children"][split])
    if np.isnan(place):
        share = trees["shares"][split]
    else:
        share = (
            float(trees["sides"][-1 - cut :][int(place)])
            if cut < 0
            else np.interp(place, [cut - margin, cut + 1 + margin], [0, 1])
        )
        left, right = left + trees["steps"][split, 0], right + trees["steps"][split, 1]
    return (1 - share) * left + share * right
