"""Whether Seckill's own HTTP server is still worth keeping."""

from contextlib import ExitStack

from loadtests.benchmark import contestants, requests
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.head_to_head import PLENTY, sell_out
from loadtests.benchmark.wrk import Wrk, require

VISITS = "Requests a second, in the mix of a whole visit"


def servers(wrk: Wrk, figures: Figures, rounds: int) -> None:
    """Seckill's own HTTP server beside the ASGI servers, on the requests of a whole visit."""
    with contestants.seckill(wrk.secret) as ours, ExitStack() as running:
        urls = {
            name: running.enter_context(contestants.on_asgi_server(ours, name))
            for name in contestants.ASGI_SERVERS
        }
        gone = sell_out(wrk, ours)

        def visit(url: str) -> float:
            """A tenth of the visitors win, and the others find a sale that is sold out."""
            open_sale, page = ours.open_sale(PLENTY), f"/sales/{gone}/"
            paths = [page, *requests.files_of(ours.shop.get(page).text), f"/api/v1/sales/{gone}"]
            opening = [requests.request("GET", path, requests.BROWSER) for path in paths]
            tokens = wrk.tokens(20_000)
            purchases = requests.purchases(tokens, open_sale, *[gone] * 9)
            prepared = (
                each
                for token, purchase in zip(tokens, purchases, strict=True)
                for each in (
                    *opening,
                    requests.as_buyer(token, f"/api/v1/orders?sale={gone}"),
                    purchase,
                )
            )
            sent = wrk.send(url, prepared)
            require(sent.statuses.keys() == {200, 202, 409} and not sent.dropped, str(sent))
            ours.discard(open_sale)
            return sent.answers / sent.seconds

        for url in (ours.url, *urls.values()):
            visit(url)  # This is the warm-up.
        for _ in range(rounds):
            before = visit(ours.url)
            rates = {name: visit(url) for name, url in urls.items()}
            for name, rate in rates.items():
                figures.add(VISITS, name, rate)
            own = (before + visit(ours.url)) / 2
            figures.add(VISITS, "Seckill's own", own, beside=max(rates.values()))
