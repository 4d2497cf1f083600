"""The demo: the Cleveland heart disease cohort. CREDIT.md gives its source and licence."""

from pathlib import Path

COHORT = Path(__file__).with_name("cleveland.csv")
DICTIONARY = Path(__file__).with_name("dictionary.json")
OUTCOME = "heart_disease"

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
