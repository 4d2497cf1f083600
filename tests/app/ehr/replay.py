"""A stay's events as the FHIR resources that an EHR would hold, by the dictionary's own bindings."""

from datetime import timedelta

from tests.app.ehr.resources import bundle, concept, quantity

INPATIENT = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActCode", "code": "IMP"}


def resources_of(subject, events, stay_start, now, variables):
    """`events` are (time, code, value). A code that no bound variable lists is left out."""
    entries = {code: entry for entry in variables.values() if "fhir" in entry for code in entry["codes"]}
    units = {
        code: each["unit"] for each in variables.values() if "unit" in each for code in each.get("codes", ())
    }
    about = {"subject": {"reference": f"Patient/{subject}"}}
    patient = {"resourceType": "Patient", "id": subject}
    stay = {"resourceType": "Encounter", "id": f"{subject}-stay", "status": "in-progress", "class": INPATIENT}
    resources = [patient, stay | about | {"period": {"start": stay_start.isoformat()}}]
    for number, (time, code, value) in enumerate(events):
        if code not in entries:
            continue
        ((source, bound),) = entries[code]["fhir"].items()
        if source == "patient":
            patient["birthDate"] = (now - timedelta(days=365.25 * value + 100)).date().isoformat()
            continue
        coded = concept(*reversed(bound[0].split("|")))
        when = time.isoformat()
        own = about | {"id": f"{subject}-{number}", "status": "completed"}
        if source == "observation":
            own |= {
                "resourceType": "Observation",
                "status": "final",
                "code": coded,
                "effectiveDateTime": when,
            }
            own |= quantity(value, units.get(code, "1"))
        elif source == "procedure":
            own |= {"resourceType": "Procedure", "code": coded, "performedDateTime": when}
        else:
            own |= {"resourceType": "MedicationAdministration", "effectiveDateTime": when}
            own |= {"dosage": {"dose": {"value": value, "unit": units[code]}}}
            own |= {"medicationReference": {"reference": f"Medication/{subject}-{number}"}}
            resources.append({"resourceType": "Medication", "id": own["id"], "code": coded})
        resources.append(own)
    return resources


def prefetch_of(templates, resources):
    """Every resource that each template asks for."""

    def matches(template, resource):
        if not template.startswith(resource["resourceType"] + "?"):
            return False
        if resource["resourceType"] != "Observation":
            return True
        coding = resource["code"]["coding"][0]
        return f"{coding['system']}|{coding['code']}" in template.split("&")[1][len("code=") :].split(",")

    found = {
        key: bundle(*(each for each in resources if matches(own, each))) for key, own in templates.items()
    }
    return found | {"patient": resources[0]}
