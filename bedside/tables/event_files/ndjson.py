"""Files of FHIR resources, one to a line, as a bulk export writes them. They are read a line at a time."""

import codecs
from collections.abc import Iterator
from os import PathLike, fstat
from pathlib import Path

import orjson

from bedside.elements import Element, child, children
from bedside.errors import BadInput
from bedside.fhir import PRODUCTS
from bedside.tables import limits
from bedside.tables.event_files.parts import opened
from bedside.tables.files import Source

_MAX_LINE_BYTES = 64 * 1024**2
_START_BYTES = 100_000
_LINES_BETWEEN_REPORTS = 20_000
_ONE_TO_A_LINE = "Give NDJSON, with one whole FHIR resource on each line."


def is_fhir(source: Source) -> bool:
    """Whether a source is a file that starts as FHIR resources do, whatever its name."""
    if not isinstance(source, (str, PathLike)):
        return False
    try:
        with opened(Path(source)) as (stream, _):
            start = stream.read(_START_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    except BadInput:
        return False
    return bool(start.startswith(b"{") and b'"resourceType"' in start)


def read_resources(path: Path, mentioning: tuple[bytes, ...] = ()) -> Iterator[tuple[Element, float | None]]:
    """Each resource, and now and then the share of the file that has been read.

    With `mentioning`, a line that has none of those words is passed over unread.
    """
    with opened(path) as (stream, file):
        size = fstat(file.fileno()).st_size
        unpacked = 0
        for number, line in enumerate(iter(lambda: stream.readline(_MAX_LINE_BYTES + 1), b""), 1):
            unpacked += len(line)
            limits.check(len(line), _MAX_LINE_BYTES, "bytes in one line")
            limits.check(
                unpacked,
                limits.MAX_FILE_BYTES + limits.TEXT_BYTES_PER_FILE_BYTE * size,
                "bytes once unpacked",
            )
            if line.isspace() or (mentioning and not any(word in line for word in mentioning)):
                continue
            done = file.tell() / size if size and number % _LINES_BETWEEN_REPORTS == 0 else None
            for resource in _resources_in(line, number):
                yield resource, done


def read_products(path: Path) -> Iterator[Element]:
    """Each resource that says what a drug is."""
    for resource, _ in read_resources(path, tuple(f'"{kind}"'.encode() for kind in PRODUCTS)):
        if resource.get("resourceType") in PRODUCTS:
            yield resource


def _resources_in(line: bytes, number: int) -> list[Element]:
    try:
        resource = orjson.loads(line.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError:
        raise BadInput(f"Line {number:,} is not JSON, or is cut short. {_ONE_TO_A_LINE}", "file") from None
    if not isinstance(resource, dict) or not isinstance(resource.get("resourceType"), str):
        raise BadInput(f"Line {number:,} has no resourceType. {_ONE_TO_A_LINE}", "file")
    if resource["resourceType"] == "Bundle":
        return [child(entry, "resource") for entry in children(resource, "entry")]
    return [resource]
