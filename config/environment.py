"""Reads settings from the environment, and from SECKILL_HOME where the environment is silent.

Each setting has a parser, so a bad value stops the process at its start, with the setting's name.
"""

import ipaddress
import os
import re
from collections.abc import Callable
from datetime import datetime
from email.utils import getaddresses
from typing import Any
from urllib.parse import urlsplit

import environ
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from django.core.exceptions import ImproperlyConfigured

from idgen import Layout
from inventory.common.hosts import is_loopback
from inventory.common.keyring import public_keys, signers_of, signing_secrets
from inventory.common.names import meant
from seckill.management.home import Home

_VALUES = {
    name: value
    for source in (Home.current().read(), Home.current().of_the_running_stack(), os.environ)
    for name, value in source.items()
    if value.strip()
}
_READ = {"SECKILL_HOME", "SECKILL_PORT"}  # These two are for `up` and for Compose.


def setting(name: str, parse: Callable[[str], Any] = str, default: str | None = None) -> Any:
    """Returns the parsed value, or None if there is neither a value nor a default."""
    _READ.add(name)
    text = _VALUES.get(name, default)
    try:
        return None if text is None else parse(text.strip())
    except (ValueError, KeyError) as error:
        raise ImproperlyConfigured(f"{name} is not valid. {error}") from error


def unread_settings() -> dict[str, str | None]:
    """Returns each name that looks like a setting and is none, with the one that it may mean."""
    found = {}
    for name in _VALUES.keys() - _READ:
        right = meant(name, sorted(_READ))
        is_ours = name.upper().startswith("SECKILL_")
        # Kubernetes sets such variables for each service whose name begins with "seckill".
        is_of_a_service = re.search("_SERVICE_(HOST|PORT)|_PORT$|_PORT_[0-9]", name)
        if (is_ours and not is_of_a_service) or (right and right not in _VALUES):
            found[name] = right
    return found


def boolean(text: str) -> bool:
    if text.lower() in ("1", "true", "yes", "on"):
        return True
    if text.lower() in ("0", "false", "no", "off"):
        return False
    raise ValueError("It must be 1, true, yes or on, or else 0, false, no or off.")


def items(text: str) -> list[str]:
    return text.replace(",", " ").split()


def origins(text: str) -> list[str]:
    """Spells each origin as a browser sends it, without a path or the scheme's default port."""
    found = []
    for origin in items(text.lower()):
        parts = urlsplit(origin)
        default_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
        host = parts.netloc.removesuffix(default_port)
        found.append(f"{parts.scheme}://{host}" if host else origin)
    return found


def networks(text: str) -> list[str]:
    return [str(ipaddress.ip_network(network, strict=False)) for network in items(text)]


