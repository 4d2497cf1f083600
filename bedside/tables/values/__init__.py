"""Reading each column's cells as numbers, levels or dates. Nothing here decides what may predict."""
