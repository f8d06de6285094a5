"""Beat tells the shop of each sale that is settled."""

from seckill.features.hand_back.settled import announce_settled_sales

JOBS = [(announce_settled_sales, 1)]
