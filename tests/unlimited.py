"""Asking a bare predictor with no privacy limit, for checks of the methods themselves."""

from functools import partial

from bedside import explain
from bedside.data import NO_LIMIT

answer = partial(explain.answer, smallest_group=NO_LIMIT)
score = partial(explain.score, smallest_group=NO_LIMIT)
rank_unknowns = partial(explain.rank_unknowns, smallest_group=NO_LIMIT)
variable_effects = partial(explain.variable_effects, smallest_group=NO_LIMIT)
