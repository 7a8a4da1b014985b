"""Asks a broker what a user may do, in NATS's own protocol."""

import json
import socket


def allows(address: str, user: str, password: str, verb: str, subject: str) -> bool:
    login = json.dumps({"user": user, "pass": password, "verbose": False})
    request = {"publish": f"PUB {subject} 0\r\n", "subscribe": f"SUB {subject} 1"}[verb]
    with socket.create_connection((address, 4222), timeout=30) as connection:
        connection.sendall(f"CONNECT {login}\r\n{request}\r\nPING\r\n".encode())
        answer = next(line for line in connection.makefile() if line.startswith(("PONG", "-ERR")))
    # A wrong password must not pass for a refusal.
    assert answer.startswith(("PONG", "-ERR 'Permissions Violation")), answer
    return answer.startswith("PONG")
