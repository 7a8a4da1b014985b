"""Runs commands, and waits for conditions."""

import subprocess
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def run(*command: str, text: str = "", env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, input=text, env=env, capture_output=True, text=True, timeout=240, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)}\n{done.stdout}{done.stderr}")
    return done.stdout


def until(what: str, look: Callable[[], T | None], seconds: int = 120) -> T:
    """A command that fails counts as "not yet", since pods come and go."""
    deadline, trouble = time.monotonic() + seconds, ""
    while time.monotonic() < deadline:
        try:
            if found := look():
                return found
        except (OSError, RuntimeError) as error:
            trouble = str(error)
        time.sleep(1)
    raise TimeoutError(f"waited in vain until {what}\n{trouble}")
