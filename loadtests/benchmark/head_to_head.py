"""Purchases, with no worker running. Seckill and nginx with Lua take turns at the same load."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from loadtests.benchmark import contestants, requests
from loadtests.benchmark.contestants import Peer, Seckill
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.wrk import Load, Wrk, require
from loadtests.nginx import shipped_nginx

Run = Callable[[], float]  # It sends one load, and returns the answers a second.

PLENTY = 1_000_000
MANY = 1024  # Connections.
PEER = "nginx with Lua"
ACCEPTED = "Purchases accepted a second"
AS_DEPLOYED = "Seckill as deployed"
IN_SIZES = "As deployed, 12 variants"
SOLD_OUT = "Sold-out answers a second"
P99 = "p99 of an accepted purchase, ms"
SIZES = [f"EU-{size}" for size in range(36, 48)]
TOKENS_PER_RUN = 6000  # Signing with RSA takes far longer than the run does.
# One address sends the whole load, which the shipped limits are there to stop.
NO_FLOOD_LIMITS = [("rate=1000r/s", "rate=1000000r/s"), ("rate=30000r/s", "rate=1000000r/s")]
NGINX_ADDRESS = "127.0.0.2"  # As in production, Seckill trusts nginx and not the crowd.
ONE_WORKER = ("worker_processes auto", "worker_processes 1")  # It has one core, as the peer has.


def accept(
    wrk: Wrk,
    contestant: Seckill | Peer,
    sale_ids: Sequence[int] = (),
    *,
    url: str = "",
    tokens: Sequence[str] = (),
    skus: Sequence[str] = ("",),
    **load: Any,
) -> Load:
    """A run in which every answer is a 202, and has its claim."""
    sale_ids = sale_ids or [contestant.open_sale(PLENTY)]
    prepared = requests.purchases(tokens or wrk.tokens(), *sale_ids, skus=skus)
    sent = wrk.send(url or contestant.url, prepared, **load)
    sent.rate(202)
    require(sum(map(contestant.claims, sale_ids)) == sent.answers, "The 202s and claims differ.")
    for sale_id in sale_ids:
        contestant.discard(sale_id)
    return sent


def _in_turns(figures: Figures, run_rival: Run, runs: Iterable[tuple[str, str, Run]]) -> None:
    """The machine's speed drifts, so each run is compared with the rival's before and after it."""
    before = run_rival()
    for measure, of, run in runs:
        rate, after = run(), run_rival()
        figures.add(measure, of, rate, beside=(before + after) / 2)
        before = after


def beside_the_peer(
    wrk: Wrk, figures: Figures, peer: Peer, runs: Iterable[tuple[str, str, Run]]
) -> None:
    _in_turns(figures, lambda: accept(wrk, peer, seconds=1.5).rate(202), runs)


def compare(
    figures: Figures, measure: str, rival: str, run_rival: Run, runs: Mapping[str, Run]
) -> None:
    """Here the rival's own rates are reported too."""

    def reported() -> float:
        figures.add(measure, rival, rate := run_rival())
        return rate

    _in_turns(figures, reported, [(measure, name, run) for name, run in runs.items()])


