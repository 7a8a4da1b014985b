"""Uses memory, processes or disk in the way that its first argument names. Each way is bounded.

The limits in the test are 120 MB of memory, 30 processes and 20 MB of disk. A hog then waits until it is killed, or
ends at once if its second argument is `leave`.
"""

import ctypes
import mmap
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

MB = 1_000_000
HERE = Path(__file__).parent
TMP = Path(os.environ["TMPDIR"])
kept: list[object] = []


def wait() -> None:
    if sys.argv[2:] != ["leave"]:
        time.sleep(40)


def hold(mb: int) -> None:
    kept.append(b"x" * (mb * MB))


def fill(file: int, mb: int) -> None:
    for _ in range(mb):
        os.write(file, b"x" * MB)


def create(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT)


def in_child(work: Callable[[], object]) -> int:
    child = os.fork()
    if child == 0:
        work()
        os._exit(0)
    return child


def in_daemon(work: Callable[[], object]) -> None:
    def daemon() -> None:
        os.setsid()
        work()
        wait()

    os.waitpid(in_child(lambda: in_child(daemon)), 0)


def daemons() -> None:
    for _ in range(3):
        in_daemon(lambda: hold(50))


def segment() -> None:
    libc = ctypes.CDLL(None)
    libc.shmat.restype = ctypes.c_void_p
    for _ in range(5):
        address = libc.shmat(libc.shmget(0, 30 * MB, 0o600), None, 0)
        ctypes.memset(address, 1, 30 * MB)
        libc.shmdt(ctypes.c_void_p(address))


def fork_loop() -> None:
    """Doubles the processes eight times. Each has its own session, and none has a living parent for long."""
    for _ in range(8):
        if os.fork() == 0:
            os.setsid()


def threads() -> None:
    for _ in range(300):
        threading.Thread(target=wait, daemon=True).start()


def small_files() -> None:
    for number in range(6000):
        Path.home().joinpath(str(number)).touch()


def deleted() -> None:
    file = create(TMP / "deleted")
    (TMP / "deleted").unlink()
    fill(file, 60)


def moved_cache() -> None:
    (HERE / "new").mkdir()
    file = create(HERE / "new/file")
    fill(file, 15)
    os.close(file)
    (HERE / "new").rename(HERE / "cache")
    fill(create(TMP / "file"), 15)


def wait_for_test(name: str) -> None:
    (HERE / f"{name}.pid").write_text(str(os.getpid()))
    while not (HERE / f"{name}.go").exists():
        time.sleep(0.05)


def modest() -> None:
    """Looks large in each way that a simple count would get wrong, and stays within the limits."""
    kept.append(mmap.mmap(-1, 4000 * MB, flags=mmap.MAP_PRIVATE))
    hold(30)
    file = os.memfd_create("shared")
    fill(file, 50)
    shared = mmap.mmap(file, 50 * MB)
    reading, writing = os.pipe()

    def serve() -> None:
        os.close(writing)
        shared.find(b"y")
        os.read(reading, 1)

    servers = [in_child(serve) for _ in range(8)]
    for _ in range(50):
        threading.Thread(target=time.sleep, args=[40], daemon=True).start()
    for _ in range(40):
        subprocess.run(["true"], check=True)
    for _ in range(6):
        (TMP / "again").write_bytes(b"x" * (8 * MB))
        (TMP / "again").unlink()
    os.ftruncate(create(TMP / "sparse"), 4000 * MB)
    with (HERE / "old").open("ab") as old:
        old.write(b"x")
    (HERE / "older").rename(HERE / "renamed")
    wait_for_test("modest")
    os.close(writing)
    for server in servers:
        os.waitpid(server, 0)
    assert Path("/proc/self/oom_score_adj").read_text() == "1000\n"


HOGS: dict[str, Callable[[], object]] = {
    "half": lambda: hold(70),
    "neighbour": lambda: (hold(100), wait_for_test("neighbour")),
    "large": lambda: hold(270),
    "daemons": daemons,
    "memfd": lambda: fill(os.memfd_create("hog"), 150),
    "shm": lambda: [fill(create(Path(f"/dev/shm/hog-{os.getpid()}")), 30), hold(100)],
    "segment": segment,
    "fork_loop": fork_loop,
    "threads": threads,
    "checkout": lambda: fill(create(Path("large")), 60),
    "small_files": small_files,
    "fallocate": lambda: os.posix_fallocate(create(TMP / "reserved"), 0, 200 * MB),
    "deleted": deleted,
    "moved_cache": moved_cache,
    "modest": modest,
}
HOGS[sys.argv[1]]()
wait()
