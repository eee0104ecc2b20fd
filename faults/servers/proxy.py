"""The egress proxy: `python -m faults.servers.proxy`. It tunnels to the run's receiver alone."""

import asyncio
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress

from faults.environment import environment


async def tunnel(reader: StreamReader, writer: StreamWriter) -> None:
    port = environment().receiver_port
    with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
        head = await reader.readuntil(b"\r\n\r\n")
        if not head.startswith(b"CONNECT 127.0.0.1:%d " % port):
            writer.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
            return
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer))


async def relay(reader: StreamReader, writer: StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


async def serve() -> None:
    port = environment().proxy_port
    server = await asyncio.start_server(tunnel, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
