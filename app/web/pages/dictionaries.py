"""The dictionary editor: correcting how a table was read."""

from anyio import to_thread
from fastapi import Response

from app.http.auth import Call, Id
from app.service.access.callers import Role
from app.web.binding_form import SOURCES
from app.web.cohort_report import Browsed, Browsing
from app.web.dictionary_form import DictionaryForm, column_of
from app.web.forms import Form
from app.web.rendering import page
from app.web.routing import Posted, go_to, page_router
from bedside.data import MEASUREMENT_CODES
from bedside.errors import BadInput
from bedside.tables import CohortReading

router = page_router(Role.MODEL)


class _Editor:
    def __init__(self, call: Call, id: str) -> None:
        cohorts = call.bedside.cohorts
        self._call = call
        self.cohort, self._report = cohorts.read(id, call.caller)
        self.latest = cohorts.latest(self.cohort, call.caller)
        outcome = cohorts.schema(id, call.caller).outcome
        self.fields = DictionaryForm(cohorts.reading(id, call.caller), self._report, outcome)

    def correction(self, form: Form) -> CohortReading | None:
        """The corrected reading, or None if nothing was changed."""
        if not self.fields.edits(form):
            return None
        if form.values.get("latest", self.latest.id) != self.latest.id:
            form.faults[""] = (
                f"Version {self.latest.version} was saved while you were editing. Your changes are not saved "
                "yet. If you save them here, the new version will lack that one's."
            )
        return self.fields.corrected(form)

    def page(self, browsing: Browsing, form: Form) -> Response:
        window = browsing.window(self._report["variables"])
        shown = {variable["name"] for variable in window.variables}
        # A fault on another page is brought to this one.
        at_fault = {column_of(field) for field in form.faults} - shown
        variables = [
            each for name, each in self.fields.variables.items() if name in at_fault
        ] + window.variables
        stored = self.fields.stored(each["name"] for each in variables)
        edits = self.fields.edits(form)
        form.values = stored | edits
        return page(
            self._call,
            "dictionary.html",
            form=form,
            cohort=self.cohort,
            latest=self.latest,
            report=self._report,
            has_follow_up=self.fields.has_follow_up,
            classes=self.fields.classes,
            columns=window,
            variables=variables,
            edits=edits,
            carried={field: text for field, text in edits.items() if field not in stored},
            opened={column_of(field) for field in form.faults},
            sources=SOURCES,
            measurements=MEASUREMENT_CODES,
        )


@router.get("/cohorts/{id}/dictionary")
def show_dictionary(call: Call, id: Id, browsing: Browsed) -> Response:
    return _Editor(call, id).page(browsing, Form())


@router.post("/cohorts/{id}/dictionary")
async def correct_dictionary(call: Call, id: Id, form: Posted) -> Response:
    """Searching and turning the page come here too, so that they carry the unsaved edits along."""
    editor = await to_thread.run_sync(_Editor, call, id)
    move = form.text("move")
    browsing = (
        Browsing(form.text("find")[:500]) if move == "find" else Browsing.of(move or form.text("window"))
    )
    if not move:
        reading = await to_thread.run_sync(editor.correction, form)
        if reading is None:
            return go_to(f"/cohorts/{id}")
        if not form.faults:
            with form.catching():
                try:
                    revised = await call.bedside.cohorts.revise(
                        id, reading, call.caller, form.idempotency_key
                    )
                except BadInput as error:
                    raise editor.fields.placed(error) from None
                return go_to(f"/cohorts/{revised.id}")
    return await to_thread.run_sync(editor.page, browsing, form)
