"""The steps from storage format 1 to 2, a file for each subject."""
