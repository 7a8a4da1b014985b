"""The products, as the buyers' spreadsheet exports them."""

import csv
import io
from typing import Any

EXPORT = "name,price\ntea,300\ncup,1200\n"


def price(name: str) -> int:
    """Returns a product's price in yen."""
    rows: dict[str, Any] = {
        row["name"]: row for row in csv.DictReader(io.StringIO(EXPORT))
    }
    found: int = rows[name]["price"]
    return found
