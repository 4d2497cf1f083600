"""What the use cases of one server process stand on: admitting work, waiting for it, uploads and caches."""
