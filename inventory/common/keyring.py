"""A setting may list several secrets or keys, so that an old and a new one can overlap."""

import base64
import functools
import json
import re
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import (
    load_der_private_key,
    load_der_public_key,
    load_pem_public_key,
)
from standardwebhooks import Webhook

MIN_LISTED_LENGTH = 16


def signing_secrets(text: str) -> list[str]:
    """Split a list of signing secrets, but not at a line break inside one secret's base64."""
    return [part.strip() for part in re.split(r",|\s(?=whsec_)|(?<==)\s", text) if part.strip()]


@functools.lru_cache(8)
def signers_of(text: str) -> list[Webhook]:
    return [Webhook(secret) for secret in signing_secrets(text)]


def plain_secrets(text: str) -> list[str]:
    """Split a list of secrets. Refuse what may be one phrase, or each word would be a key."""
    if text.startswith('["'):
        return [str(secret) for secret in json.loads(text)]
    secrets = text.replace(",", " ").split()
    if len(secrets) > 1 and min(map(len, secrets)) < MIN_LISTED_LENGTH:
        raise ValueError('Write short secrets, or ones with spaces or commas, as ["one", "two"].')
    return secrets


def public_keys(text: str) -> list[Any]:
    """Read PEM keys, PEM certificates or keys in bare base64, or raise ValueError."""
    from cryptography import x509  # x509 is slow to import, and most processes read no key.

    text = text.replace("\\n", "\n")
    blocks = re.findall(r"-----BEGIN [A-Z ]+-----.*?-----END [A-Z ]+-----", text, re.DOTALL)
    try:
        if not blocks:
            return [load_der_public_key(base64.b64decode(each)) for each in text.split(",")]
        return [
            x509.load_pem_x509_certificate(block.encode()).public_key()
            if "CERTIFICATE" in block
            else load_pem_public_key(block.encode())
            for block in blocks
        ]
    except (ValueError, UnsupportedAlgorithm) as error:
        raise ValueError("It must be one or more public keys in PEM form.") from error


def private_rsa_key(text: str) -> RSAPrivateKey:
    """Read a key in PEM form or in bare base64, as Alipay's tool writes it, or raise ValueError."""
    content = re.sub(r"-----[A-Z ]+-----|\\n", "", text)
    try:
        key = load_der_private_key(base64.b64decode(content), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise ValueError("It must be your own private RSA key, in PEM form and without a password.")
    return key
