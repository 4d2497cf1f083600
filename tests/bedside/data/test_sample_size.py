from bedside.data.sample_size import count_parameters, criteria, minimum_patients
from bedside.data.schema import Variable


def test_the_criteria_match_the_published_example():
    assert criteria(24, 0.174, 0.288) == (623, 662, 221)
    assert minimum_patients(24, 0.174, 0.288) == 662


def test_with_nothing_known_a_rarer_event_or_more_parameters_need_more_patients():
    assert minimum_patients(10, 0.3) < minimum_patients(10, 0.05) < minimum_patients(20, 0.05)


def test_a_category_counts_all_its_levels_but_one():
    variables = [
        Variable(name="age", kind="number"),
        Variable(name="ward", kind="category", levels=tuple("abcd")),
    ]
    assert count_parameters(variables) == 4
