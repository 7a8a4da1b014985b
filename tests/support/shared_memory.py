"""Uses each kind of shared memory, as its first argument says. The second starts the name of each object.

`leave` creates one object of each kind, `find` prints those that it can reach, and `spoil` tries to change them.
`use` does what tests and their tools do.
"""

import contextlib
import ctypes
import mmap
import multiprocessing
import os
import subprocess
import sys
import tempfile
import zlib
from multiprocessing import shared_memory
from pathlib import Path

libc = ctypes.CDLL(None, use_errno=True)
libc.shmat.restype = libc.sem_open.restype = ctypes.c_void_p
NAME = sys.argv[2]
KEY = zlib.crc32(NAME.encode()) >> 1
FILE, FOLDER = Path(f"/dev/shm/{NAME}-file"), Path(f"/dev/shm/{NAME}-folder")
POSIX = f"/{NAME}-posix".encode()
IPC_NEW, NEW = 0o3600, os.O_RDWR | os.O_CREAT | os.O_EXCL
SYSTEM_V = {"shm": [KEY, 4096], "sem": [KEY, 1], "msg": [KEY]}
ADD_KEY = {"x86_64": 248, "aarch64": 217}[os.uname().machine]


def system_v(flags):
    return {
        kind: getattr(libc, f"{kind}get")(*start, flags)
        for kind, start in SYSTEM_V.items()
    }


def ids():
    """Returns the id of every System V object on the machine that has this script's key."""
    for kind in SYSTEM_V:
        for row in Path("/proc/sysvipc", kind).read_text().splitlines()[1:]:
            if int(row.split()[0]) == KEY:
                yield kind, int(row.split()[1])


def leave():
    with FILE.open("x") as file:
        file.write("left")
    FOLDER.mkdir()
    (FOLDER / "file").write_text("left")
    os.write(libc.shm_open(POSIX, NEW, 0o600), b"left")
    assert libc.sem_open(POSIX, NEW, 0o600, 1)
    assert libc.mq_open(POSIX, NEW, 0o600, None) >= 0
    made = system_v(IPC_NEW)
    assert min(made.values()) >= 0
    print(*(f"{kind}:{number}" for kind, number in made.items()), flush=True)


def has_text(path):
    with contextlib.suppress(OSError):
        return path.read_text() == "left"


def find():
    found = {
        "file": has_text(FILE),
        "folder": has_text(FOLDER / "file"),
        "shm_open": libc.shm_open(POSIX, os.O_RDONLY, 0) >= 0,
        "sem_open": libc.sem_open(POSIX, 0),
        "mq_open": libc.mq_open(POSIX, os.O_RDWR) >= 0,
        **{kind: number >= 0 for kind, number in system_v(0).items()},
    }
    print("found:", *(kind for kind, is_found in found.items() if is_found))


def spoil():
    for script in [
        f"echo x >> {FILE}; rm {FILE}; mv {FILE} {FILE}2; ln {FILE} {FILE}3; echo x > {FILE}3; rm {FILE}3",
        f"echo x > {FOLDER}/file; rm -r {FOLDER}",
    ]:
        subprocess.run(["sh", "-c", script], check=False, capture_output=True)
    for remove in [libc.shm_unlink, libc.sem_unlink, libc.mq_unlink]:
        remove(POSIX)
    for kind, number in ids():
        getattr(libc, f"{kind}ctl")(number, 0, 0)


def use():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(abs, [-1]) == 1
    assert multiprocessing.Value("i", 3).value == 3
    block = shared_memory.SharedMemory(create=True, size=10)
    same = shared_memory.SharedMemory(block.name)
    same.buf[0] = 7
    assert block.buf[0] == 7 and Path("/dev/shm", block.name).stat().st_size == 10
    block.unlink()
    assert not Path("/dev/shm", block.name).exists()
    for _ in range(40):
        # Chromium opens each file again for reading, and then removes it.
        with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
            os.posix_fallocate(file.fileno(), 0, 4096)
            mmap.mmap(file.fileno(), 0)[0] = 7
            assert Path(file.name).read_bytes()[0] == 7
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            Path(folder, "a/b").mkdir(parents=True)
    with tempfile.TemporaryFile(dir="/dev/shm") as file:
        file.write(b"x")
    script = 'cd /dev/shm; echo x > "$0"; mv "$0" "$0"2; cat "$0"2; mv "$0"2 "$TMPDIR"; cat "$TMPDIR/$0"2'
    assert subprocess.check_output(["sh", "-ec", script, NAME]) == b"x\nx\n"
    # Postgres holds a small segment in this way.
    segment = libc.shmget(KEY + 1, 56, IPC_NEW)
    ctypes.memset(libc.shmat(segment, None, 0), 1, 56)
    assert libc.shmget(KEY + 1, 56, IPC_NEW) < 0 and libc.shmctl(segment, 0, 0) == 0
    semaphores, raise_first = libc.semget(0, 1, 0o600), (ctypes.c_short * 3)(0, 1, 0)
    assert libc.semop(semaphores, raise_first, 1) == 0
    # The thread's own keyring would end with it.
    assert libc.syscall(ADD_KEY, b"user", b"name", b"x", ctypes.c_long(1), -1) < 0


if __name__ == "__main__":
    {"leave": leave, "find": find, "spoil": spoil, "use": use}[sys.argv[1]]()
