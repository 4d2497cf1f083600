"""The outcome column: its classes, and which of them is the event."""

import re
from collections.abc import Mapping, Sequence

from bedside.data import EventBasis, LevelLookup, level_key, listing, quote
from bedside.errors import BadInput, TooLarge
from bedside.tables import limits
from bedside.tables.columns.column import Column, Setting
from bedside.tables.columns.kinds import read_column
from bedside.tables.lexicon import Cells

_POSITIVE = re.compile(
    r"yes|y|true|t|checked|positive|pos|\+|present|presence|event|case|ja|oui|si|sí|sì|sim"
)
_NEGATIVE = re.compile(r"no|n|false|unchecked|negative|neg|-|absent|absence|none|nein|non|nee|não|nao")
_DEATH = re.compile(
    r"\b(die[ds]?|dead|deaths?|deceased|expired|fatal|killed|mortality|verstorben|tot|décédé|fallecido)\b"
)
_HARM = re.compile(
    r"\b(malign\w*|cancer|tumou?r|recur\w*|relaps\w*|progress\w*|readmi\w*|abnormal|diseased?|sick|ill|impaired"
    r"|fail\w*|poor|bad|unfavou?rable|adverse|infected|affected|events?|complicat\w*|positive"
    r"|severe|stillb\w*|loss|high risk)\b"
)
_WELL = re.compile(
    r"\b(alive|living|live[ds]|surviv\w*|benign|healthy|normal|controls?|censored|good|favou?rable|recovered"
    r"|cured|success\w*|respon\w*|remission|well|negative|controlled|healed|union|viable|rosc|discharged)\b"
)
_NOT = re.compile(r"\b(?:no|not|without|never)\b|^non")


def read_outcome(column: Column, cells: Cells, setting: Setting) -> None:
    name = column.name
    entry = column.entry
    column.entry = entry.model_copy(update={"kind": "code" if entry.kind == "code" else "category"})
    too_many = BadInput(
        f"The outcome {quote(name)} has more than {limits.MAX_CLASSES} different values. Choose a column "
        "of classes, such as yes and no, or group its values first.",
        "outcome",
    )
    try:
        read_column(column, cells, setting)
    except TooLarge:
        raise too_many from None
    if len(column.levels) > limits.MAX_CLASSES:
        raise too_many
    if column.missing == setting.rows:
        raise BadInput(f"The outcome {quote(name)} is blank in every row.", "outcome")
    if column.constant:
        column.levels = (column.constant,)
        column.findings = []
        column.values[:] = 0


def one_class(name: str) -> BadInput:
    return BadInput(
        f"The outcome {quote(name)} has only one class. A cohort needs patients of at least two, "
        "and a blank outcome counts as unknown.",
        "outcome",
    )


def find_class(outcome: Column, asked: str, role: str) -> str:
    """`role` is the field in which the user named it."""
    position = LevelLookup(outcome.levels, outcome.aliases, outcome.exact).find(asked)
    if position is None:
        raise BadInput(
            f"The {'event' if role == 'event' else f'{role} class'} {quote(asked)} is not a class of "
            f"{quote(outcome.name)}. Use one of {listing(outcome.levels, limits.MAX_CLASSES)}.",
            role,
        )
    return outcome.levels[position]


def without_code(name: str) -> str:
    """`1:DECEASED` is `deceased`."""
    return re.sub(r"^\d+( ?[-:=,.)_] ?| )(?=[^\W\d])", "", level_key(name)).replace("_", " ")


def harm_of(name: str) -> int:
    """Above zero if the class reads as positive or harmful, and below if it reads as the lack of that."""
    words = without_code(name)
    if _POSITIVE.fullmatch(words) or _NEGATIVE.fullmatch(words):
        return 2 if _POSITIVE.fullmatch(words) else -2
    before, *denied = _NOT.split(words, maxsplit=1)
    if free := re.match(r"(.*)free\b", words):
        before = ""
        denied = [free[1]]
    if not denied or _DEATH.search(before):
        return _plain_harm(before)
    return -_plain_harm(denied[0]) or -1


def _plain_harm(words: str) -> int:
    return 3 if _DEATH.search(words) else -2 if _WELL.search(words) else 2 if _HARM.search(words) else 0


def _harms(names: Sequence[str]) -> dict[str, int]:
    harms = {name: harm_of(name) for name in names}
    if len(names) != 2:
        return harms
    for name, other in (names, names[::-1]):
        if re.fullmatch(rf"(no|not|non|un)-?{re.escape(without_code(name))}", without_code(other)):
            return {name: harms[name], other: -harms[name] or -1}
    if set(harms.values()) == {-2}:
        # Both read as well, but `alive with disease` is the worse for the rest of it.
        return {name: max(0, harm_of(_WELL.sub("", without_code(name)))) for name in names}
    return harms


def choose_event(outcome: Column, counts: Mapping[str, int], asked: str | None) -> tuple[str, EventBasis]:
    """`counts` has the classes that could be the event."""
    if asked:
        return find_class(outcome, asked, "event"), "stated"
    harms = _harms(list(counts))
    worst = [name for name in counts if harms[name] == max(harms.values())]
    if len(worst) == 1 and (len(counts) <= 2 or harms[worst[0]] > 0):
        return worst[0], "harmful"
    coded = {
        level_key(code): name for code, name in (outcome.aliases | {name: name for name in counts}).items()
    }
    if coded.get("0") in counts and coded.get("1") in counts and coded["0"] != coded["1"]:
        if len(counts) == 2:
            return coded["1"], "harmful"
        event = coded["1"]
        why = "it is the first after 0"
    else:
        event = min(worst, key=counts.__getitem__)
        why = "it is the rarest class"
    outcome.note("event", f"= {quote(event)} is taken as the event, only because {why}. Check what it means.")
    return event, "rarer"
