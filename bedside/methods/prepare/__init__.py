"""What a cohort goes through before a search: screening, discretisation, imputation."""
