import json
import time

import jwt
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


def public_pem(key):
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def claims(**changes):
    merged = {"sub": "ann", "aud": "seckill", "exp": int(time.time()) + 60} | changes
    return {name: value for name, value in merged.items() if value is not None}


def bearer(key, algorithm="HS256", headers=None, **changes):
    payload = json.dumps(claims(**changes)).encode()
    return b"Bearer " + jwt.PyJWS().encode(payload, key, algorithm, headers).encode()
