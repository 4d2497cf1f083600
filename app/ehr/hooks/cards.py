"""CDS Hooks cards."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID, uuid4

from app.ehr.markdown import markdown
from app.ehr.narrative import Narrative, gaps_in
from app.ehr.reading.elements import Element
from app.ehr.reading.records import REPLACED, Record
from app.ehr.set_up import CardKind, topic_code
from app.phrases import CAUTION, Event
from bedside.results import Result
from bedside.schema import Schema
from bedside.wording import percent_text
from models.listing import Listing
from models.services import ServiceVersion

OVERRIDE_REASONS = {
    "known": "Already known or acted on",
    "inputs": "An input is wrong or out of date",
    "population": "The model does not suit this patient",
    "disagree": "I disagree with the estimate",
}

_LONGEST_SUMMARY = 139


@dataclass(frozen=True)
class Cards:
    """The cards of one service."""

    service: ServiceVersion
    schema: Schema
    public_url: str

    def for_answer(self, record: Record, answer_id: str, result: Result) -> list[Element]:
        listing, narrative = self._listing, Narrative(self.schema, record, result)
        if listing.silent_below is not None and narrative.risk < listing.silent_below:
            return []
        known = f"from {len(record.found):,} of {len(self.schema.variables):,} inputs"
        summary = _summary(
            f"{percent_text(narrative.risk)} chance of ", narrative.event.phrase, f" ({known})"
        )
        detail = [
            markdown(narrative.estimate),
            _section("Why", narrative.evidence),
            _section("From the record", narrative.inputs),
            _section("Not known", narrative.gaps),
            markdown(f"{CAUTION} Model: {self.service.name}, version {self.service.version}."),
        ]
        warns = listing.warn_above is not None and narrative.risk > listing.warn_above
        link = {"label": "Full answer and evidence", "url": f"{self.public_url}/predictions/{answer_id}"}
        card = self._card(UUID(answer_id), summary, detail, "warning" if warns else "estimate")
        return [card | {"links": [link | {"type": "absolute"}]}]

    def for_no_answer(self, record: Record) -> list[Element]:
        """A card only if there is a value to look into: silence would pass for a low risk."""
        phrase = Event.of(self.schema.outcome).phrase
        if record.is_replaced:
            summary = _summary("No estimate of ", phrase, ": this record has been merged into another")
            return [self._card(uuid4(), summary, [REPLACED], "no-estimate")]
        if not record.faults and not any(unknown.source for unknown in record.unknown.values()):
            return []
        summary = _summary("No estimate of ", phrase, ": a value in the record cannot be used")
        detail = [
            _section("Refused", [fault.message for fault in record.faults]),
            _section("Not known", gaps_in(record, self.schema)),
        ]
        return [self._card(uuid4(), summary, detail, "no-estimate")]

    @property
    def _listing(self) -> Listing:
        return self.service.listing

    def _card(self, uuid: UUID, summary: str, detail: Iterable[str], kind: CardKind) -> Element:
        name, system = self.service.name, f"{self.public_url}/cds-services"
        return {
            "uuid": str(uuid),
            "summary": summary,
            "detail": "\n\n".join(filter(None, detail)),
            "indicator": "warning" if kind == "warning" else "info",
            "source": {
                "label": f"Bedside: {self._listing.title or name}",
                "url": f"{self.public_url}/services/{name}/facts",
                "topic": {"system": f"{system}#topics", "code": topic_code(name, kind)},
            },
            "overrideReasons": [
                {"system": f"{system}#override-reasons", "code": code, "display": display}
                for code, display in OVERRIDE_REASONS.items()
            ],
        }


def _summary(start: str, phrase: str, end: str) -> str:
    """Only the user's words are ever cut."""
    phrase, room = " ".join(phrase.split()), _LONGEST_SUMMARY - len(start) - len(end)
    return start + (phrase if len(phrase) <= room else phrase[: room - 1] + "…") + end


def _section(heading: str, lines: list[str]) -> str:
    return f"**{heading}**\n\n" + "\n".join(f"- {markdown(line)}" for line in lines) if lines else ""
