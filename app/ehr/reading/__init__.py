"""Reading a patient's FHIR resources into a model's variables."""
