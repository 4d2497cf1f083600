"""Reading resources with no server."""

from bedside.fhir.bundles import Contents
from bedside.fhir.coverage import Completeness
from bedside.fhir.records import RecordReader
from bedside.fhir.subjects import one_subject
from bedside.fhir.times import AsOf
from tests.app.ehr.resources import SCHEMA, bundle


def read(*resources, as_of="2024-01-01T00:00:00Z", schema=SCHEMA, excused=()):
    contents = Contents()
    contents.add(bundle(*resources, type="collection"))
    when = AsOf.parse(as_of) if as_of else AsOf.now()
    found = one_subject(contents.entries), Completeness(contents.coverages, excused)
    return RecordReader(schema).read(*found, when)


def value(name, *resources, **options):
    """The value or the reason that there is none, which must be the same in either order."""
    records = [read(*ordered, **options) for ordered in (resources, resources[::-1])]
    one, other = (
        each.found[name].value if name in each.found else each.unknown[name].reason for each in records
    )
    assert one == other
    return one
