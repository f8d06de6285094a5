"""This module fetches a round of drand's quicknet from a relay, and verifies its BLS signature.

A round has exactly one signature, so a relay can withhold it but cannot choose it. The public key
is no setting, and is never read from a relay or a draw: whoever chose it could choose the winners.
"""

import asyncio
import hashlib

import msgspec
from py_arkworks_bls12381 import GT, G1Point, G2Point

from inventory.common.client import Client, NoAnswer
from seckill.features.raffles.formula import QUICKNET, randomness_of

PUBLIC_KEY = (
    "83cf0f2896adee7eb8b5f01fcad3912212c437e0073e911fb90022d3e760183c"
    "8c4b450b6a0a6c3ac6a5776a2d1064510d1fec758c921cc22b0e17e63aaf4bcb"
    "5ed66304de9cf809bd274ca73bab4af5a6e9c76a4bc09e76eae8991ef5ece45a"
)
_TAG = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_"


class _Round(msgspec.Struct):
    round: int
    randomness: str
    signature: str


def is_signature_of(beacon_round: int, signature: str) -> bool:
    try:
        point = G1Point.from_compressed_bytes(bytes.fromhex(signature))
    except ValueError:
        return False
    # The randomness is a hash of the bytes, so another spelling of the point would change it.
    if point.to_compressed_bytes().hex() != signature:
        return False
    message = G1Point.hash_to_curve(hashlib.sha256(beacon_round.to_bytes(8)).digest(), _TAG)
    key = G2Point.from_compressed_bytes(bytes.fromhex(PUBLIC_KEY))
    return GT.pairing(point, G2Point()) == GT.pairing(message, key)


def fetch_signature(relay: str, beacon_round: int) -> str:
    """Return the round's verified signature, or raise NoAnswer."""
    url = f"{relay.rstrip('/').removesuffix(f'/{QUICKNET}')}/{QUICKNET}/public/{beacon_round}"

    async def get() -> bytes:
        client = Client(connections=1)
        try:
            response = await client.send("GET", url, {}, b"")
        finally:
            await client.close()
        if response.status != 200:
            raise NoAnswer(f"HTTP {response.status}")
        return response.body

    try:
        found = msgspec.json.decode(asyncio.run(get()), type=_Round)
    except ValueError as error:
        raise NoAnswer("Its answer is not a round of drand") from error
    if not is_signature_of(beacon_round, found.signature):
        raise NoAnswer("Its signature is not quicknet's for that round")
    if (found.round, found.randomness) != (beacon_round, randomness_of(found.signature)):
        raise NoAnswer("Its answer is another round, or its randomness is not its signature's")
    return found.signature
