"""Everything that Bedside keeps, in SQLite or Postgres. All SQL is here or in `migrations`.

Each record has one file, with its table, type and queries. A query that spans records is in the file
that stands highest in the import order, which pyproject.toml holds. A change to a table needs a migration.

Other packages may use:

- `store.Store`, through which every query is made;
- each record's types, and the functions that return a `Write` to commit with another change;
- `encoding`, `errors`, `fields` and `payloads`;
- what `db` lists.

The tables are private. Nothing is imported here, so that naming an error does not load every record.
"""
