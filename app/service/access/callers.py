"""Who is calling, and what their role allows."""

from dataclasses import dataclass
from enum import StrEnum

from app.service.errors import Forbidden


class Role(StrEnum):
    """Each role can do all that the ones before it can."""

    PREDICT = "predict"
    MODEL = "model"
    ADMIN = "admin"


_RANKS = {role: rank for rank, role in enumerate(Role)}


@dataclass(frozen=True)
class Caller:
    id: str
    name: str
    role: Role
    # The only services that this caller may use; None for all.
    services: tuple[str, ...] | None = None

    def has(self, role: Role) -> bool:
        return _RANKS[self.role] >= _RANKS[role]

    def require(self, role: Role) -> None:
        if not self.has(role):
            raise Forbidden(f"This needs a key with the {role} role, and yours has the {self.role} role.")

    def may_use(self, service: str | None) -> bool:
        return self.services is None or service in self.services

    def outside_services(self) -> Forbidden:
        return Forbidden(f"Your key is limited to these services: {', '.join(self.services or ())}.")


ADMIN = Caller("admin", "admin key", Role.ADMIN)
# Whoever can run `bedside keys` can reach the database already.
OPERATOR = Caller("operator", "command line", Role.ADMIN)
