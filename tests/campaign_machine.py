"""The state machine's history in a campaign, where each SKU is a sale and one of them has slots.

No sale has a limit of its own that matters, so the model's limit is the campaign's.
"""

from inventory.live.keys import campaign_key, sale_key
from inventory.models import Sale
from seckill.operating.sales import create_sale
from seckill.operating.validation import settings_of
from tests import support
from tests.state_machine import BEHIND, HOLDING, LIMIT, PRICES, History

HOUR = 3600


class CampaignHistory(History):
    def open_sales(self, **terms):
        shop, self.max_holds = self.gates[0], None
        self.campaign, self.hour = shop.create_campaign(LIMIT), 0  # Even hours are in a slot.
        self.stock = {"A": self.dice.randint(3, 5), "B": self.dice.randint(1, 3)}
        self.units = [self.dice.randint(1, 2), self.dice.randint(0, 1), None]
        slots = [
            support.slot((2 * n - 0.5) * HOUR, (2 * n + 0.5) * HOUR, units)
            for n, units in enumerate(self.units)
        ]
        terms |= {"campaign": self.campaign, "per_buyer_limit": 9}
        self.sales = {
            sku: shop.create_sale(
                {sku: self.stock[sku]}, price=str(PRICES[sku]), slots=its, **terms
            )
            for sku, its in (("A", slots), ("B", []))
        }
        return self.sales["A"]

    def weights(self):
        return super().weights() | {self.pass_an_hour: 2.5 if self.hour < 4 else 0}

    def finish(self):
        while self.hour < 4:
            self.pass_an_hour()
        super().finish()

    def pass_an_hour(self):
        self.lease_runs_out()
        before = support.sale_row(self.sale).starts_at
        self._run(lambda: support.pass_time(self.sale, HOUR))
        self.hour += support.sale_row(self.sale).starts_at != before

    def add_variant(self):
        """A sale joins the campaign while the others are selling."""
        stock, values = self.dice.randint(0, 2), settings_of(support.sale_row(self.sales["B"]))
        values["variants"] = [{"sku": "C", "price": PRICES["C"], "stock": stock}]
        self._run(lambda: create_sale(values=values))
        for sale in Sale.objects.filter(campaign=self.campaign, variants__sku="C"):
            self.sales["C"], self.stock["C"] = sale.pk, stock

    def evict_a_key(self):
        chain, sale = -self.campaign, self.dice.choice(self.all_sales())
        keys = [campaign_key(chain, name) for name in ("chain", "tail", "held")]
        keys += [sale_key(sale, name, chain=chain) for name in ("state:4", "records", "winners")]
        support.sale_client(sale).delete(self.dice.choice(keys))
        self.lease_runs_out()
        self.redis = BEHIND

    def sale_of(self, sku):
        return self.sales[sku]

    def is_closed(self, sku):
        return sku == "A" and self.hour % 2 == 1

    def released(self, sku):
        begun = self.units[: self.hour // 2 + 1]
        if sku != "A" or None in begun:
            return self.left(sku)
        return max(0, self.left(sku) - max(0, self.stock[sku] - sum(begun)))

    def note_leases(self, sku):
        if self.released(sku) <= 0 and not self.is_closed(sku):
            self.leased.add(sku)

    def check(self):
        super().check()
        if None not in (begun := self.units[: self.hour // 2 + 1]):
            holding = [win for win in self.wins if win.sku == "A" and win.status in HOLDING]
            assert sum(win.units for win in holding) <= sum(begun)
