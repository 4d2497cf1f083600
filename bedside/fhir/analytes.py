"""What is known of common laboratory tests, by their LOINC codes."""

from typing import NamedTuple


class Analyte(NamedTuple):
    """What converting a result takes, beyond its units."""

    molar_mass: float | None = None
    valence: int | None = None
    # Its two scales, % and mmol/mol, come from different assays and do not share a zero.
    is_hba1c: bool = False


def loinc(codes: str) -> tuple[str, ...]:
    return tuple(f"http://loinc.org|{code}" for code in codes.split())


BLOOD_PRESSURES = loinc("8480-6 8462-4 8478-0")
BLOOD_PRESSURE_PANELS = loinc("85354-9 55284-4")

# Vital signs that are recorded in one unit, which a dictionary therefore need not state.
_VITAL_SIGNS = {
    "mm[Hg]": BLOOD_PRESSURES,
    "/min": loinc("8867-4 9279-1"),
    "kg/m2": loinc("39156-5"),
}
CUSTOMARY_UNITS = {code: unit for unit, codes in _VITAL_SIGNS.items() for code in codes}

_TESTS = {
    "bicarbonate": (Analyte(61.017, 1), "1959-6 1960-4 1963-8 2028-9 20565-8"),
    "bilirubin": (Analyte(584.66), "1968-7 1975-2 14629-0 14631-6 42719-5"),
    "calcium": (Analyte(40.078, 2), "1994-3 1995-0 2000-8 17861-6 17864-0 49765-1"),
    "chloride": (Analyte(35.45, 1), "2069-3 2075-0"),
    "cholesterol: total, HDL, LDL and non-HDL": (
        Analyte(386.65),
        "2085-9 2089-1 2093-3 13457-7 14646-4 14647-2 18262-6 22748-8 39469-2 43396-1",
    ),
    "creatinine, and albumin per creatinine": (
        Analyte(113.12),
        "2160-0 14682-9 38483-4 59826-8 9318-7 14959-1 32294-1",
    ),
    "glucose": (Analyte(180.156), "1558-6 2339-0 2345-7 14743-9 14749-6 14771-0 15074-8 41653-7"),
    "haemoglobin, per chain": (Analyte(16_114.5), "718-7 59260-0"),
    "HbA1c": (Analyte(is_hba1c=True), "4548-4 4549-2 17856-6 59261-8"),
    "iron": (Analyte(55.845), "2498-4 14798-3"),
    "lactate, as lactic acid": (Analyte(90.08, 1), "2518-9 2524-7 14118-4 32693-4"),
    "magnesium": (Analyte(24.305, 2), "2601-3 19123-9"),
    "phosphate, as phosphorus": (Analyte(30.974), "2777-1 14879-1"),
    "potassium": (Analyte(39.098, 1), "2823-3 6298-4"),
    "sodium": (Analyte(22.99, 1), "2947-0 2951-2"),
    "triglycerides": (Analyte(885.7), "2571-8 14927-8"),
    "urate": (Analyte(168.11), "3084-1 14933-6"),
    "urea": (Analyte(60.06), "3091-6 22664-7"),
    "urea nitrogen": (Analyte(28.014), "3094-0 6299-2 14937-7"),
}
ANALYTES = {code: analyte for analyte, codes in _TESTS.values() for code in loinc(codes)}
