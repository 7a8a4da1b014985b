from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

from store import accounts, cart, invoice, sales, shipping

ROUTES = {
    "/cart": cart.total,
    "/invoice": invoice.amount,
    "/shipping": shipping.fee,
    "/session": accounts.greet,
    "/reports/monthly": sales.monthly_report,
}


def application(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    answer = ROUTES[environ["PATH_INFO"]](parse_qs(environ["QUERY_STRING"]))
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [str(answer).encode()]
