from app.service.modelling.answers import answer_questions
from bedside.tables import CohortReading

GROUP = {"group": "id", "dictionary": {"variables": {"id": {"kind": "ignored"}}}}
NO_GROUP = {"no_group": True}
QUESTION = {
    "kind": "group",
    "message": "Is it an id?",
    "choices": [{"label": "Yes", "states": GROUP}, {"label": "No", "states": NO_GROUP}],
}


def test_a_changed_answer_takes_back_all_that_the_first_stated():
    uploaded = CohortReading.of(outcome="died", dictionary={"variables": {"id": {"kind": "number"}}})
    grouped, answered = answer_questions(uploaded, {"questions": [QUESTION]}, [GROUP])
    assert (grouped.group, grouped.dictionary.variables["id"].kind) == ("id", "ignored")
    changed, (answer,) = answer_questions(grouped, {"answered": answered}, [NO_GROUP])
    assert changed == uploaded.model_copy(update=NO_GROUP)
    assert answer["choice"] == 1
