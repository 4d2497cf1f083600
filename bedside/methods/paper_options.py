"""Choosing between a method's own default and its paper's form, by the options that are named."""

from typing import Any, ClassVar, Self

from pydantic import model_validator

from bedside.methods.prepare.discretise import DiscreteMethod


class PaperMethod(DiscreteMethod):
    """A method with a paper's form behind its options. A stored one names them all, and so keeps its form."""

    # The option that chooses the search, and the search that any other of the paper's options implies.
    search_option: ClassVar[str]
    paper_search: ClassVar[str]
    # The limits that serve every search, with their defaults for the paper's.
    paper_limits: ClassVar[dict[str, int]] = {}

    @model_validator(mode="before")
    @classmethod
    def _choose_search(cls, given: Any) -> Any:
        """The options, with the paper's search and limits filled in if one of its options is named."""
        if not isinstance(given, dict):
            return given
        is_implied = not given.keys().isdisjoint(cls._paper_options())
        ours = cls.model_fields[cls.search_option].default
        search = given.get(cls.search_option, cls.paper_search if is_implied else ours)
        return given if search == ours else {cls.search_option: search, **cls.paper_limits, **given}

    @model_validator(mode="after")
    def _refuse_unused_options(self) -> Self:
        ours = type(self).model_fields[self.search_option].default
        for option in self._paper_options() if getattr(self, self.search_option) == ours else ():
            if getattr(self, option) != type(self).model_fields[option].default:
                raise ValueError(
                    f"{option} does not apply to {self.search_option}={ours}. "
                    f"Leave it as it was, or choose another {self.search_option}, such as {self.paper_search}"
                )
        return self

    @classmethod
    def _paper_options(cls) -> list[str]:
        shared = {"name", "max_variables", cls.search_option, *cls.paper_limits}
        return [option for option in cls.model_fields if option not in shared]
