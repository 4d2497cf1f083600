"""Placing values in their bins."""

import numpy as np

from bedside.arrays import Flags, Floats, Ints, States
from bedside.kernels.compile import kernel


@kernel
def assign_states(
    values: Floats, columns: Ints, is_number: Flags, cuts: Floats, starts: Ints, blank_states: Ints
) -> States:
    """See `Bins` for the arguments."""
    states = np.empty((len(values), len(columns)), np.int16)
    for row in range(len(values)):
        for feature in range(len(columns)):
            value = values[row, columns[feature]]
            if np.isnan(value):
                states[row, feature] = blank_states[feature]
            elif is_number[feature]:
                state = 0
                for cut in range(starts[feature], starts[feature + 1]):
                    state += value > cuts[cut]
                states[row, feature] = state
            else:
                states[row, feature] = value
    return states
