"""The use cases. Every front door calls these, and they alone decide who may do what."""
