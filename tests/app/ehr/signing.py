"""An EHR's signing keys, and the tokens that it makes with them."""

import ssl
import time
from datetime import datetime, timedelta
from uuid import uuid4

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.app.ehr.hospital import PUBLIC_URL

ISSUER, TIED_ISSUER, OTHER_ISSUER = "https://ehr.example/r4", "urn:tied", "urn:other"
KEYS = {"ES384": ec.generate_private_key(ec.SECP384R1()), "RS384": rsa.generate_private_key(65537, 2048)}


def key_set(**keys):
    """Each key's id is its algorithm's name."""
    public = (
        (name, jwt.get_algorithm_by_name(name), key.public_key()) for name, key in (keys or KEYS).items()
    )
    return {"keys": [kind.to_jwk(key, as_dict=True) | {"kid": name} for name, kind, key in public]}


def self_signed(folder):
    """A server's TLS context, with a certificate that nobody has been told to trust."""
    key, name, day = KEYS["ES384"], x509.Name.from_rfc4514_string("CN=ehr"), timedelta(days=1)
    draft = x509.CertificateBuilder(
        name, name, key.public_key(), 1, datetime.now() - day, datetime.now() + day
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "tls.pem").write_bytes(private + draft.sign(key, hashes.SHA384()).public_bytes(Encoding.PEM))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "tls.pem")
    return context


def signed(path="/cds-services", alg="ES384", key=None, header=None, **claims):
    now = int(time.time())
    usual = {"iss": ISSUER, "aud": PUBLIC_URL + path, "iat": now, "exp": now + 300, "jti": str(uuid4())}
    payload = {name: value for name, value in (usual | claims).items() if value is not None}
    token = jwt.encode(payload, key or KEYS.get(alg), alg, {"kid": alg} | (header or {}))
    return {"Authorization": f"Bearer {token}"}
