"""Time to an event: models of the hazards, and the methods that need a class, at a horizon."""
