"""How well Bedside reads what real tables mean, when it is told only their outcome."""
