"""Everything that Bedside keeps, in SQLite or Postgres."""
