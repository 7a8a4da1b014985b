from store import catalog

FREE_FROM = 1000


def fee(query: dict[str, list[str]]) -> int:
    return 0 if catalog.price(query["item"][0]) >= FREE_FROM else 500
