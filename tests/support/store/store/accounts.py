MEMBERS = {"ann@example.com": "Ann"}


def greet(query: dict[str, list[str]]) -> str:
    return "Hello, " + MEMBERS[query["address"][0]]
