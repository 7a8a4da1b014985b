"""Uses local servers as ordinary tests do, and prints the name of each thing that does not work."""

import asyncio
import contextlib
import errno
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM, SOL_SOCKET

socket.setdefaulttimeout(20)


@contextlib.contextmanager
def trying(name: str) -> Iterator[None]:
    try:
        yield
    except Exception:  # noqa: BLE001
        print(name)
        traceback.print_exc()


def bound(family: int, form: int, host: str, port: int = 0) -> socket.socket:
    server = socket.socket(family, form)
    server.bind((host, port))
    return server


def free_port(form: int) -> int:
    with bound(AF_INET, form, "") as probe:
        return int(probe.getsockname()[1])


def talk(server: socket.socket, client: socket.socket) -> None:
    """Also shows that the server sees the client's close."""
    with server.accept()[0] as served:
        with client:
            client.sendmsg([b"pi", b"ng"])
        assert (served.recv(9), served.recv(9)) == (b"ping", b"")


def has_ipv6() -> bool:
    with contextlib.suppress(OSError), bound(AF_INET6, SOCK_STREAM, "::1"):
        return True
    return False


def own_addresses() -> list[str]:
    """These are the addresses of the machine's other devices. `sys.argv` names them."""
    return [socket.gethostname(), *sys.argv[1:]]


pairs = [("127.0.0.1", "localhost"), ("0.0.0.0", "0.0.0.0"), ("", "127.7.7.7")]
pairs += [("::", "::1"), ("::", "127.0.0.1"), ("::", "::ffff:127.0.0.1")] * has_ipv6()
for own in own_addresses():
    pairs += [("::" if ":" in own else "", own), (own, own)]
for host, name in pairs:
    family, others = (AF_INET6 if ":" in text else AF_INET for text in (host, name))
    with trying(f"TCP to {name} on {host}"), bound(family, SOCK_STREAM, host) as server:
        server.listen()
        talk(server, socket.create_connection((name, server.getsockname()[1])))
    with (
        trying(f"UDP to {name} on {host}"),
        bound(family, SOCK_DGRAM, host) as server,
        socket.socket(others, SOCK_DGRAM) as client,
    ):
        client.sendto(b"ping", (name, server.getsockname()[1]))
        data, sender = server.recvfrom(9)
        server.sendmsg([data], [], 0, sender)
        assert client.recv(9) == b"ping"

with trying("a port that was free"):
    for form in [SOCK_STREAM, SOCK_DGRAM] * 10:
        bound(AF_INET, form, "", free_port(form)).close()
with trying("a port that is taken"), bound(AF_INET, SOCK_STREAM, "") as server, contextlib.suppress(OSError):
    bound(AF_INET, SOCK_STREAM, "", server.getsockname()[1])
    print("a port was bound twice")
with trying("connect before listen"), bound(AF_INET, SOCK_STREAM, "") as server:
    client = socket.socket()
    assert client.connect_ex(server.getsockname()) == errno.ECONNREFUSED
    server.listen()
    client.connect(server.getsockname())
    talk(server, client)
with trying("a nonblocking connect"), socket.create_server(("", 0)) as server:
    client = bound(AF_INET, SOCK_STREAM, "127.0.0.5")
    client.setblocking(False)
    assert client.connect_ex(server.getsockname()) in (0, errno.EINPROGRESS)
    assert select.select([], [client], [], 20)[1]
    assert client.connect_ex(server.getsockname()) in (0, errno.EISCONN)
    assert client.getsockname()[0] == "127.0.0.5"
    talk(server, client)
with trying("a connect that must wait"), socket.socket(AF_UNIX) as server:
    server.bind(path := f"{tempfile.mkdtemp()}/full")
    server.listen(0)
    first, second = socket.socket(AF_UNIX), socket.socket(AF_UNIX)
    first.connect(path)
    second.setblocking(True)
    (waiting := threading.Thread(target=second.connect, args=[path])).start()
    for _ in range(50):
        free_port(SOCK_STREAM)
    talk(server, first)
    waiting.join()
    talk(server, second)
with trying("a shared port"), socket.create_server(("", 0), reuse_port=True) as server:
    socket.create_server(server.getsockname(), reuse_port=True).close()
    talk(server, socket.create_connection(server.getsockname()))
