"""Single sign-on: who a person is, and what their groups allow."""

from collections.abc import Mapping, Sequence

from app.http.fetching import Fetcher
from app.service.access.authentication import person
from app.service.access.callers import Caller, Grant, Role, printable
from app.sign_in.attempts import Attempt, SignInRefused
from app.sign_in.providers import Provider, discover
from app.sign_in.settings import SignInSettings
from bedside.elements import Element, text
from models.principals import Principal


class SingleSignOn:
    def __init__(self, settings: SignInSettings, fetcher: Fetcher) -> None:
        self._settings = settings
        self._fetcher = fetcher

    async def begin(self, attempt: Attempt, callback: str, afresh: bool) -> str:
        """The provider's address for the browser. `afresh` asks for a password even if it remembers one."""
        provider = await self._provider()
        # Some providers send groups only for this scope, and others refuse a scope that they do not know.
        scopes = self._settings.oidc_scopes or [
            name for name in ("profile", "email", "groups") if provider.offers(name)
        ]
        return await provider.address(
            attempt,
            callback,
            list(dict.fromkeys(["openid", *scopes])),
            **({"prompt": "login"} if afresh else {}),
        )

    async def finish(
        self, attempt: Attempt, callback: str, answer: Mapping[str, str]
    ) -> tuple[Principal, Caller]:
        claims = (await (await self._provider()).redeem(attempt, callback, answer, needs="groups")).claims
        who = principal_from_claims(claims)
        roles = self._settings.oidc_roles
        given = claims.get("groups")
        groups = given if isinstance(given, list) else [given]
        if not (grants := [roles[group] for group in groups if isinstance(group, str) and group in roles]):
            cause = (
                "None of your groups may use Bedside." if given else "The provider named no group of yours."
            )
            remedy = "Ask to join a group that may, or ask whoever runs Bedside to list yours."
            raise SignInRefused(cause, remedy, 403, Caller(who.id, who.name, Role.PREDICT, ()))
        return who, _caller_with_grants(grants, who)

    async def _provider(self) -> Provider:
        settings = self._settings
        metadata = await discover(self._fetcher, str(settings.oidc_issuer))
        return Provider(self._fetcher, metadata, str(settings.oidc_client_id), settings.oidc_client_secret)


def principal_from_claims(claims: Element, otherwise: str = "") -> Principal:
    """The person whom the claims name. Their account's name is shown too, as two may share a name."""
    name = text(claims, "name")
    account = text(claims, "preferred_username") or text(claims, "email")
    shown = f"{name} ({account})" if name and account and name != account else name or account
    subject = str(claims["sub"])
    return person(claims["iss"], subject, printable(shown or otherwise or subject))


def _caller_with_grants(grants: Sequence[Grant], who: Principal) -> Caller:
    role = max((grant.role for grant in grants), key=list(Role).index)
    if any(grant.services is None for grant in grants):
        return Caller(who.id, who.name, role)
    services = {name for grant in grants for name in grant.services or ()}
    return Caller(who.id, who.name, role, tuple(sorted(services)))
