"""What the operator's EHR settings allow, in one server process."""

from typing import TYPE_CHECKING

from fastapi import Request

from app.ehr.fetching import Allowance, FhirServer, Web
from app.ehr.settings import EhrSettings
from app.http.auth import Call, bearer_token, by_key
from app.service.access.callers import Caller
from app.service.errors import Unauthenticated
from app.service.runtime.resolver import ModelResolver
from app.sign_in.attempts import SignInRefused, unregistered_ehr

if TYPE_CHECKING:
    from app.sign_in.people import SingleSignOn
    from app.sign_in.smart import Smart


class Trust:
    """Certificates and cryptography take a while to load, so each part is made only if it is set up."""

    def __init__(self, settings: EhrSettings, resolver: ModelResolver) -> None:
        self.settings = settings
        self._web = Web() if settings.fhir_servers or settings.cds_clients else None
        # Strangers can start sign-ins, which must not use up the connections that hook calls need.
        self._sign_in_web = Web() if settings.oidc_issuer or settings.smart_clients else None
        self._clients = self._single_sign_on = self._smart = None
        if self._web and settings.cds_clients:
            from app.sign_in.client_tokens import Clients

            self._clients = Clients(settings, self._web)
        if self._sign_in_web:
            from app.sign_in import people, smart

            self._single_sign_on = people.SingleSignOn(settings, self._sign_in_web)
            self._smart = smart.Smart(settings, self._sign_in_web, resolver)

    @staticmethod
    def of(request: Request) -> "Trust":
        trust: Trust = request.scope["state"]["trust"]
        return trust

    def fhir_server(self, base: str | None, token: str | None) -> FhirServer | None:
        if not (self._web and base):
            return None
        allowance = Allowance(self.settings.fetch_megabytes * 1e6)
        return FhirServer(self._web, self.settings.fhir_servers, base, token, allowance)

    async def by_jwt(self, call: Call, token: str) -> Caller:
        if self._clients is None:
            raise Unauthenticated("No client JWT is accepted until its issuer is in BEDSIDE_CDS_CLIENTS.")
        return await self._clients.identify(call, token)

    def single_sign_on(self) -> "SingleSignOn":
        if not (self._single_sign_on and self.settings.oidc_issuer):
            raise SignInRefused("Single sign-on has not been set up here.", "Sign in with a key.", 404)
        return self._single_sign_on

    def smart(self) -> "Smart":
        if self._smart is None:
            raise unregistered_ehr()
        return self._smart

    async def aclose(self) -> None:
        for web in filter(None, (self._web, self._sign_in_web)):
            await web.aclose()


async def by_key_or_jwt(call: Call) -> Caller:
    token = bearer_token(call)
    # A JWT's header is a JSON object, and this is how one begins in base64.
    is_jwt = token.startswith("ey") and token.count(".") == 2
    return await (Trust.of(call).by_jwt(call, token) if is_jwt else by_key(call))
