from itertools import chain

import pytest

from bedside.data.analytes import ANALYTES, D_DIMER_SCALES, MEASUREMENT_CODES, Analyte
from bedside.data.units import unit_conversion


def analyte(code):
    return ANALYTES[f"http://loinc.org|{code}"] if code else Analyte()


# The expected values follow from the customary factors between conventional and SI units.
@pytest.mark.parametrize(
    ("value", "source", "target", "code", "expected"),
    [
        (154, "[lb_av]", "kg", None, 69.853),
        (154, "lbs", "kg", None, 69.853),
        (70, "[in_i]", "cm", None, 177.8),
        (16, "kPa", "mm[Hg]", None, 120.01),
        (120, "mmHg", "mm[Hg]", None, 120),
        (72, "{beats}/min", "bpm", None, 72),
        (250, "K/µL", "10*9/L", None, 250),
        (0.42, "L/L", "%", None, 42),
        (1, "ukat/L", "[IU]/L", None, 60),
        (58, "mL/min/1.73m2", "mL/min/{1.73_m2}", None, 58),
        *(
            (4, f"mL/min{surface}", "mL/min/{1.73_m2}", None, 4)
            for surface in ("/1.73", "/1.73 m^2", "/1,73m²", "/(173.10*-2.m2)", " per 1.73 sq m", "/1.73.m2")
        ),
        (1, "mL/s/1.73m2", "mL/min/1.73", None, 60),
        (90, "ml/min", "mL/min", None, 90),
        *(
            (7.5, count, "10*9/L", None, 7.5)
            for count in ("x10(3)/mcL", "10³/µL", "10E9/L", "Thousand/uL", "K/cumm", "1000/uL", "10^3/mm^3")
        ),
        *((7.5, count, "10*9/L", None, 7.5) for count in ("X10^9/L", "x1000/uL", "thou/cu mm", "Th/uL")),
        (13, "g/100 mL", "g/L", None, 130),
        (18, "resp/min", "/min", None, 18),
        (1.7, "metres", "cm", None, 170),
        (7500, "cells/mm3", "10*9/L", None, 7.5),
        (4.5, "M/mcL", "10*12/L", None, 4.5),
        (13, "gm/dL", "g/L", None, 130),
        (1, "mcg/dL", "umol/L", "2498-4", 0.179),
        (18, "br/min", "/min", None, 18),
        (6, "ft", "cm", None, 182.88),
        (90, "sec", "min", None, 1.5),
        (20, "mm/hr", "mm/h", None, 20),
        (40, "unit/L", "[IU]/L", None, 40),
        (2, "mcIU/mL", "m[IU]/L", None, 2),
        (27, "kg/m²", "kg/m^2", None, 27),
        (240, "mg/24hr", "g/d", None, 0.24),
        (1, "g/(100.mL)", "g/L", None, 10),
        (3, "/100{WBCs}", "%", None, 3),
        (500, "ng/mL FEU", "mg{FEU}/L", None, 0.5),
        (5.55, "mM", "mg/dL", "2345-7", 100),
        (5.17, "mmol/L", "mg/dL", "2093-3", 200),
        (5.55, "MMOL/L", "mg/dl", "2345-7", 100),
        (1.13, "mmol/L", "mg/dL", "2571-8", 100),
        (1, "mg/dL", "umol/L", "2160-0", 88.4),
        (1, "mg/dL", "umol/L", "1975-2", 17.1),
        (1, "mg/dL", "umol/L", "3084-1", 59.48),
        (1, "mg/dL", "mmol/L", "3094-0", 0.357),
        (1, "mg/dL", "mmol/L", "2777-1", 0.323),
        (1, "mg/dL", "mmol/L", "2524-7", 0.111),
        (1, "mg/dL", "mmol/L", "19123-9", 0.4114),
        (1, "ug/dL", "umol/L", "2498-4", 0.179),
        (1, "g/dL", "mmol/L", "718-7", 0.6206),
        (1, "mg/mmol", "mg/g", "9318-7", 8.84),
        (140, "mEq/L", "mmol/L", "2951-2", 140),
        (5, "meq/L", "mmol/L", "17861-6", 2.5),
        (10.02, "mg/dL", "meq/L", "17861-6", 5),
        (53, "mmol/mol", "%", "4548-4", 7),
        (7, "%", "mmol/mol", "4548-4", 53),
    ],
)
def test_converts(value, source, target, code, expected):
    assert unit_conversion(source, target, analyte(code)).of(value) == pytest.approx(expected, rel=1e-3)


def test_a_round_value_stays_round():
    assert unit_conversion("[degF]", "Cel", Analyte()).of(98.6) == 37


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("mmol/L", "mg/dL"),
        ("meq/L", "mmol/L"),
        ("mmol/mol", "%"),
        ("mmol/mol", "mg/g"),
        ("mg{FEU}/L", "mg{DDU}/L"),
        ("ng/mL (FEU)", "ng{DDU}/mL"),
        ("mL/min", "mL/min/{1.73_m2}"),
        ("mL/min/1.73m2", "mL/min"),
        ("mL/min/2", "mL/min"),
        ("mg/dL.5", "mg/dL"),
        ("10.3/uL", "10*9/L"),
        ("103/uL", "10*9/L"),
        ("10*3.2/uL", "10*9/L"),
        ("mg/dL", "mg/dL/1.5"),
        ("G/L", "g/L"),
        ("score", "%"),
        ("[arb'U]/L", "/L"),
        ("dB", "1"),
        ("{percent}", "%"),
        ("kg", "cm"),
        ("furlongs", "cm"),
        ("10*999999999", "1"),
        ("m." * 100 + "m", "cm"),
    ],
)
def test_refuses_what_it_cannot_be_sure_of(source, target):
    assert unit_conversion(source, target, Analyte()) is None


def test_every_built_in_code_has_a_right_check_digit():
    for code in (*chain(*MEASUREMENT_CODES.values()), *D_DIMER_SCALES):
        digits = [int(digit) for digit in reversed(code.split("|")[1].replace("-", ""))]
        assert (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0, code


@pytest.mark.parametrize("unit", ["mL/min{1.73_m2}", "mL/min (1.73m2)", "mL/min/{BSA}", "mL/min/BSA"])
def test_a_rate_per_body_surface_is_not_the_plain_rate(unit):
    assert unit_conversion(unit, "mL/min", Analyte()) is None
    assert unit_conversion(unit, "mL/min/{1.73_m2}", Analyte()).of(60) == 60
