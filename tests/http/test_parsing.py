"""Seckill's connections against h11, on seeded streams of requests that are cut anywhere."""

import asyncio
import random

import h11

from seckill.http.connection import Connection, Connections
from seckill.http.messages import Answer

DAMAGE = [b"\r\n", b"\n", b"\r", b" ", b"\t", b":", b"\0", b"0", b"-", b",", b"\x7f", b""]
FRAMINGS = [b"Content-Length: 3", b"Transfer-Encoding: chunked", b"Transfer-Encoding: gzip"]


def a_request(dice):
    def word(letters, longest=8):
        return bytes(dice.choices(letters, k=dice.randint(1, longest)))

    def cased(name):
        return dice.choice([name, name.lower(), name.upper()])

    method = dice.choice([b"GET", b"POST", b"PUT", b"DELETE", b"OPTIONS"])
    headers = [(cased(b"Host"), b"localhost")]
    headers += [(b"X-%d" % n + word(b"aB-_!"), word(b'a b\t,;="\xe5')) for n in range(3)]
    body, framing = word(b"ab\r\n\0GET /", 40), dice.randrange(3)
    if framing == 1:
        headers.append((cased(b"Content-Length"), b"0" * dice.randrange(3) + b"%d" % len(body)))
    elif framing == 2:
        headers.append((cased(b"Transfer-Encoding"), cased(b"Chunked")))
        pieces = [body[start : start + 17] for start in range(0, len(body), 17)]
        body = b"".join(
            b"%x%b\r\n%b\r\n" % (len(p), dice.choice([b"", b";a=1"]), p) for p in pieces
        )
        body += b"0\r\n" + dice.choice([b"", b"X-Trailer: 1\r\n"]) + b"\r\n"
    dice.shuffle(headers)
    lines = b"".join(b"%b:%b%b\r\n" % (name, b" " * dice.randrange(3), v) for name, v in headers)
    target = b"/" + word(b"az/%20.~") + dice.choice([b"", b"?" + word(b"a=&+%")])
    return b"%b %b HTTP/1.1\r\n%b\r\n%b" % (method, target, lines, body if framing else b"")


def damaged(dice, stream):
    if dice.random() < 0.3:
        return stream.replace(b"1.1\r\n", b"1.1\r\n%b\r\n" % dice.choice(FRAMINGS), 1)
    at = dice.randrange(len(stream))
    return stream[:at] + dice.choice(DAMAGE) + stream[at + dice.randrange(2) :]


def read_by_h11(stream):
    server, requests = h11.Connection(h11.SERVER), []
    server.receive_data(stream)
    try:
        while (event := server.next_event()) is not h11.NEED_DATA:
            if isinstance(event, h11.Request):
                head, body = event, b""
            elif isinstance(event, h11.Data):
                body += event.data
            else:
                requests.append(tidy(head.method, head.target, dict(head.headers), body))
                server.send(h11.Response(status_code=204, headers=[]))
                server.send(h11.EndOfMessage())
                server.start_next_cycle()
    except h11.ProtocolError:
        pass
    return requests


def tidy(method, target, headers, body):
    """h11 trims the values of headers, and writes one of them in lower case."""
    headers = {name: value.strip(b" \t").lower() for name, value in headers.items()}
    return method, target, headers, bytes(body)


class Recorder:
    """Stands in for both the application and the socket."""

    def __init__(self):
        self.requests = []

    def answer(self, request, reply):
        self.requests.append(request)
        return Answer(204, b"", b"")

    def common_headers(self, request):
        return b""

    def __getattr__(self, name):
        return lambda *_: None


def read_by_seckill(dice, stream):
    """The application gets each request once its whole body is there."""
    recorder = Recorder()
    connection = Connection(Connections(recorder), "127.0.0.1")
    connection.connection_made(recorder)
    connection.pause_writing()
    while stream:
        size = dice.choice([1, 2, 7, 50, 1000])
        connection.data_received(stream[:size])
        stream = stream[size:]
    connection.resume_writing()
    whole = [each for each in recorder.requests if not each.has_more]
    return [tidy(each.method, each.target, each.headers, each.received) for each in whole]


def on_streams(check):
    async def run():
        for seed in range(3000):
            dice = random.Random(seed)
            check(seed, dice, b"".join(a_request(dice) for _ in range(3)))

    asyncio.run(run())


def test_both_read_the_same_requests_from_a_valid_stream():
    def check(seed, dice, stream):
        theirs = read_by_h11(stream)
        assert (seed, len(theirs), read_by_seckill(dice, stream)) == (seed, 3, theirs)

    on_streams(check)


def test_on_a_damaged_stream_one_may_stop_sooner_but_they_never_disagree():
    stopped = []

    def check(seed, dice, stream):
        stream = damaged(dice, stream)
        ours, theirs = read_by_seckill(dice, stream), read_by_h11(stream)
        shared = min(len(ours), len(theirs))
        assert (seed, ours[:shared]) == (seed, theirs[:shared]), stream
        stopped.append(len(ours) < 3)

    on_streams(check)
    assert 0.2 < sum(stopped) / len(stopped) < 0.9  # Or the damage would prove too little.
