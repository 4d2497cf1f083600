"""One reader for each kind of file. Each gives a `Table`, and makes nothing of its cells."""
