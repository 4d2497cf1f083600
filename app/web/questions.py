"""A cohort's questions as the fields of a form, and back. A choice's value is what it states."""

import json
from hashlib import sha256

from app.service.modelling.answers import Statement, read_statements
from app.web.forms import Form
from bedside.data import Question

_ANSWER = "answer:"


def answer_field(question: Question) -> str:
    """The name of the question's field, which stays the same when the table is read again."""
    return (
        _ANSWER + sha256(json.dumps([question["kind"], question.get("variable")]).encode()).hexdigest()[:16]
    )


def answer_value(statement: Statement) -> str:
    return json.dumps(statement)


def statements_of(form: Form) -> list[Statement]:
    return read_statements(f"[{','.join(form.section(_ANSWER).values())}]")
