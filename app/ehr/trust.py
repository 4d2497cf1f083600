"""What the operator's EHR settings allow, in one server process."""

from app.auth import Call, bearer_token, by_key
from app.ehr.fetching import Allowance, FhirServer, Web
from app.ehr.settings import EhrSettings
from app.service.access.callers import Caller
from app.service.errors import Unauthenticated


class Trust:
    def __init__(self, settings: EhrSettings) -> None:
        self.settings = settings
        # Certificates and cryptography take a while to load, and most deployments have no use for them.
        self._web = Web() if settings.fhir_servers or settings.cds_clients else None
        self._clients = None
        if self._web and settings.cds_clients:
            from app.ehr.sign_in.client_tokens import Clients

            self._clients = Clients(settings, self._web)

    @staticmethod
    def of(call: Call) -> "Trust":
        trust: Trust = call.scope["state"]["trust"]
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

    async def aclose(self) -> None:
        if self._web:
            await self._web.aclose()


async def by_key_or_jwt(call: Call) -> Caller:
    token = bearer_token(call)
    # A JWT's header is a JSON object, and this is how one begins in base64.
    is_jwt = token.startswith("ey") and token.count(".") == 2
    return await (Trust.of(call).by_jwt(call, token) if is_jwt else by_key(call))
