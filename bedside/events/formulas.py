"""A formula as a list of steps over arrays. Its text is never run, as code or as SQL."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from bedside.events.operations import Operand, Operation, unless_unknown


class Load(NamedTuple):
    """Push a variable."""

    name: str


class Apply(NamedTuple):
    """Replace the top operands by an operation's result."""

    operation: Operation
    operands: int


class Repeat(NamedTuple):
    """Push the operand below the top again: what a `CASE x WHEN` compares."""


class Require(NamedTuple):
    """Make the top operand unknown wherever one of these variables is."""

    names: list[str]


# An operand is a constant to push.
Step: TypeAlias = Operand | Load | Apply | Repeat | Require


@dataclass(frozen=True)
class Formula:
    steps: tuple[Step, ...]
    # The variables that it names, in order.
    names: tuple[str, ...]
    # Each variable that it compares with a text, and that text.
    levels: tuple[tuple[str, str], ...]
    # The variables that it takes for numbers or for truths.
    numbers: frozenset[str]

    def evaluate(self, variables: Mapping[str, Operand]) -> Operand:
        """The formula's result, by a stack machine, so that no length of formula meets Python's own stack."""
        stack: list[Operand] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, Operand):
                    stack.append(step)
                elif isinstance(step, Load):
                    stack.append(variables[step.name])
                elif isinstance(step, Apply):
                    stack[-step.operands :] = [step.operation(*stack[-step.operands :])]
                elif isinstance(step, Repeat):
                    stack.append(stack[-2])
                elif step.names:
                    unknowns = (variables[name].is_unknown for name in dict.fromkeys(step.names))
                    stack[-1] = unless_unknown(stack[-1], reduce(np.logical_or, unknowns))
        return stack[0]
