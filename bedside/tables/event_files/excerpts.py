"""A few subjects' part of a bulk export, kept whole so that any binding can be tried on it."""

import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import orjson

from bedside.elements import Element, text
from bedside.fhir import RECORD_TYPES, Entry, relative_address, subject_id_of, unsent_products
from bedside.tables.event_files.ndjson import read_products, read_resources
from bedside.tables.event_files.subjects import subject_id

# An order refers to a mixture, and that to its ingredients.
_MAX_PRODUCT_DEPTH = 3


def read_excerpt(
    paths: Sequence[Path], subjects: Collection[str], progress: Callable[[float], object] | None = None
) -> bytes:
    """These subjects' resources and the Medications that they refer to, as compressed NDJSON."""
    packer = zlib.compressobj()
    pieces = []
    kinds = set()
    drugs = []

    def keep(resource: Element) -> None:
        resource.pop("text", None)
        pieces.append(packer.compress(orjson.dumps(resource, option=orjson.OPT_APPEND_NEWLINE)))

    for place, path in enumerate(paths):
        for resource, done in read_resources(path):
            if progress and done is not None:
                progress((place + done) / len(paths))
            if (kind := text(resource, "resourceType")) not in RECORD_TYPES:
                continue
            kinds.add(kind)
            if subject_id(subject_id_of(resource)) in subjects:
                keep(resource)
                if kind.startswith("Medication"):
                    drugs.append(Entry(resource))
    for product in _products_of(drugs, paths):
        keep(product)
    # Only an export that holds a type of resource shows that these subjects have none of it.
    for kind in sorted(kinds):
        keep({"resourceType": kind})
    return b"".join([*pieces, packer.flush()])


def resources_in(excerpt: bytes) -> list[Element]:
    return [orjson.loads(line) for line in zlib.decompress(excerpt).splitlines()]


def _products_of(drugs: Sequence[Entry], paths: Sequence[Path]) -> Iterator[Element]:
    entries = list(drugs)
    tried: set[str] = set()
    for _ in range(_MAX_PRODUCT_DEPTH):
        wanted = {relative_address(address) for address in unsent_products(entries)} - tried
        if not wanted:
            return
        tried |= wanted
        for path in paths:
            for entry in map(Entry, read_products(path)):
                if entry.reference in wanted:
                    entries.append(entry)
                    yield entry.resource
