"""A smooth curve for each variable, added up in the log odds."""