with trying("a socket that a child inherits"):
    server = bound(AF_INET, SOCK_STREAM, "127.0.0.1")
    address, (reading, writing) = server.getsockname(), os.pipe()
    if os.fork() == 0:
        os.read(reading, 1)
        server.listen()
        os.write(server.accept()[0].detach(), b"x")
        os._exit(0)
    server.close()
    os.write(writing, b"x")
    while (client := socket.socket()).connect_ex(address) == errno.ECONNREFUSED:
        time.sleep(0.001)
    assert client.recv(1) == b"x"

with trying("connected UDP"), bound(AF_INET, SOCK_DGRAM, "127.0.0.1") as server:
    client = socket.socket(AF_INET, SOCK_DGRAM)
    client.connect(server.getsockname())
    client.send(b"a")
    os.write(client.fileno(), b"b")
    os.writev(client.dup().detach(), [b"c", b"d"])
    client.sendmsg([b"efg"], [(socket.SOL_UDP, 103, (2).to_bytes(2, sys.byteorder))])
    received = [server.recvfrom(9) for _ in range(5)]
    assert [data for data, _ in received] == [b"a", b"b", b"cd", b"ef", b"g"]
    assert {sender for _, sender in received} == {client.getsockname()}
    server.close()
    client.send(b"h")
    with contextlib.suppress(ConnectionRefusedError):
        client.recv(9)
for opening, number in [("3", "3"), ("{udp}", "$udp")]:
    with trying(f"/dev/udp at {opening}"), bound(AF_INET, SOCK_DGRAM, "127.0.0.1") as server:
        path = f"/dev/udp/127.0.0.1/{server.getsockname()[1]}"
        script = f"echo a >{path}; exec {opening}<>{path}; echo b >&{number}; head -c 1 <&{number}"
        with subprocess.Popen(["timeout", "20", "bash", "-c", script], stdout=subprocess.PIPE) as shell:
            senders = dict(server.recvfrom(9) for _ in range(2))
            server.sendto(b"c", senders[b"b\n"])
            assert shell.communicate()[0] == b"c"
with trying("many UDP sockets"):
    servers = [bound(AF_INET, SOCK_DGRAM, "127.0.0.1") for _ in range(400)]
    servers[-1].sendto(b"x", servers[0].getsockname())
    assert servers[0].recv(9) == b"x"
    for server in servers:
        server.close()

os.chdir(tempfile.mkdtemp())
for name in [os.path.abspath("stream"), "relative", f"\0servers-{os.getpid()}"]:
    with trying(f"a Unix stream at {name!r}"), socket.socket(AF_UNIX) as server:
        server.bind(name)
        server.listen()
        (client := socket.socket(AF_UNIX)).connect(name)
        talk(server, client)
    with (
        trying(f"Unix datagrams at {name!r}"),
        socket.socket(AF_UNIX, SOCK_DGRAM) as server,
        socket.socket(AF_UNIX, SOCK_DGRAM) as client,
    ):
        server.bind(f"{name}-server")
        client.bind(f"{name}-client")
        client.connect(f"{name}-server")
        client.send(b"ping")
        server.sendto(*server.recvfrom(9))
        assert client.recv(9) == b"ping"
with trying("a name that the kernel chooses"), socket.socket(AF_UNIX) as server:
    server.bind("")
    server.listen()
    (client := socket.socket(AF_UNIX)).connect(server.getsockname())
    talk(server, client)
with trying("passing a descriptor"):
    for form in [SOCK_STREAM, SOCK_DGRAM]:
        one, other = socket.socketpair(AF_UNIX, form)
        socket.send_fds(one, [b"x"], [0])
        assert len(socket.recv_fds(other, 9, 1)[1]) == 1
with trying("options and devices"), socket.socket() as client:
    client.setsockopt(SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    assert "lo" in dict(socket.if_nameindex()).values()


async def echo_many() -> None:
    async def echo(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(await reader.read())
        writer.close()

    async def ask(port: int) -> None:
        reader, writer = await asyncio.open_connection("localhost", port)
        writer.write(b"ping")
        writer.write_eof()
        assert await reader.read() == b"ping"
        writer.close()

    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        await asyncio.gather(*(ask(server.sockets[0].getsockname()[1]) for _ in range(50)))


with trying("many connections"):
    asyncio.run(asyncio.wait_for(echo_many(), 20))
with trying("a server in another process"):
    command = [sys.executable, "-um", "http.server", "-b", "127.0.0.1", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        port = int(child.stdout.readline().split()[5])
        socket.create_connection(("localhost", port)).close()
        child.kill()
