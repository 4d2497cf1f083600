"""Methods that grow a path for each patient."""
