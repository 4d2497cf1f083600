"""Reading each column's cells as numbers, levels or dates. Nothing here decides whether a column may predict."""
