"""Every subscriber's HTTPS server: `python -m faults.servers.receiver`. It logs all that arrives.

A path is `/NAME/PACE/VERSION`. While the file `behaviour.NAME` exists, it says how to answer.
"""

import asyncio
import random
import socket
import ssl
import struct
import time
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

import trustme

from faults.environment import environment
from faults.host.injection import DOMAIN

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
REFUSAL = b"HTTP/1.1 500 Error\r\nContent-Length: 0\r\n\r\n"
TEAPOT = b"HTTP/1.1 418 Teapot\r\nContent-Length: 0\r\n\r\n"
INTERIM = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
# In seconds. A graceful stop must wait for the longest.
SLOW_ANSWERS = [0.3] * 9 + [4.0]

# Says whether it confirmed the event.
Behaviour = Callable[[StreamReader, StreamWriter], Awaitable[bool]]


async def quick(reader: StreamReader, writer: StreamWriter) -> bool:
    writer.write(OK)
    return True


async def slow(reader: StreamReader, writer: StreamWriter) -> bool:
    await asyncio.sleep(random.choice(SLOW_ANSWERS))
    return await quick(reader, writer)


async def delay(reader: StreamReader, writer: StreamWriter) -> bool:
    await asyncio.sleep(2)
    return await quick(reader, writer)


async def refuse(reader: StreamReader, writer: StreamWriter) -> bool:
    writer.write(REFUSAL)
    return False


async def teapot(reader: StreamReader, writer: StreamWriter) -> bool:
    writer.write(TEAPOT)
    return False


async def hang(reader: StreamReader, writer: StreamWriter) -> bool:
    with suppress(OSError):
        await reader.read()
    return False


async def drip(reader: StreamReader, writer: StreamWriter) -> bool:
    await _write_for_ever(writer, b"HTTP/1.1 200 OK\r\nX-Drip: ", b"x", pause=0.2)
    return False


async def reset(reader: StreamReader, writer: StreamWriter) -> bool:
    if not writer.is_closing():
        abruptly = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, abruptly)
        writer.transport.abort()
    return False


async def garbage(reader: StreamReader, writer: StreamWriter) -> bool:
    writer.write(b"\x00\xff" + random.randbytes(200))
    return False


async def interim(reader: StreamReader, writer: StreamWriter) -> bool:
    """Half end in a refusal, which a sender that is one answer behind would take for success."""
    writer.write(INTERIM)
    await asyncio.sleep(0.05)
    return await random.choice([quick, refuse])(reader, writer)


async def endless(reader: StreamReader, writer: StreamWriter) -> bool:
    await _write_for_ever(writer, b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 65536, pause=0.005)
    return True


BEHAVIOURS: dict[str, Behaviour] = {
    each.__name__: each
    for each in (quick, slow, delay, refuse, teapot, hang, drip, reset, garbage, interim, endless)
}


async def _write_for_ever(writer: StreamWriter, start: bytes, piece: bytes, pause: float) -> None:
    writer.write(start)
    with suppress(OSError):
        while not writer.is_closing():
            writer.write(piece)
            await writer.drain()
            await asyncio.sleep(pause)


def _behaviour_for(path: str) -> Behaviour:
    env, (_, name, pace, _) = environment(), path.split("/")
    try:
        behaviour = env.path(f"behaviour.{name}").read_text()
    except FileNotFoundError:
        return BEHAVIOURS[pace]
    env.path(f"met.{name}").touch()
    return BEHAVIOURS[behaviour]


async def serve_connection(reader: StreamReader, writer: StreamWriter) -> None:
    with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
        while True:
            request, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            fields = (line.partition(": ") for line in lines)
            headers = {name.lower(): value for name, _, value in fields}
            body = await reader.readexactly(int(headers["content-length"]))
            path, at = request.split()[1], time.time()
            confirmed = await _behaviour_for(path)(reader, writer)
            environment().log(
                "arrivals",
                path=path,
                headers=headers,
                body=body.decode(),
                at=at,
                ended_at=time.time(),
                confirmed=confirmed,
            )


async def serve() -> None:
    env, authority = environment(), trustme.CA()
    authority.cert_pem.write_to_path(env.path("ca.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", f"*.{DOMAIN}").configure_cert(context)
    server = await asyncio.start_server(
        serve_connection, "127.0.0.1", env.receiver_port, ssl=context, backlog=4096
    )
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
