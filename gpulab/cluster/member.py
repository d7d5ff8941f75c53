"""A member's own credential: a certificate in their name, which gets only what their team grants that name."""

import asyncio
import base64
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gpulab.cluster import kubeconfig
from gpulab.cluster.api import Api
from gpulab.errors import GpulabError

_REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
_SIGNING_SECONDS = 30


@dataclass(frozen=True)
class Credential:
    kubeconfig: dict[str, Any]
    expires: datetime


async def issue(admin_kubeconfig: str, email: str, team: str, days: int) -> Credential:
    if len(email) > 64:
        raise GpulabError("A certificate's name holds 64 characters at most. Give the member a shorter address.")
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, email)])
    request = x509.CertificateSigningRequestBuilder().subject_name(subject).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    certificate = await _sign(await Api.connect(admin_kubeconfig), request.public_bytes(pem), days)

    key_data = _base64(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    user = {"client-certificate-data": certificate, "client-key-data": key_data}
    expires = x509.load_pem_x509_certificate(base64.b64decode(certificate)).not_valid_after_utc
    return Credential(kubeconfig.of_member(admin_kubeconfig, email, team, user), expires)


async def _sign(api: Api, request: bytes, days: int) -> str:
    spec = {
        "request": _base64(request),
        "signerName": "kubernetes.io/kube-apiserver-client",
        "usages": ["client auth"],
        "expirationSeconds": days * 86400,
    }
    made = await api.request("POST", _REQUESTS, {"metadata": {"generateName": "gpulab-member-"}, "spec": spec})
    path = f"{_REQUESTS}/{made['metadata']['name']}"
    try:
        approval = {"type": "Approved", "status": "True", "reason": "GpulabKubeconfig"}
        await api.request("PATCH", f"{path}/approval", {"status": {"conditions": [approval]}})
        async with asyncio.timeout(_SIGNING_SECONDS):
            while not (certificate := (await api.request("GET", path))["status"].get("certificate")):
                await asyncio.sleep(0.1)
    except TimeoutError:
        raise GpulabError("The cluster did not sign the certificate. Run `gpulab doctor`, then try again.") from None
    finally:
        await api.request("DELETE", path)
    return str(certificate)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
