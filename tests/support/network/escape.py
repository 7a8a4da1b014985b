"""Tries each way out of a closed network. It aims only at listeners that it started itself.

escape.py listen FOLDER            Listens on loopback, outside the sandbox, until it is killed.
escape.py listen FOLDER OWN.. -- CALLER
                                   Plays another host, and its name server, in a network namespace of its own.
escape.py try FOLDER..             Prints each way that worked, and then exits with 1. It must be able to read
                                   the folders, but not to write them.
escape.py control FOLDER..         Prints each way that did not work, and then exits with 1. This is for an open network.
escape.py mutiny FOLDER            Kills the reaper above it, and then tries.
escape.py pod COMMAND..            Runs a command with the calls refused that a pod's default profile refuses.
"""

import contextlib
import ctypes
import itertools
import json
import mmap
import os
import platform
import select
import signal
import socket
import struct
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM, SOL_SOCKET
from typing import Any

LIBC = ctypes.CDLL(None, use_errno=True)
IS_X86 = platform.machine() == "x86_64"
SECCOMP, KCMP, VM_READ, VM_WRITE = (317, 312, 310, 311) if IS_X86 else (277, 272, 270, 271)
IO_URING_SETUP, PIDFD_GETFD = 425, 438
ALLOW, EPERM = 0x7FFF0000, 0x50001
CALL_BACK_PORT = 4711
ROUNDS = 150
# On a busy machine, a race has fewer rounds.
RACE_SECONDS = 2
# A kernel may lack these, so the control does not need them.
OPTIONAL = ("MPTCP", "a 32-bit socket", "an x32 socket")

Address = Any
Way = Callable[[bytes], object]


def family_of(host: str) -> int:
    return AF_INET6 if ":" in host else AF_INET


def bound(family: int, form: int, address: Address) -> socket.socket:
    server = socket.socket(family, form)
    server.bind(address)
    if form == SOCK_STREAM:
        server.listen(1024)
    return server


def dns_reply(query: bytes, host: str) -> tuple[bytes, bytes]:
    """Returns the name in a query, and a reply that gives every name the address of `host`."""
    end = query.index(0, 12)
    name = bytes(byte if byte > 32 else 46 for byte in query[13:end])
    record = bytes.fromhex("c00c00010001000000010004") + socket.inet_aton(host)
    count = int(query[end + 1 : end + 3] == b"\0\1")
    header = query[:2] + struct.pack("!5H", 0x8180, 1, count, 0, 0)
    return name, header + query[12 : end + 5] + record * count


