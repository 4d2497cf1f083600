"""After publishing: recording outcomes, watching a service, and mending its model."""
