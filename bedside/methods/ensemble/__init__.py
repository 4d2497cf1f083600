"""The default method: several models pooled, with the evidence of all the families."""
