"""Building a model: uploading a cohort, fitting and evaluating."""
