"""Records to store, for tests that need no server."""

from models.predictions import Prediction, Question


def a_prediction(**fields):
    usual = {"caller": "someone", "source": "api", "model": "a model", "question": Question(patient={})}
    return Prediction(**usual | fields)
