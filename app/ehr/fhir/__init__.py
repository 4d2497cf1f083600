"""The FHIR endpoint: `$predict`, and what it writes."""
