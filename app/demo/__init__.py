"""The demo: the Cleveland heart disease cohort here, and a timed one in `liver`.

Other folders may use the constants of both. CREDIT.md gives their sources and licences.
"""

from pathlib import Path
from typing import Any

COHORT = Path(__file__).with_name("cleveland.csv")
DICTIONARY = Path(__file__).with_name("dictionary.json")
OUTCOME = "heart_disease"
COHORT_NAME = "Cleveland heart disease (Detrano and others; UCI, CC BY 4.0)"

SERVICE = "heart"
LISTING: dict[str, Any] = {
    "title": "Coronary artery disease (demo)",
    "description": "The probability that angiography would find a major vessel narrowed by more than half.",
    "warn_above": 0.7,
    "fact_sheet": {
        "purpose": "To show how Bedside works, by estimating the probability of coronary artery disease.",
        "users": "People who are trying Bedside out.",
        "patients": "Adults who have been referred for coronary angiography.",
        "not_for": "The care of patients. It is a demo, built on 297 people at one hospital in the 1980s.",
        "source": "The Cleveland Clinic part of the Heart Disease data set, by Janosi, Steinbrunn, "
        "Pfisterer and Detrano. UCI Machine Learning Repository, CC BY 4.0.",
    },
}

# A made-up patient, who has had neither fluoroscopy nor a thallium scan.
PATIENT: dict[str, float | str] = {
    "age": 61,
    "sex": "male",
    "chest_pain": "asymptomatic",
    "systolic_pressure": 148,
    "cholesterol": 262,
    "peak_heart_rate": 128,
    "exercise_angina": "yes",
    "st_depression": 1.8,
}
