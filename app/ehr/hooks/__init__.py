"""CDS Hooks: discovery, cards and feedback."""
