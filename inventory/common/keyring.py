"""Settings that may hold several secrets or keys, so that each can be changed with an overlap."""

import base64
import functools
import json
import re
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_der_public_key, load_pem_public_key
from standardwebhooks import Webhook

MIN_LISTED_LENGTH = 16


def signing_secrets(text: str) -> list[str]:
    """A line break inside one secret's base64 separates nothing."""
    return [part.strip() for part in re.split(r",|\s(?=whsec_)|(?<==)\s", text) if part.strip()]


@functools.lru_cache(8)
def signers_of(text: str) -> list[Webhook]:
    return [Webhook(secret) for secret in signing_secrets(text)]


def plain_secrets(text: str) -> list[str]:
    """Raises ValueError for what may be one phrase: each of its words would be a key."""
    if text.startswith('["'):
        return [str(secret) for secret in json.loads(text)]
    secrets = text.replace(",", " ").split()
    if len(secrets) > 1 and min(map(len, secrets)) < MIN_LISTED_LENGTH:
        raise ValueError('Write short secrets, or ones with spaces or commas, as ["one", "two"].')
    return secrets


def public_keys(text: str) -> list[Any]:
    """From PEM keys or certificates, or from keys in bare base64. Raises ValueError."""
    from cryptography import x509  # Slow to import, and most processes have no key to read.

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
