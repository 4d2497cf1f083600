"""The use cases. Every interface calls these, and they alone decide who may do what."""
