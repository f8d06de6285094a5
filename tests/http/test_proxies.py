"""Behind load balancers, a client's address is read as they really send it."""

import socket

import pytest

from seckill.http import bridge


@pytest.mark.parametrize(
    ("lines", "address"),
    [
        (["203.0.113.7", "10.0.0.5"], "203.0.113.7"),
        (["198.51.100.1", "203.0.113.7, 10.0.0.5"], "203.0.113.7"),
        (["203.0.113.7:4711, 10.0.0.5:80"], "203.0.113.7"),
        (["[2001:db8::1]:443"], "2001:db8::1"),
        (["2001:db8::1"], "2001:db8::1"),
    ],
)
def test_the_address_is_the_last_that_is_no_proxys(
    either_shop, settings, monkeypatch, lines, address
):
    settings.SECKILL_TRUSTED_PROXIES = ["127.0.0.0/8", "10.0.0.0/8"]
    seen, read = [], bridge.address_of
    monkeypatch.setattr(
        bridge, "address_of", lambda request: seen.append(read(request)) or seen[-1]
    )
    head = "".join(f"X-Forwarded-For: {line}\r\n" for line in lines)
    with socket.create_connection(("127.0.0.1", either_shop.base_url.port)) as client:
        client.sendall(f"GET /admin/login/ HTTP/1.1\r\nHost: localhost\r\n{head}\r\n".encode())
        assert b" 200 " in client.recv(100)
    assert set(seen) == {address}
