"""The database itself: connections, column types, blobs, paging and group commit. It knows no record.

Other packages may use `database`, `migrate`, `pages`, and the blob types in `blobs`. The rest is private.
"""
