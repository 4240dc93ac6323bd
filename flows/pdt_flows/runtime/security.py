"""Keep strangers out of the clusters that we start, and secrets off unencrypted networks."""

import datetime
import ipaddress
import socket
from collections.abc import Iterable
from functools import cache
from typing import Any

import dask
import distributed
import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed.comm.addressing import get_address_host, parse_address
from prefect.settings import get_current_settings

from pdt.errors import PdtError
from pdt.storage.access_keys import holds_keys, without_keys

PRIVATE_SCHEMES = ("tls", "wss", "gateway", "inproc")
SECRET_SETTINGS = ("_KEY", "_AUTH_STRING", "_PASSWORD", "_CUSTOM_HEADERS")


def new_credentials() -> distributed.Security:
    """Return a fresh key for mutual TLS. Dask's own ``temporary`` makes a slow one, with RSA."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=pdt")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + 365 * day)
    pem = serialization.Encoding.PEM
    public = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    files = {
        f"tls_{role}_{part}": content.decode()
        for role in ("client", "scheduler", "worker")
        for part, content in (("cert", public), ("key", secret))
    }
    return distributed.Security(require_encryption=True, tls_ca_file=public.decode(), **files)


def without_http() -> dict[str, Any]:
    """Return Dask's settings for closing its HTTP ports, which cannot ask for credentials."""
    settings: dict[str, Any] = {}
    for node in ("distributed.scheduler", "distributed.worker"):
        settings[f"{node}.http.routes"] = []
        settings[f"{node}.preload"] = [*dask.config.get(f"{node}.preload"), __name__]
    return settings


def dask_setup(node: Any) -> None:
    """Dask calls this in each scheduler and worker that preloads this module."""
    node.http_server.stop()


def would_expose_secrets(address: str) -> bool:
    """Each task carries Prefect's settings, and the keys of its locations."""
    if parse_address(address)[0] in PRIVATE_SCHEMES:
        return False
    settings = get_current_settings().to_environment_variables(exclude_unset=True)
    return holds_keys() or any(
        value not in ("", "{}") and (name.endswith(SECRET_SETTINGS) or without_keys(value) != value)
        for name, value in settings.items()
    )


def check_secrets_stay_here(addresses: Iterable[str]) -> None:
    for address in addresses:
        if would_expose_secrets(address) and not _is_here(address):
            raise PdtError(
                f"{address} is on another machine and not encrypted, so each task would carry "
                "Prefect's password or key, or the keys of a storage URI, there in clear. Use a "
                "tls:// cluster with cluster.tls. Or else set PREFECT_API_URL to a server that "
                "needs no login, and give storage keys through each machine's environment"
            )


def own_hosts() -> set[str]:
    """Return the addresses of this machine's network interfaces."""
    found = (each for interface in psutil.net_if_addrs().values() for each in interface)
    return {x.address for x in found if x.family in (socket.AF_INET, socket.AF_INET6)}


@cache
def _is_here(address: str) -> bool:
    try:
        hosts = {str(found[4][0]) for found in socket.getaddrinfo(get_address_host(address), None)}
    except (OSError, ValueError):
        return False
    return all(ipaddress.ip_address(host).is_loopback for host in hosts - own_hosts())
