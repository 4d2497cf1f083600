"""The interfaces for an EHR: CDS Hooks and FHIR."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI


def install(app: "FastAPI") -> None:
    # The command line checks bindings through this package, and must not pay for the web framework.
    from app.ehr.mounting import mount

    mount(app)
