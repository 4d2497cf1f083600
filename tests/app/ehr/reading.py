"""Reading resources with no server."""

from app.ehr.reading.bundles import Contents
from app.ehr.reading.coverage import Completeness
from app.ehr.reading.records import read_record
from app.ehr.reading.subjects import one_subject
from app.ehr.reading.times import AsOf
from bedside.data.bound import bound_variables
from bedside.data.patient_check import PatientCheck
from tests.app.ehr.resources import SCHEMA, bundle


def read(*resources, as_of="2024-01-01T00:00:00Z", schema=SCHEMA, excused=()):
    contents = Contents()
    contents.add(bundle(*resources, type="collection"))
    found = one_subject(contents.entries), Completeness(contents.coverages, excused)
    return read_record(bound_variables(schema), PatientCheck(schema), *found, AsOf.parse(as_of))


def value(name, *resources, **options):
    """The value or the reason that there is none, which must be the same in either order."""
    records = [read(*ordered, **options) for ordered in (resources, resources[::-1])]
    one, other = (
        each.found[name].value if name in each.found else each.unknown[name].reason for each in records
    )
    assert one == other
    return one
