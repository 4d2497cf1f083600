import bedside

WARDS = {"A": [(61, 1), (72, 0), (55, 1), (80, 0)], "B": [(47, 0), (66, 1), (59, 0), (71, 1), (90, 1)]}


def read(tmp_path, lines):
    (tmp_path / "cohort.csv").write_text("\n".join(["ward,age,died", *lines]))
    return bedside.read_cohort(tmp_path / "cohort.csv", outcome="died")


def test_subtotals_and_their_grand_total_are_no_patients(tmp_path):
    lines = []
    for ward, patients in WARDS.items():
        lines += [f"{ward},{age},{died}" for age, died in patients]
        lines.append(f"{ward} Total,{sum(age for age, _ in patients)},{sum(died for _, died in patients)}")
    cohort = read(tmp_path, [*lines, "Grand Total,601,5"])
    assert cohort.report["classes"] == {"0": 4, "1": 5}
    assert cohort.schema.variables[0].levels == ("A", "B")


def test_a_total_knee_is_a_patient(tmp_path):
    lines = [f"{'total knee' if n % 3 == 2 else 'hip'},{40 + n},{n % 2}" for n in range(90)]
    assert len(read(tmp_path, lines)) == 90