def between(low: float, high: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        number = type(low)(text)
        if not low <= number <= high:
            raise ValueError(f"It must be from {low} to {high}.")
        return number

    return parse


def buyer_claim(text: str) -> str:
    if text in ("amr", "aud", "exp", "firebase", "is_anonymous", "iss", "jti", "nbf"):
        raise ValueError(f"A token's {text} does not name a person.")
    return text


def web_url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("It must be an http:// or https:// URL.")
    return text


def url_or_path(text: str) -> str:
    """A file may also be on Seckill's own host, where a proxy in front of it serves the path."""
    return text if re.match(r"/[^/\\]", text) else web_url(text)


def base_url(text: str) -> str:
    if set(text) & set("?#"):
        raise ValueError("Seckill adds to this URL, so it must have no ? and no #.")
    return web_url(text).rstrip("/")


def url_with(blank: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if f"{{{blank}}}" not in text:
            raise ValueError(f"Put {{{blank}}} where Seckill is to fill it in.")
        return web_url(text)

    return parse


def smtp_server(text: str) -> dict[str, Any]:
    """Returns the arguments of Django's SMTP backend. No error quotes the URL, or its password."""
    ports = {"smtp": 25, "smtp+tls": 587, "smtps": 587, "smtp+ssl": 465}
    form = ValueError(
        "Write it as smtp+tls://user:password@host:587, or with smtp+ssl:// or smtp://. "
        "Percent-encode any / ? # [ or ] in the user or the password, which must be ASCII."
    )
    try:
        parts, read = urlsplit(text), environ.Env.email_url_config(text)
    except (ValueError, ImproperlyConfigured):
        raise form from None
    host, user, password = (read[f"EMAIL_HOST{each}"] or "" for each in ("", "_USER", "_PASSWORD"))
    has_more = parts.path.strip("/") or parts.query or parts.fragment
    if parts.scheme not in ports or not host or has_more or not (user + password).isascii():
        raise form
    if bool(user) != bool(password):
        raise ValueError("Give both a user and a password, or neither.")
    if password and parts.scheme == "smtp" and not is_loopback(host):
        raise ValueError("smtp:// would send the password unencrypted. Use smtp+tls://.")
    if parts.port == ports["smtp+ssl"] and parts.scheme != "smtp+ssl":
        raise ValueError("Port 465 needs smtp+ssl://.")
    return {
        "host": host,
        "port": read["EMAIL_PORT"] or ports[parts.scheme],
        "username": user,
        "password": password,
        "use_tls": "EMAIL_USE_TLS" in read,
        "use_ssl": "EMAIL_USE_SSL" in read,
    }


def mail_sender(text: str) -> str:
    addresses = " ".join(address for _, address in getaddresses([text]))
    if not (text.isprintable() and re.fullmatch(r"[\w.+'=-]+@[\w.-]+", addresses, re.ASCII)):
        raise ValueError('Write it as sales@shop.example, or as "Shop" <sales@shop.example>.')
    return text


def webhook_secret(text: str) -> str:
    secrets = signing_secrets(text)
    if not (secrets and all(secret.removeprefix("whsec_") for secret in secrets)):
        raise ValueError("Write it as whsec_ followed by base64.")
    signers_of(text)
    return text


def stripe_key(text: str) -> str:
    if text.startswith(("pk_", "whsec_")) or not re.fullmatch("[!-~]+", text):
        raise ValueError("It must be one secret or restricted key, which starts with sk_ or rk_.")
    return text


def serial_number(text: str) -> str:
    """Reads a certificate's serial number, also as openssl prints it."""
    digits = re.sub(r"^SERIAL=|[:\s]", "", text.upper())
    if not re.fullmatch("[0-9A-F]+", digits):
        raise ValueError("It must be the serial number of your API certificate, in hexadecimal.")
    return digits


def public_key_id(text: str) -> str:
    if not re.fullmatch(r"PUB_KEY_ID_\w+", text := text.upper(), re.ASCII):
        raise ValueError("It must be the ID of WeChat Pay's public key, which starts PUB_KEY_ID_.")
    return text


def rsa_keys(text: str) -> list[RSAPublicKey]:
    keys = public_keys(text)
    if not all(isinstance(key, RSAPublicKey) for key in keys):
        raise ValueError("It must be an RSA key.")
    return keys


def aes_keys(text: str) -> list[bytes]:
    keys = [key.encode() for key in items(text)]
    if {len(key) for key in keys} != {32}:
        raise ValueError("An APIv3 key has 32 characters.")
    return keys


def id_layout() -> Layout:
    def epoch_ms(text: str) -> int:
        epoch = datetime.fromisoformat(text)
        if epoch.tzinfo is None:
            raise ValueError("Give its offset, as in 2025-01-01T00:00:00Z.")
        return int(epoch.timestamp() * 1000)

    epoch = setting("SECKILL_ID_EPOCH", epoch_ms) or Layout.epoch_ms

    def layout(text: str) -> Layout:
        names = ("time_bits", "datacenter_bits", "worker_bits", "sequence_bits")
        return Layout(epoch_ms=epoch, **dict(zip(names, map(int, items(text)), strict=True)))

    return setting("SECKILL_ID_BITS", layout) or Layout(epoch_ms=epoch)
