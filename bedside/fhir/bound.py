"""A model's bindings, fitted to its variables' kinds, levels and units."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isnan

from bedside.cells import Levels, level_number
from bedside.errors import BadInput, Fault
from bedside.fhir.analytes import ANALYTES, CUSTOMARY_UNITS, Analyte
from bedside.fhir.bindings import FhirBinding
from bedside.fhir.units import canonical, is_unit
from bedside.messages import listing, quote
from bedside.schema import Schema, Variable

AGE_UNITS = ("a", "mo", "wk", "d")

_SEXES = {"female": ("female", "f", "woman", "women"), "male": ("male", "m", "man", "men")}


@dataclass(frozen=True)
class Bound:
    """A variable that a record can supply."""

    variable: Variable
    binding: FhirBinding
    # The variable's level for each coded value, for each sex, or for `present` and `absent`.
    levels: Mapping[str, str]
    analyte: Analyte
    # What results are converted to. With none, only a bare count or score can be read.
    unit: str | None

    @property
    def name(self) -> str:
        return self.variable.name


def bound_variables(schema: Schema) -> list[Bound]:
    return [_bind(variable, variable.fhir) for variable in schema.variables if variable.fhir]


def check_bindings(schema: Schema) -> None:
    """Refuse every binding that could never give its variable a value, or could give a wrong one."""
    faults: list[Fault] = []
    for variable in schema.variables:
        try:
            if variable.fhir:
                _check_kind(_bind(variable, variable.fhir))
        except BadInput as error:
            faults += error.faults
    if faults:
        raise BadInput.of(faults[:10])


def binding_warnings(schema: Schema) -> Iterator[tuple[str, str]]:
    """Each variable whose binding may find a result and be unable to use it, with the remedy."""
    for bound in bound_variables(schema):
        if bound.binding.observation and bound.variable.kind == "number" and not bound.unit:
            remedy = 'Give its "unit", such as "mg/dL", or "1" for a count or score.'
            yield (
                bound.name,
                f"{quote(bound.name)} has no unit, so an EHR's result in one is not used. {remedy}",
            )


def find_level(variable: Variable, *spellings: str) -> str | None:
    levels = Levels(variable.levels)
    places = (levels.find(spelling) for spelling in spellings)
    return next((variable.levels[place] for place in places if place is not None), None)


def _bind(variable: Variable, binding: FhirBinding) -> Bound:
    if variable.kind == "number" and (binding.condition or binding.values or binding.patient == "sex"):
        raise _refusal(variable, 'gives a level, but the column is a number. Give it "kind": "category".')
    levels = {key: _level(variable, level) for key, level in binding.values.items()}
    if binding.condition:
        levels = _condition_levels(variable, binding)
    elif binding.patient == "sex" and not levels:
        levels = {sex: level for sex, words in _SEXES.items() if (level := find_level(variable, *words))}
        if len(levels) < len(_SEXES):
            remedy = 'Add "values": {"female": LEVEL, "male": LEVEL}.'
            raise _refusal(variable, f"cannot tell the sexes from {listing(variable.levels)}. {remedy}")
    customary = next(filter(None, map(CUSTOMARY_UNITS.get, binding.observation)), None)
    return Bound(variable, binding, levels, _analyte(variable, binding), variable.unit or customary)


def _condition_levels(variable: Variable, binding: FhirBinding) -> dict[str, str]:
    given = {"present": binding.present, "absent": binding.absent}
    levels = {key: _level(variable, text) for key, text in given.items() if text is not None}
    for key, usual in ("present", "yes"), ("absent", "no"):
        if key not in levels:
            rest = [level for level in variable.levels if level not in levels.values()]
            level = rest[0] if levels and len(rest) == 1 else find_level(variable, usual, key)
            if level is None:
                raise _refusal(variable, f'needs "{key}": one of {listing(variable.levels)}.')
            levels[key] = level
    if levels["present"] == levels["absent"]:
        raise _refusal(variable, 'needs different levels for "present" and "absent".')
    return levels


def _level(variable: Variable, text: str) -> str:
    if (level := find_level(variable, text)) is None:
        raise _refusal(variable, f"names the level {quote(text)}. Use one of {listing(variable.levels)}.")
    return level


def _analyte(variable: Variable, binding: FhirBinding) -> Analyte:
    known = {ANALYTES[code] for code in binding.observation if code in ANALYTES}
    if len(known) > 1 and binding.molar_mass is None:
        remedy = 'Keep the codes of one, or give the "molar_mass" to convert by.'
        raise _refusal(variable, f"has codes of different substances. {remedy}")
    usual = known.pop() if len(known) == 1 else Analyte()
    return Analyte(binding.molar_mass or usual.molar_mass, binding.valence or usual.valence, usual.is_hba1c)


def _check_kind(bound: Bound) -> None:
    variable, binding = bound.variable, bound.binding
    is_measured = any(code in ANALYTES or code in CUSTOMARY_UNITS for code in binding.observation)
    has_words = any(isnan(level_number(level)) for level in variable.levels)
    if has_words and (binding.patient == "age" or (is_measured and not binding.values)):
        raise _refusal(variable, f"gives a number, but the column has the levels {listing(variable.levels)}.")
    if binding.patient == "age" and canonical(variable.unit or "a") not in AGE_UNITS:
        raise _refusal(variable, f'gives an age, so its "unit" must be one of {listing(AGE_UNITS)}.')
    if binding.observation and variable.unit and not is_unit(variable.unit):
        raise _refusal(variable, f'needs a UCUM "unit", such as "mg/dL". {quote(variable.unit)} is not one.')


def _refusal(variable: Variable, predicate: str) -> BadInput:
    field = f"dictionary.variables.{variable.name}.fhir"
    return BadInput(f"The FHIR binding of {quote(variable.name)} {predicate}", field)
