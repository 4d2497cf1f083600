"""Callers whom another system vouches for: an EHR, an identity provider, or a SMART launch."""
