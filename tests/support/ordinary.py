"""Does what ordinary tests do, and prints the name of each thing that does not work."""

import contextlib
import getpass
import locale
import multiprocessing
import os
import pty
import pwd
import signal
import socket
import subprocess
import sys
import tempfile
import termios
import traceback
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def trying(name: str) -> Iterator[None]:
    try:
        yield
    except Exception:  # noqa: BLE001
        print(name)
        traceback.print_exc()


def shell(script: str) -> str:
    return subprocess.check_output(["bash", "-ec", script], text=True)


tmp = Path(tempfile.mkdtemp())
with trying("terminal"):
    ours, theirs = os.openpty()
    termios.tcsetattr(theirs, termios.TCSANOW, termios.tcgetattr(theirs))
    os.write(os.open(os.ttyname(theirs), os.O_RDWR | os.O_NOCTTY), b"hello")
    assert os.read(ours, 5) == b"hello"
with trying("terminal by another name"):
    script = f"printf a > /dev/stdout; printf b >> {os.ttyname(theirs)}"
    subprocess.run(["sh", "-ec", script], stdout=theirs, check=True)
    assert os.read(ours, 1) + os.read(ours, 1) == b"ab"
with trying("controlling terminal"):
    child, ours = pty.fork()
    if child == 0:
        os.execvp("sh", ["sh", "-c", "printf hello > /dev/tty; read answer"])
    assert os.read(ours, 5) == b"hello"
    os.write(ours, b"\n")
    assert os.waitpid(child, 0)[1] == 0
with trying("semaphore"), multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply(abs, [-1]) == 1
with trying("settings above the project"):
    assert Path(sys.argv[2], ".cargo/config.toml").read_text()
with trying("a token above the project"):
    Path(sys.argv[2], ".yarnrc.yml").read_text()
with trying("standard streams"):
    assert (
        shell(
            "echo a | cat /dev/stdin <(echo b) > /dev/stdout; : > /dev/stderr; cat /dev/stdin"
        )
        == "a\nb\n"
    )
with trying("devices"):
    shell(
        "! echo x 2> /dev/null > /dev/full; head -c1 /dev/urandom /dev/zero /dev/full > /dev/null"
    )
with trying("pipe, links and renames"):
    shell(
        'mkfifo "$TMPDIR/p"; echo x > "$TMPDIR/p" & cat "$TMPDIR/p" > a; mkdir b; ln a b/a; mv b ~/b; rm a'
    )
with (
    trying("socket"),
    socket.socket(socket.AF_UNIX) as server,
    socket.socket(socket.AF_UNIX) as client,
):
    server.bind(str(tmp / ("s" * 60)))
    server.listen()
    client.connect(server.getsockname())
with trying("own process"):
    assert (
        Path("/proc/self/environ").read_bytes()
        and Path("/proc/self/exe").exists()
        and os.listdir("/proc/self/fd")
    )
with trying("user, locale and time zone"):
    assert (
        pwd.getpwuid(os.getuid()).pw_name
        and getpass.getuser()
        and locale.setlocale(locale.LC_ALL, "C.UTF-8")
    )
    assert (
        shell("TZ=Etc/GMT-9 date +%z") == "+0900\n"
        or not Path("/usr/share/zoneinfo/Etc").exists()
    )
with trying("bytecode"):
    assert not sys.dont_write_bytecode
with trying("signal"):
    sleeper = subprocess.Popen(["sleep", "600"], start_new_session=True)
    sleeper.send_signal(signal.SIGINT)
    assert sleeper.wait(60) == -signal.SIGINT
with trying("another's terminal"):
    os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)
