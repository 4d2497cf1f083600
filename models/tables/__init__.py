"""The tables, a file for each subject. A change to one needs a migration."""

# Imported so that `metadata` knows every table.
from models.db.columns import metadata
from models.tables import access, blobs, cohorts, fitted_models, jobs, monitoring, predictions, services  # noqa: F401

# The storage format that this release writes. tests/formats holds a data folder of each.
FORMAT = 2

__all__ = ["FORMAT", "metadata"]
