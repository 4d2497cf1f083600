"""After publishing: recording outcomes, monitoring a service, and making cohorts of its outcomes."""
