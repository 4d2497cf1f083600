"""The demo of a time to an event: the Mayo Clinic's biliary cholangitis cohort. See CREDIT.md."""

from pathlib import Path
from typing import Any

COHORT = Path(__file__).with_name("mayo_pbc.csv")
DICTIONARY = Path(__file__).with_name("mayo_pbc.json")
COHORT_NAME = "Mayo Clinic primary biliary cholangitis (Dickson and others; UCI, CC BY 4.0)"
# The upload's form. A transplant competes with death.
READING: dict[str, Any] = {"outcome": "status", "event": "death", "time": "years", "horizon": [5, 2, 10]}

SERVICE = "liver"
LISTING: dict[str, Any] = {
    "title": "Primary biliary cholangitis (demo)",
    "description": "The risk of dying, with no liver transplant, within 2, 5 and 10 years.",
    "warn_above": 0.5,
    "fact_sheet": {
        "purpose": "To show how Bedside estimates a risk over time, when another event competes with it.",
        "users": "People who are trying Bedside out.",
        "patients": "Adults with primary biliary cholangitis, at referral.",
        "not_for": "The care of patients. It is a demo, built on 418 people before today's treatments.",
        "source": "The Cirrhosis Patient Survival Prediction data set, by Dickson, Grambsch, Fleming, Fisher "
        "and Langworthy. UCI Machine Learning Repository, CC BY 4.0.",
    },
}

# A made-up patient, who has had no biopsy.
PATIENT: dict[str, float | str] = {
    "age": 56,
    "sex": "female",
    "ascites": "no",
    "edema": "none",
    "bilirubin": 3.2,
    "albumin": 3.3,
    "prothrombin_time": 11.0,
}
