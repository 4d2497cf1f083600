"""Averaging over Markov blankets that are chosen for the patient."""
