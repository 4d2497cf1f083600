"""Many requests at once from one cheap client, so that the server is what gets measured."""

import asyncio
import time
from collections.abc import Mapping, Sequence

import uvloop


def requests_per_second(
    port: int,
    path: str,
    headers: Mapping[str, str],
    bodies: Sequence[bytes],
    count: int,
    connections: int = 32,
) -> float:
    """POST `count` requests to loopback, cycling through the bodies. Each must be answered with 2xx."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    head += "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    messages = [f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body for body in bodies]
    numbers = iter(range(count))

    async def converse() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in numbers:
            writer.write(messages[number % len(messages)])
            reply = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await reader.readexactly(int(reply.partition(b"content-length:")[2].split(None, 1)[0]))
            if not reply.startswith(b"http/1.1 2"):
                raise RuntimeError(f"{reply.splitlines()[0]!r}: {body!r}")
        writer.close()

    async def run() -> float:
        start = time.perf_counter()
        await asyncio.gather(*(converse() for _ in range(connections)))
        return count / (time.perf_counter() - start)

    return uvloop.run(run())
