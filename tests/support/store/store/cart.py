from store import catalog


def total(query: dict[str, list[str]]) -> int:
    return sum(catalog.price(name) for name in query["item"])
