"""From a user's file to a cohort or to patients, and from results to a file."""
