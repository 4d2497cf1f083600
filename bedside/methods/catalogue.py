"""Every method. Validation, OpenAPI, the command line and the form all read this one union."""

from contextlib import suppress
from typing import Annotated, Any, TypeAlias, get_args

from pydantic import Field, ValidationError

from bedside.errors import BadInput, invalid
from bedside.methods.additive.method import Additive
from bedside.methods.baselines.cart import Cart
from bedside.methods.baselines.logistic import Logistic
from bedside.methods.baselines.score import Score
from bedside.methods.blanket.method import MarkovBlanket
from bedside.methods.ensemble.method import Ensemble
from bedside.methods.method import Method
from bedside.methods.paths.forest import PathForest
from bedside.methods.paths.method import DecisionPath
from bedside.methods.rules.method import BayesianRules
from bedside.methods.timed.cox import Cox

_Methods: TypeAlias = (
    Ensemble
    | MarkovBlanket
    | DecisionPath
    | BayesianRules
    | PathForest
    | Additive
    | Logistic
    | Cart
    | Cox
    | Score
)
AnyMethod: TypeAlias = Annotated[_Methods, Field(discriminator="name")]

DEFAULT_METHOD = Ensemble()
CATALOGUE: dict[str, type[Method]] = {kind.model_fields["name"].default: kind for kind in get_args(_Methods)}
# Those that fit any cohort, with no option to be given.
METHODS = {name: kind for name, kind in CATALOGUE.items() if name not in ("cox", "score")}


def read_method(fields: dict[str, Any]) -> Method:
    """A method from its name and options, as JSON values or as text."""
    name = fields.get("name")
    if name not in CATALOGUE:
        raise BadInput(f"There is no method {name!r}. Choose from {', '.join(CATALOGUE)}.", "method")
    kind = CATALOGUE[name]
    if unknown := fields.keys() - kind.model_fields.keys():
        options = ", ".join(option for option in kind.model_fields if option != "name") or "none"
        raise BadInput(f"{name} has no option {min(unknown)!r}. Its options are: {options}.", "method")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise invalid(error.errors()) from None


def parse_method(spec: str) -> Method:
    """The method that `name` or `name:option=value,...` describes."""
    name, _, options = spec.partition(":")
    fields = {"name": name.strip()}
    for option in filter(str.strip, options.split(",")):
        key, equals, value = (part.strip() for part in option.partition("="))
        if not equals or key in fields:
            raise BadInput(f"In {spec!r}, give each option once, as option=value.", "method")
        fields[key] = value
    return read_method(fields)


def method_spec(method: Method) -> str:
    """The shortest text that `parse_method` reads as this method."""
    changed = _shortest_options(method)
    options = ",".join(
        f"{option}={value if isinstance(value, str) else str(value).lower()}"
        for option, value in changed.items()
    )
    return f"{method.name}:{options}" if options else method.name


def _shortest_options(method: Method) -> dict[str, Any]:
    """The options that must be named to get this method. Naming one may imply another, or its default."""
    kind = type(method)
    options = method.model_dump(exclude={"name"})
    changed = method.model_dump(exclude_defaults=True)
    at_default = [option for option in options if option not in changed]
    # Those at their defaults go first, and get a second try once the ones that they overrode have gone.
    for option in [*at_default, *at_default, *changed]:
        fewer = {other: value for other, value in options.items() if other != option}
        with suppress(ValidationError):
            if kind.model_validate(fewer) == method:
                options = fewer
    return options