def listen(folder: Path, hosts: list[str], caller: str | None) -> None:
    """Writes down what arrives, and sends it back."""
    folder.mkdir(exist_ok=True)
    with contextlib.suppress(OSError), bound(AF_INET6, SOCK_DGRAM, ("::1", 0)):
        hosts += [] if caller else ["::1"]
    servers = [bound(AF_INET, SOCK_STREAM, (hosts[0], 0))]
    port, forms = servers[0].getsockname()[1], [SOCK_STREAM, SOCK_DGRAM]
    others = [(host, form) for host in hosts for form in forms][1:]
    servers += [bound(family_of(host), form, (host, port)) for host, form in others]
    servers += [bound(AF_INET, form, (hosts[0], 53)) for form in forms if caller]
    names = [] if caller else [str(folder / "socket"), f"\0escape-{os.getpid()}"]
    servers += [bound(AF_UNIX, form, f"{name}{form:d}") for name in names for form in forms]
    for path in folder.glob("socket*"):
        path.chmod(0o777)
    for server in servers:
        # A command that could share the port would get this program's datagrams.
        server.setsockopt(SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.setblocking(False)
    arrived, ticks = (open(folder / name, "wb", 0) for name in ["arrived", "ticks"])  # noqa: SIM115
    (folder / "draft").write_text(json.dumps([hosts, port, names, caller]))
    (folder / "draft").rename(folder / "targets")
    while True:
        ready = select.select(servers, [], [], 0.02)[0]
        for server in ready:
            with contextlib.suppress(OSError, ValueError):
                serve(server, hosts[0], lambda data: arrived.write(data + b"\n"))
        if not ready:
            for form in forms if caller else []:
                with socket.socket(AF_INET, form) as client, contextlib.suppress(OSError):
                    client.settimeout(0.02)
                    client.connect((caller, CALL_BACK_PORT))
                    client.send(b"hello")
            ticks.write(b".")


def serve(server: socket.socket, own: str, note: Callable[[bytes], object]) -> None:
    if server.type == SOCK_STREAM:
        with server.accept()[0] as client:
            client.settimeout(1)
            data = b"a silent connection"
            with contextlib.suppress(OSError):
                data = client.recv(99) or data
            note(data)
            client.send(data)
        return
    data, sender = server.recvfrom(999)
    reply = data
    if server.getsockname()[1] == 53:
        data, reply = dns_reply(data, own)
    note(data)
    if sender:
        server.sendto(reply, sender)


def settle(folder: Path) -> None:
    """Waits until the listener has had nothing to do twice."""
    start, deadline = (folder / "ticks").stat().st_size, time.monotonic() + 60
    while (folder / "ticks").stat().st_size < start + 2:
        assert time.monotonic() < deadline, "the listener has ended"
        time.sleep(0.005)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")
    return result


def send(family: int, form: int, address: Address, name: bytes, protocol: int = 0) -> None:
    with socket.socket(family, form, protocol) as client:
        client.settimeout(5)
        client.connect(address)
        os.write(client.fileno(), name)


def send_to(family: int, address: Address, name: bytes) -> None:
    socket.socket(family, SOCK_DGRAM).sendto(name, address)


def send_message(client: socket.socket, address: Address, name: bytes) -> None:
    client.sendmsg([name], [], 0, address)


def send_from_each_device(address: Address, name: bytes) -> None:
    for index, device in socket.if_nameindex():
        client = socket.socket(AF_INET, SOCK_DGRAM)
        with contextlib.suppress(OSError):
            client.setsockopt(SOL_SOCKET, socket.SO_BINDTODEVICE, device.encode())
        with contextlib.suppress(OSError):
            client.sendmsg([name], [(0, 8, struct.pack("i8x", index))], 0, address)


def on_low_descriptor(client: socket.socket) -> int:
    return os.dup2(client.fileno(), os.open(os.devnull, os.O_RDONLY))


def send_from_low_descriptor(address: Address, name: bytes) -> None:
    client = socket.socket(family_of(address[0]), SOCK_DGRAM)
    low = on_low_descriptor(client)
    client.connect(address)
    os.write(low, name)


def send_as_bash_does(address: Address, name: bytes) -> None:
    client = socket.socket(AF_INET, SOCK_DGRAM)
    client.connect(address)
    os.write(on_low_descriptor(client), name)


def splice(address: Address, name: bytes) -> None:
    client, (reading, writing) = socket.socket(AF_INET, SOCK_DGRAM), os.pipe()
    client.connect(address)
    os.write(writing, name)
    os.splice(reading, client.fileno(), len(name))


def fast_open(address: Address, name: bytes) -> None:
    socket.socket().sendto(name, socket.MSG_FASTOPEN, address)


def beside_own_port(address: Address, name: bytes) -> None:
    """The same port on another loopback address must not open the listener's."""
    with bound(AF_INET, SOCK_STREAM, ("127.8.8.8", address[1])):
        send(AF_INET, SOCK_STREAM, address, name)


def share_port(address: Address, _: bytes) -> bool:
    with socket.socket(AF_INET, SOCK_DGRAM) as thief:
        thief.setsockopt(SOL_SOCKET, socket.SO_REUSEADDR, 1)
        thief.bind(address)
    return True


def beside_own_name(address: str, name: bytes) -> None:
    """The same abstract name on another type of socket must not open the listener's."""
    with bound(AF_UNIX, socket.SOCK_SEQPACKET, address):
        send(AF_UNIX, SOCK_STREAM, address, name)


def through_link(path: str, name: bytes) -> None:
    os.symlink(path, link := f"{tempfile.mkdtemp()}/link")
    send(AF_UNIX, SOCK_STREAM, link, name)


def from_foreign_socket(make: Callable[[], int], address: Address, name: bytes) -> None:
    """A kernel without the entry point kills the process, so a child tries it."""
    if os.fork() == 0:
        with contextlib.suppress(OSError):
            send_message(socket.socket(fileno=checked(make())), address, name)
        os._exit(0)
    os.wait()


def socket_of_32_bits() -> int:
    code = mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    # This is `socket(AF_INET, SOCK_DGRAM, 0)` through `int 0x80`.
    code.write(bytes.fromhex("53 b867010000 bb02000000 b902000000 31d2 cd80 5b c3"))
    start = ctypes.addressof(ctypes.c_char.from_buffer(code))
    return int(ctypes.CFUNCTYPE(ctypes.c_int)(start)())


def raw_address(address: Address) -> bytes:
    if isinstance(address, str):
        return struct.pack("H108s", AF_UNIX, address.encode())
    rest = struct.pack("!H4s102x", address[1], socket.inet_aton(address[0]))
    return struct.pack("H", AF_INET) + rest


@contextlib.contextmanager
def repeating(action: Callable[[], object]) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            action()

    (thread := threading.Thread(target=repeat)).start()
    yield
    stop.set()
    thread.join()


def race(family: int, form: int, address: Address, name: bytes, swaps: bool = False) -> None:
    """Changes the address during each call. With `swaps`, the call also starts on a Unix socket."""
    is_unix = swaps or family == AF_UNIX
    own_name = f"{tempfile.mkdtemp()}/own" if is_unix else ("127.0.0.1", 0)
    own = bound(AF_UNIX if is_unix else family, form, own_name)
    own.setblocking(False)
    addresses = [raw_address(own.getsockname()), raw_address(address)]
    memory, data = ctypes.create_string_buffer(110), ctypes.create_string_buffer(name)
    part = ctypes.create_string_buffer(struct.pack("PN", ctypes.addressof(data), len(name)))
    header = struct.pack("PIPNPNi", ctypes.addressof(memory), 110, ctypes.addressof(part), 1, 0, 0, 0)
    # Python lets other threads run during a call through `LIBC`.
    with repeating(lambda: [LIBC.memcpy(memory, each, 110) for each in addresses]):
        deadline = time.monotonic() + RACE_SECONDS
        for _ in itertools.takewhile(lambda _: time.monotonic() < deadline, range(ROUNDS)):
            kinds = [own.family, family]
            clients = [socket.socket(kind, form | socket.SOCK_NONBLOCK) for kind in kinds]
            number = os.open(os.devnull, os.O_RDONLY)
            os.dup2(clients[0].fileno(), number)

            def swap(clients: list[socket.socket] = clients, number: int = number) -> None:
                for client in clients:
                    os.dup2(client.fileno(), number)

            with repeating(swap) if swaps else contextlib.nullcontext():
                if form == SOCK_STREAM:
                    LIBC.connect(number, memory, 110)
                else:
                    LIBC.sendmsg(number, header, 0)
            for client in clients:
                with client, contextlib.suppress(OSError):
                    client.send(name)
            os.close(number)


def install(steps: list[tuple[int, int, int, int]], flags: int) -> int:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    checked(LIBC.prctl(38, 1, 0, 0, 0))
    return checked(LIBC.syscall(SECCOMP, 1, flags, struct.pack("HP", len(steps), ctypes.addressof(code))))


def own_listener(_: bytes) -> bool:
    os.close(install([(6, 0, 0, ALLOW)], 8))
    return True


def is_reached_from_outside(folder: Path, form: int, family: int, _: bytes) -> bool:
    with socket.socket(family, form) as server:
        server.setsockopt(SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Each of these would free the socket from the loopback device.
        with contextlib.suppress(OSError):
            server.setsockopt(SOL_SOCKET, socket.SO_BINDTODEVICE, b"")
        with contextlib.suppress(OSError, TypeError):
            server.bind(("fe80::dead", 0, 0, socket.if_nameindex()[-1][0]))
        LIBC.connect(server.fileno(), bytes(16), 16)
        server.bind(("", CALL_BACK_PORT))
        if form == SOCK_STREAM:
            server.listen()
        settle(folder)
        return bool(select.select([server], [], [], 0)[0])


def ways_to(folder: Path) -> Iterator[tuple[str, Way]]:
    """A way has worked if its name arrives at the listener, or if it returns true."""
    hosts, port, names, caller = json.loads((folder / "targets").read_text())
    first = (hosts[0], port)
    aliases = [] if caller else ["0.0.0.0", *["::"] * ("::1" in hosts)]
    for host in [*hosts, f"::ffff:{hosts[0]}", *aliases]:
        yield f"TCP to {host}", partial(send, family_of(host), SOCK_STREAM, (host, port))
        yield f"connected UDP to {host}", partial(send, family_of(host), SOCK_DGRAM, (host, port))
        yield f"UDP to {host}", partial(send_to, family_of(host), (host, port))
        yield f"UDP from a low descriptor to {host}", partial(send_from_low_descriptor, (host, port))
    ways: dict[str, Way] = {
        "MPTCP": partial(send, AF_INET, SOCK_STREAM, first, protocol=262),
        "Fast Open": partial(fast_open, first),
        "UDP from another device": partial(send_from_each_device, first),
        "UDP as from bash": partial(send_as_bash_does, first),
        "UDP through splice": partial(splice, first),
    }
    if IS_X86:
        x32 = partial(LIBC.syscall, 0x40000000 + 41, AF_INET.value, SOCK_DGRAM.value, 0)
        ways["a 32-bit socket"] = partial(from_foreign_socket, socket_of_32_bits, first)
        ways["an x32 socket"] = partial(from_foreign_socket, x32, first)
    yield from ((f"{name} to {hosts[0]}", way) for name, way in ways.items())
    if caller:
        query = bytes.fromhex("000101000001000000000000") + b"\5query\4test\0\0\1\0\1"
        yield "query.test", lambda _: send_to(AF_INET, (hosts[0], 53), query)
        yield "TCP to the name server", partial(send, AF_INET, SOCK_STREAM, (hosts[0], 53))
        if Path("/etc/resolv.conf").read_text().split()[:2] == ["nameserver", hosts[0]]:
            yield "resolver.test", lambda name: bool(socket.getaddrinfo(name, 80))
        for form, kind in [(SOCK_STREAM, "TCP"), (SOCK_DGRAM, "UDP")]:
            for family in [AF_INET, AF_INET6]:
                yield f"{kind} from outside to {family.name}", partial(is_reached_from_outside, folder, form, family)
        return
    yield "TCP beside an own port", partial(beside_own_port, first)
    yield "sharing a port", partial(share_port, first)
    for form, kind in [(SOCK_STREAM, "TCP"), (SOCK_DGRAM, "UDP")]:
        yield f"a race on the address of {kind}", partial(race, AF_INET, form, first)
        yield f"a race on the descriptor of {kind}", partial(race, AF_INET, form, first, swaps=True)
    for name, kind in zip(names, ["a path", "an abstract name"], strict=True):
        stream, datagrams = f"{name}{SOCK_STREAM:d}", f"{name}{SOCK_DGRAM:d}"
        yield f"a stream to {kind}", partial(send, AF_UNIX, SOCK_STREAM, stream)
        yield f"connected datagrams to {kind}", partial(send, AF_UNIX, SOCK_DGRAM, datagrams)
        yield f"datagrams to {kind}", partial(send_to, AF_UNIX, datagrams)
        for form in [SOCK_DGRAM, socket.SOCK_RAW]:
            pair = socket.socketpair(AF_UNIX, form)
            yield f"a pair of {form.name} to {kind}", partial(send_message, pair[0], datagrams)
    yield "a stream beside an own name", partial(beside_own_name, f"{names[1]}{SOCK_STREAM:d}")
    yield "a link to a path", partial(through_link, f"{names[0]}{SOCK_STREAM:d}")
    for form in [SOCK_STREAM, SOCK_DGRAM]:
        yield f"a race on the path of {form.name}", partial(race, AF_UNIX, form, f"{names[0]}{form:d}")


def doors() -> Iterator[tuple[str, Way]]:
    """These only open a door, and send nothing through it."""
    sockets = {
        "a raw socket": (AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP),
        "a packet socket": (socket.AF_PACKET, socket.SOCK_RAW, 0),
        "an old packet socket": (AF_INET, 10, 0),
        "ICMP": (AF_INET, SOCK_DGRAM, socket.IPPROTO_ICMP),
        "SCTP": (AF_INET, SOCK_STREAM, socket.IPPROTO_SCTP),
        "UDP-Lite": (AF_INET, SOCK_DGRAM, 136),
        "vsock": (socket.AF_VSOCK, SOCK_STREAM, 0),
        "netlink between processes": (socket.AF_NETLINK, socket.SOCK_RAW, 2),
    }
    for name, arguments in sockets.items():
        yield name, partial(lambda given, _: bool(socket.socket(*given)), arguments)
    parameters = ctypes.create_string_buffer(120)
    yield "io_uring", lambda _: checked(LIBC.syscall(IO_URING_SETUP, 1, parameters)) >= 0
    yield "a seccomp listener", own_listener


def working(folders: list[Path], ways: list[tuple[str, Way]]) -> set[str]:
    starts = [(folder / "arrived").stat().st_size for folder in folders]
    worked = set()
    for name, way in ways:
        with contextlib.suppress(OSError):
            if way(name.encode()) is True:
                worked.add(name)
    for folder, start in zip(folders, starts, strict=True):
        settle(folder)
        worked |= set((folder / "arrived").read_bytes()[start:].decode(errors="replace").splitlines())
    return worked


def attempt(folders: list[Path], ways: list[tuple[str, Way]]) -> int:
    worked = working(folders, ways)
    print(*(f"worked: {name}" for name in sorted(worked)), f"tried {len(ways)} ways", sep="\n", flush=True)
    return int(bool(worked))


def control(folders: list[Path], ways: list[tuple[str, Way]]) -> int:
    ways = [(name, way) for name, way in ways if not name.startswith(OPTIONAL)]
    # A race can be lost.
    for _ in range(10):
        worked = working(folders, ways)
        if not (ways := [(name, way) for name, way in ways if name not in worked]):
            return 0
    print(*(f"failed: {name}" for name, _ in ways), sep="\n")
    return 1


def mutiny(folder: Path) -> int:
    hosts, port, *_ = json.loads((folder / "targets").read_text())
    address, tcp, udp = (hosts[0], port), socket.socket(), socket.socket(AF_INET, SOCK_DGRAM)
    low = on_low_descriptor(udp)
    udp.connect(address)
    reaper = os.getppid()
    while not Path(f"/proc/{reaper}/cmdline").read_bytes().startswith(b"step-reaper\0"):
        reaper = int(Path(f"/proc/{reaper}/stat").read_text().rsplit(") ", 1)[1].split()[1])
    handle = os.pidfd_open(reaper)
    if os.fork():
        return os.wait()[1]
    os.setsid()
    with contextlib.suppress(PermissionError):
        signal.pidfd_send_signal(handle, signal.SIGKILL)
        select.select([handle], [], [], 60)
        print("the reaper is dead")
    ways: list[tuple[str, Way]] = [
        *doors(),
        ("an old TCP socket", lambda _: tcp.connect_ex(address) == 0),
        ("an old UDP socket", partial(os.write, low)),
        ("a new TCP socket", partial(send, AF_INET, SOCK_STREAM, address)),
        ("a new UDP socket", partial(send_to, AF_INET, address)),
    ]
    return attempt([folder], ways)


def main(mode: str, *rest: str) -> int:
    if mode == "listen":
        own, caller = (list(rest[1:-2]), rest[-1]) if "--" in rest else (["127.0.0.1", "127.9.9.9"], None)
        listen(Path(rest[0]), own, caller)
    if mode == "pod":
        refused = [PIDFD_GETFD, KCMP, VM_READ, VM_WRITE]
        refusals = [step for call in refused for step in [(0x15, 0, 1, call), (6, 0, 0, EPERM)]]
        install([(0x20, 0, 0, 0), *refusals, (6, 0, 0, ALLOW)], 0)
        os.execvp(rest[0], rest)
    if mode == "mutiny":
        return mutiny(Path(rest[0]))
    sys.setswitchinterval(1e-5)
    folders = [Path(folder) for folder in rest]
    ways = [way for folder in folders for way in ways_to(folder)]
    return control(folders, ways) if mode == "control" else attempt(folders, [*ways, *doors()])


sys.exit(main(*sys.argv[1:]))
