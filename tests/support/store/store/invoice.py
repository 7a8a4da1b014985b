from store import catalog

HANDLING = 100


def amount(query: dict[str, list[str]]) -> int:
    return HANDLING + catalog.price(query["item"][0])
