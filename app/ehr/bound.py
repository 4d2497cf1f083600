"""A model's bindings, fitted to its variables' kinds, levels and units."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isnan

from app.ehr.analytes import ANALYTES, BLOOD_PRESSURES, Analyte
from app.ehr.units import canonical, is_unit
from models.bindings import FhirBinding
from models.cells import Levels, level_number
from models.errors import BadInput, Fault
from models.messages import listing, quote
from models.schema import Schema, Variable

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
    return Bound(variable, binding, levels, _analyte(variable, binding))


def _condition_levels(variable: Variable, binding: FhirBinding) -> dict[str, str]:
    levels = {}
    for key, given, usual in ("present", binding.present, "yes"), ("absent", binding.absent, "no"):
        level = find_level(variable, usual, key) if given is None else _level(variable, given)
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
    is_measured = any(code in ANALYTES or code in BLOOD_PRESSURES for code in binding.observation)
    has_words = any(isnan(level_number(level)) for level in variable.levels)
    if has_words and (binding.patient == "age" or (is_measured and not binding.values)):
        raise _refusal(variable, f"gives a number, but the column has the levels {listing(variable.levels)}.")
    if binding.patient == "age" and canonical(variable.unit or "a") not in AGE_UNITS:
        raise _refusal(variable, f'gives an age, so its "unit" must be one of {listing(AGE_UNITS)}.')
    if binding.observation and variable.kind == "number" and not variable.unit:
        raise _refusal(variable, 'needs the column\'s "unit", such as "mg/dL", or "1" for a count or score.')
    if binding.observation and variable.unit and not is_unit(variable.unit):
        raise _refusal(variable, f'needs a UCUM "unit", such as "mg/dL". {quote(variable.unit)} is not one.')


def _refusal(variable: Variable, predicate: str) -> BadInput:
    field = f"dictionary.variables.{variable.name}.fhir"
    return BadInput(f"The FHIR binding of {quote(variable.name)} {predicate}", field)
