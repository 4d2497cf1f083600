"""What each column of a cohort is: its kind, its values, and whether it may predict."""
