import time

DAYS = 30


def fetch_day(day: int) -> int:
    time.sleep(0.04)  # This stands for one round trip to the database.
    return day * 100


def monthly_report(query: dict[str, list[str]]) -> int:
    return sum(fetch_day(day) for day in range(DAYS))
