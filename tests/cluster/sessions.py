"""Receives a report from each session of agent.sh, and holds those that a scenario needs to keep running."""

import socket
import threading
from contextlib import suppress
from dataclasses import dataclass

from shell import until


@dataclass
class Session:
    ticket: str
    role: str
    pod: str
    # These are the credentials that the agent could read.
    visible: str


class Sessions:
    def __init__(self, address: str) -> None:
        self._listener = socket.create_server((address, 0))
        self.command = ["bash", "/opt/agent/agent.sh", address, str(self._listener.getsockname()[1])]
        self._heard: list[Session] = []
        self._held_role = ""
        self._released = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            connection, _ = self._listener.accept()
            threading.Thread(target=self._answer, args=[connection], daemon=True).start()

    def _answer(self, connection: socket.socket) -> None:
        with connection, connection.makefile() as lines, suppress(OSError):
            session = Session(*lines.readline().rstrip("\n").split(" "))
            released = self._released if session.role == self._held_role else None
            self._heard.append(session)
            if released:
                released.wait()
            connection.sendall(b"go\n")

    def hold(self, role: str) -> None:
        self._held_role, self._released = role, threading.Event()

    def release(self) -> None:
        self._held_role = ""
        self._released.set()

    def of(self, *tickets: str) -> list[Session]:
        return [session for session in self._heard if session.ticket in tickets]

    def pods(self, role: str, *tickets: str) -> list[str]:
        return [session.pod for session in self.of(*tickets) if session.role == role]

    def wait(self, count: int, role: str, *tickets: str) -> list[str]:
        until(f"{count} sessions of {role} have begun", lambda: len(self.pods(role, *tickets)) >= count)
        return self.pods(role, *tickets)
