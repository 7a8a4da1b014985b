"""The price of a cart, in cents."""

COUPONS = {"TEN": 10}


def total(prices: list[int], coupon: str | None = None) -> int:
    subtotal = sum(prices)
    if coupon in COUPONS:
        return subtotal - subtotal * percent // 100
    return subtotal