def head_to_head(wrk: Wrk, figures: Figures, rounds: int) -> None:
    with (
        contestants.seckill(wrk.secret, SECKILL_TRUSTED_PROXIES=NGINX_ADDRESS) as ours,
        contestants.peer(wrk) as peer,
        contestants.peer(wrk, pool=MANY) as larger_peer,
        behind_nginx(wrk, ours, "edge") as edge,
        behind_nginx(wrk, ours, "plain") as plain,
    ):
        peers_gone, gone, tokens = sell_out(wrk, peer), sell_out(wrk, ours), wrk.tokens(50_000)
        partly_gone = ours.open_sale({"gone": 1000, "left": 1000})
        sent = wrk.send(edge, requests.purchases(tokens[:2000], partly_gone, skus=["gone"]))
        require(sent.statuses == {202: 1000, 409: 1000}, str(sent))

        def accepting(name: str, *whom: Any, **how: Any) -> float:
            sent = accept(wrk, *whom, **how)
            figures.add(f"{P99}, {how.get('connections', 128):,} connections", name, sent.p99_ms)
            return sent.rate(202)

        urls = {AS_DEPLOYED: edge, "Seckill without nginx": ours.url, "Behind plain nginx": plain}
        for _ in range(rounds):
            runs = {name: partial(accepting, name, ours, url=url) for name, url in urls.items()}
            runs[IN_SIZES] = partial(
                accepting, IN_SIZES, ours, [_in_sizes(ours)], skus=SIZES, url=edge
            )
            compare(figures, ACCEPTED, PEER, partial(accepting, PEER, peer), runs)
            run = partial(accepting, AS_DEPLOYED, ours, url=edge, connections=MANY)
            run_rival = partial(accepting, PEER, larger_peer, connections=MANY)
            compare(figures, f"{ACCEPTED}, 1,024 connections", PEER, run_rival, {AS_DEPLOYED: run})
            refuse = partial(_refuse, wrk, tokens)
            runs = {name: partial(refuse, url, gone) for name, url in urls.items()}
            runs["As deployed, only one size gone"] = partial(refuse, edge, partly_gone, "gone")
            compare(figures, SOLD_OUT, PEER, partial(refuse, peer.url, peers_gone), runs)


def behind_nginx(wrk: Wrk, ours: Seckill, kind: str) -> AbstractContextManager[str]:
    (folder := wrk.folder / kind).mkdir(exist_ok=True)
    secret = ours.stack.settings["SECKILL_EDGE_SECRET"] if kind == "edge" else ""
    own_address = ("proxy_http_version", f"proxy_bind {NGINX_ADDRESS}; proxy_http_version")
    changes = [*NO_FLOOD_LIMITS, ONE_WORKER, own_address]
    return shipped_nginx(folder, ours.url, changes=changes, edge_secret=secret)


def signed_tokens(wrk: Wrk, figures: Figures, rounds: int) -> None:
    keys: dict[str, Any] = {
        "RS256": rsa.generate_private_key(65537, 2048),
        "ES256": ec.generate_private_key(ec.SECP256R1()),
    }
    tokens = {name: _signed_by(key, name, rounds) for name, key in keys.items()}
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    settings: dict[str, Any] = {
        "SECKILL_JWT_PUBLIC_KEY": "".join(
            key.public_key().public_bytes(*form).decode() for key in keys.values()
        ),
        "SECKILL_TRUSTED_PROXIES": NGINX_ADDRESS,
    }
    with (
        contestants.seckill(wrk.secret, **settings) as ours,
        contestants.peer(wrk) as peer,
        behind_nginx(wrk, ours, "edge") as edge,
    ):

        def accepting(signed: list[str]) -> float:
            return accept(wrk, ours, tokens=signed, url=edge).rate(202)

        for number in range(rounds):
            runs = [
                (ACCEPTED, f"{name}, {kind} tokens", partial(accepting, signed[number::rounds]))
                for name, signed in tokens.items()
                for kind in ("new", "known")
            ]
            beside_the_peer(wrk, figures, peer, runs)


def _signed_by(key: Any, algorithm: str, rounds: int) -> list[str]:
    """They have the header and the usual fields of an OIDC provider's access tokens."""
    now, header = int(time.time()), {"kid": algorithm}
    names = {"iss": "https://id.example/", "aud": "account", "azp": "seckill", "scope": "openid"}
    claims = {**names, "iat": now, "exp": now + 86400}
    return [
        jwt.encode(claims | {"sub": f"{algorithm}-{n}"}, key, algorithm, header)
        for n in range(rounds * TOKENS_PER_RUN)
    ]


def _in_sizes(ours: Seckill) -> int:
    return ours.open_sale(dict.fromkeys(SIZES, PLENTY // len(SIZES)))


def sell_out(wrk: Wrk, contestant: Seckill | Peer) -> int:
    """Also the warm-up."""
    sale_id = contestant.open_sale(1000)
    sent = wrk.buy(contestant.url, sale_id, buyers=2000, seconds=60)
    require(sent.statuses == {202: 1000, 409: 1000}, str(sent))
    return sale_id


def _refuse(wrk: Wrk, tokens: list[str], url: str, sale_id: int, sku: str = "") -> float:
    return wrk.send(url, requests.purchases(tokens, sale_id, skus=[sku]), again=True).rate(409)
