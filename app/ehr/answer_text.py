"""An answer in words, with what the record gave and lacked. It is plain text until `markdown` escapes it."""

import html
import re

from app.answer_text import AnswerText
from app.ehr.definition_text import found_text
from app.phrases import some
from bedside.data import Result, Schema
from bedside.fhir import Record


class RecordAnswerText(AnswerText):
    def __init__(self, result: Result, schema: Schema, record: Record) -> None:
        super().__init__(result, schema, from_record=True)
        self.record = record

    @property
    def inputs(self) -> list[str]:
        lines = []
        for name, found in self.record.found.items():
            variable = self.variable(name)
            is_extreme = self.known[name]["status"] == "extreme"
            remark = "outside the range of past patients" if is_extreme else ""
            lines.append(f"{variable.title}: {found_text(variable, found, remark)}")
        return lines

    @property
    def gaps(self) -> list[str]:
        lines = gaps_in(self.record, self.schema) + self.record.remarks
        if unbound := [variable.title for variable in self.schema.variables if not variable.fhir]:
            lines.append(f"Not read from the record: {some(unbound)}")
        return lines


def gaps_in(record: Record, schema: Schema) -> list[str]:
    return [
        f"{schema.variables[schema.columns[name]].title}: {unknown.reason}"
        for name, unknown in record.unknown.items()
    ]


# Marks of emphasis, code, links and tables, and what makes a bare address or a line's start special.
_MARKUP = re.compile(r"[\\`*_\[\]|~@]|:(?=//)|(?<=www)\.|^[#+-]", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")


def markdown(plain: str) -> str:
    line = _MARKUP.sub(r"\\\g<0>", " ".join(plain.split()))
    return html.escape(_LIST_NUMBER.sub(r"\1\\\2", line), quote=False)
