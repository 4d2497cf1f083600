"""Plain text for a field that is read as GitHub Flavored Markdown."""

import html
import re

# Marks of emphasis, code, links and tables, and what makes a bare address or a line's start special.
_MARKUP = re.compile(r"[\\`*_\[\]|~@]|:(?=//)|(?<=www)\.|^[#+-]", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")


def markdown(plain: str) -> str:
    line = _MARKUP.sub(r"\\\g<0>", " ".join(plain.split()))
    return html.escape(_LIST_NUMBER.sub(r"\1\\\2", line), quote=False)
