"""This feature follows a payment after it was made: refunds, disputes and all other news of it.

notices.py stores and applies that news, tally.py adds it up, and refunds.py changes the payment and
its order to match. by_operators.py records money that moved where Seckill cannot see it,
and plans.py works out what an operator's refund will do. books/ lists all this money for finance.

Without this feature, a callback with such news is refused, and is kept for an operator.
"""
