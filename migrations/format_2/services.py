"""Service versions. Format 1 kept only the current one, so the rest come from the audit log and answers."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from alembic import op

_EVENTS = """
SELECT subject, action, at, caller_name, detail FROM audit
WHERE action IN ('service.publish', 'service.withdraw') ORDER BY id
"""
_ANSWERED = """
SELECT service, version, model, min(created_at) FROM predictions
WHERE service IS NOT NULL GROUP BY service, version, model ORDER BY 4
"""


class _Version(NamedTuple):
    name: str
    version: int
    model: str
    published_at: float
    published_by: str | None = None


def upgrade() -> None:
    connection = op.get_bind()
    current = connection.execute(sa.text("SELECT * FROM services")).all()
    models = connection.execute(sa.text("SELECT id, cohort FROM fitted_models"))
    cohorts = {model.id: model.cohort for model in models}
    op.drop_table("services")
    services, service_versions = _create_tables()

    # A name that was withdrawn began again at 1. Where two models had one number, the later keeps it.
    known = {(each.name, each.version): each for each in _answered(connection)}
    audited = list(_audited(connection))
    for each in audited if _agree(audited, current) else ():
        known[each.name, each.version] = each
    listings = {}
    for service in current:
        key = service.name, service.version
        by = known[key].published_by if key in known else None
        known[key] = _Version(*key, service.model, service.published_at, by)
        listings[key] = service.listing

    for key, version in known.items():
        kept = {"listing": listings.get(key, "{}"), "listing_is_lost": key not in listings}
        row = {**version._asdict(), **kept, "cohort": cohorts.get(version.model, "")}
        connection.execute(service_versions.insert(), row)
    for service in current:
        connection.execute(
            services.insert(), {"name": service.name, "version": service.version, "model": service.model}
        )


def _answered(connection: sa.Connection) -> Iterator[_Version]:
    return (_Version(*row) for row in connection.execute(sa.text(_ANSWERED)))


def _audited(connection: sa.Connection) -> Iterator[_Version]:
    """Format 1 counted the models that had had a name since it was last withdrawn."""
    live: dict[str, _Version] = {}
    for name, action, at, by, detail in connection.execute(sa.text(_EVENTS)):
        model, earlier = json.loads(detail)["model"], live.get(name)
        if action == "service.withdraw":
            live.pop(name, None)
        elif not earlier or earlier.model != model:
            live[name] = _Version(name, earlier.version + 1 if earlier else 1, model, at, by)
            yield live[name]


def _agree(audited: list[_Version], current: Sequence[sa.Row[Any]]) -> bool:
    """An audit log that has been pruned counts from the wrong place."""
    latest = {each.name: (each.version, each.model) for each in audited}
    return all(latest.get(each.name) == (each.version, each.model) for each in current)


def _create_tables() -> tuple[sa.Table, sa.Table]:
    services = op.create_table(
        "services",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), sa.ForeignKey("fitted_models.id", ondelete="RESTRICT"), nullable=False),
    )
    service_versions = op.create_table(
        "service_versions",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("version", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("cohort", sa.Text(), nullable=False),
        sa.Column("listing", sa.Text(), nullable=False),
        sa.Column("listing_is_lost", sa.Boolean(), nullable=False),
        sa.Column("published_at", sa.Double(), nullable=False),
        sa.Column("published_by", sa.Text()),
        sa.Column("restores", sa.Integer()),
    )
    return services, service_versions
