"""What is known of common measurements, by their LOINC codes."""

from typing import NamedTuple

from bedside.data.bindings import LOINC, SNOMED


class Analyte(NamedTuple):
    """The properties of a substance that are needed to convert its results between units."""

    molar_mass: float | None = None
    valence: int | None = None
    # Its two scales, % and mmol/mol, come from different assays and do not share a zero.
    is_hba1c: bool = False


def loinc(codes: str) -> tuple[str, ...]:
    """Space-separated LOINC codes, each as `system|code`."""
    return tuple(f"{LOINC}|{code}" for code in codes.split())


BLOOD_PRESSURE_CODES = loinc("8480-6 8462-4 8478-0")
BLOOD_PRESSURE_PANELS = loinc("85354-9 55284-4")

# Vital signs that are recorded in one unit, which a dictionary therefore need not state.
_VITAL_SIGNS = {
    "mm[Hg]": BLOOD_PRESSURE_CODES,
    "/min": loinc("8867-4 9279-1"),
    "kg/m2": loinc("39156-5"),
}
CUSTOMARY_UNITS = {code: unit for unit, codes in _VITAL_SIGNS.items() for code in codes}

# An adult's height does not change, so an old result will do.
HEIGHTS = (*loinc("8302-2 8306-3 8308-9 3137-7 3138-5"), f"{SNOMED}|50373000", f"{SNOMED}|1153637007")

# D-dimer is reported in fibrinogen-equivalent or in D-dimer units, and one is about twice the other.
D_DIMER_SCALES = dict.fromkeys(loinc("48065-7 48067-3 71427-9"), "FEU") | dict.fromkeys(
    loinc("48066-5 48058-2 91556-1"), "DDU"
)

_BILIRUBIN = Analyte(584.66)
_CALCIUM = Analyte(40.078, 2)
_CHOLESTEROL = Analyte(386.65)
_CREATININE = Analyte(113.12)
_GLUCOSE = Analyte(180.156)
_MEASUREMENTS: dict[str, tuple[str, Analyte | None]] = {
    "Alanine aminotransferase (ALT)": ("1742-6 1743-4 1744-2", None),
    "Albumin": ("1751-7 61151-7 61152-5", None),
    "Albumin-creatinine ratio, urine": ("9318-7 14959-1 32294-1", _CREATININE),
    "Alkaline phosphatase": ("6768-6", None),
    "Aspartate aminotransferase (AST)": ("1920-8 30239-8", None),
    "Bicarbonate": ("1959-6 1960-4 1963-8 2028-9 20565-8", Analyte(61.017, 1)),
    "Bilirubin, direct": ("1968-7 14629-0", _BILIRUBIN),
    "Bilirubin, total": ("1975-2 14631-6 42719-5", _BILIRUBIN),
    "Blood pressure, diastolic": ("8462-4", None),
    "Blood pressure, mean": ("8478-0", None),
    "Blood pressure, systolic": ("8480-6", None),
    "Body mass index": ("39156-5", None),
    "C-reactive protein": ("1988-5", None),
    "Calcium, ionised": ("1994-3 1995-0 17864-0", _CALCIUM),
    "Calcium, total": ("2000-8 17861-6 49765-1", _CALCIUM),
    "Chloride": ("2069-3 2075-0", Analyte(35.45, 1)),
    "Cholesterol, HDL": ("2085-9 14646-4", _CHOLESTEROL),
    "Cholesterol, LDL": ("2089-1 13457-7 18262-6 22748-8 39469-2", _CHOLESTEROL),
    "Cholesterol, non-HDL": ("43396-1", _CHOLESTEROL),
    "Cholesterol, total": ("2093-3 14647-2", _CHOLESTEROL),
    "Creatinine": ("2160-0 14682-9 38483-4 59826-8", _CREATININE),
    "eGFR, per 1.73 m²": ("33914-3 62238-1 69405-9 77147-7 98979-8", None),
    "Glucose": ("2339-0 2345-7 14743-9 14749-6 15074-8 41653-7", _GLUCOSE),
    "Glucose, fasting": ("1558-6 14771-0", _GLUCOSE),
    "Haematocrit": ("4544-3 20570-8", None),
    # Its moles are of single chains.
    "Haemoglobin": ("718-7 59260-0", Analyte(16_114.5)),
    "HbA1c": ("4548-4 4549-2 17856-6 59261-8", Analyte(is_hba1c=True)),
    "Heart rate": ("8867-4", None),
    "Height": ("8302-2", None),
    "INR": ("6301-6 34714-6", None),
    "Iron": ("2498-4 14798-3", Analyte(55.845)),
    # By mass, as lactic acid.
    "Lactate": ("2518-9 2524-7 14118-4 32693-4", Analyte(90.08, 1)),
    "Magnesium": ("2601-3 19123-9", Analyte(24.305, 2)),
    "Oxygen saturation": ("2708-6 59408-5", None),
    # By mass, as phosphorus.
    "Phosphate": ("2777-1 14879-1", Analyte(30.974)),
    "Platelets": ("777-3 26515-7", None),
    "Potassium": ("2823-3 6298-4", Analyte(39.098, 1)),
    "Respiratory rate": ("9279-1", None),
    "Sodium": ("2947-0 2951-2", Analyte(22.99, 1)),
    "Temperature": ("8310-5 8331-1", None),
    "Triglycerides": ("2571-8 14927-8", Analyte(885.7)),
    "Urate": ("3084-1 14933-6", Analyte(168.11)),
    "Urea": ("3091-6 22664-7", Analyte(60.06)),
    "Urea nitrogen (BUN)": ("3094-0 6299-2 14937-7", Analyte(28.014)),
    "Weight": ("29463-7 3141-9", None),
    "White cells": ("6690-2 26464-8", None),
}
# Each measurement's codes, by its name.
MEASUREMENT_CODES = {name: loinc(codes) for name, (codes, _) in _MEASUREMENTS.items()}
ANALYTES = {code: analyte for codes, analyte in _MEASUREMENTS.values() if analyte for code in loinc(codes)}
