"""Comparing codes, which servers and dictionaries write in several ways."""

from collections.abc import Iterable

LOINC, SNOMED, UCUM = "http://loinc.org", "http://snomed.info/sct", "http://unitsofmeasure.org"
RXNORM = "http://www.nlm.nih.gov/research/umls/rxnorm"

_ICD = "http://hl7.org/fhir/sid/icd-"
_HL7_OIDS = {
    1: LOINC,
    2: f"{_ICD}9-cm",
    3: f"{_ICD}10",
    8: UCUM,
    42: f"{_ICD}9",
    69: "http://hl7.org/fhir/sid/ndc",
    73: "http://www.whocc.no/atc",
    88: RXNORM,
    90: f"{_ICD}10-cm",
    96: SNOMED,
    103: f"{_ICD}9-cm",
}
_URLS = {f"2.16.840.1.113883.6.{number}": url for number, url in _HL7_OIDS.items()}


def system_url(system: str) -> str:
    """A code system's usual name, which some servers replace by its OID."""
    return _URLS.get(system.removeprefix("urn:oid:"), system.rstrip("/"))


def standard(written: str) -> str:
    """The one spelling of a `system|code`."""
    system, _, code = written.partition("|")
    system = system_url(system)
    # Billing systems write E11.9 as E119.
    return f"{system}|{code.replace('.', '').upper() if system.startswith(_ICD) else code}"


def system_of(code: str) -> str:
    return code.partition("|")[0]


class CodeSet:
    """A binding's codes. One that ends in `*` stands for every code that starts with it."""

    def __init__(self, written: Iterable[str]) -> None:
        self._codes = {standard(code) for code in written}
        self._prefixes = tuple(code.removesuffix("*") for code in self._codes if code.endswith("*"))
        self.systems = {system_of(code) for code in self._codes}

    def __contains__(self, code: str) -> bool:
        """`code` has its standard spelling."""
        return code in self._codes or code.startswith(self._prefixes)
