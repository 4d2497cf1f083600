"""Give models, service versions and predictions records of their own."""

from migrations.format_2 import access, blobs, fitted_models, jobs, monitoring, predictions, services

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    blobs.upgrade()
    access.upgrade()
    jobs.upgrade()
    fitted_models.upgrade()
    predictions.upgrade()
    services.upgrade()
    monitoring.upgrade()
