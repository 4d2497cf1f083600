"""The database itself: connections, column types, blobs, paging and group commit."""
