from tests.deployment import body


def test_publishing_again_keeps_what_was_said_about_the_service(api, cohort, model):
    api.publish("ward", model, title="Ward", warn_above=0.5, fact_sheet={"purpose": "Triage"})
    assert api.publish("ward", model)["version"] == 1
    service = api.publish("ward", api.fit(cohort), fact_sheet={"contact": "Audit office"})
    assert (service["version"], service["title"], service["warn_above"]) == (2, "Ward", 0.5)
    assert service["fact_sheet"] == {"purpose": "Triage", "contact": "Audit office"}
    assert api.put("/v1/services/ward", json={"model": model, "silent_below": 0.6}).status_code == 422


def test_a_service_lists_the_inputs_that_it_takes(api, model):
    api.publish("inputs", model)
    variables = {variable["name"]: variable for variable in body(api.get("/v1/services/inputs"))["variables"]}
    assert variables["sex"]["levels"] == ["female", "male"]
    assert variables["cholesterol"]["unit"] == "mg/dL"


def test_a_name_cannot_pass_for_an_id(api, model):
    for name in (model, "two words"):
        assert (
            body(api.put(f"/v1/services/{name}", json={"model": model}), 422)["errors"][0]["field"] == "name"
        )
