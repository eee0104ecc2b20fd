"""The processes of peer (c). They stay until they are killed, so that their CPU can be read."""

import json
import os
import signal
import sys
from collections.abc import Sequence
from ipaddress import ip_network
from threading import Thread

from benchmarks.peers.posting import post
from django_webhooks.transport import Client


def main(
    endpoints: Sequence[tuple[str, str]], data: str, count: int, processes: int, threads: int
) -> None:
    rank = next((rank for rank in range(1, processes) if os.fork() == 0), 0)
    client = Client(allowed_networks=[ip_network("127.0.0.0/8")], ca_bundle=os.environ["BENCH_CA"])
    numbers, payload = iter(range(rank, count, processes)), data.encode()

    def send() -> None:
        for number in numbers:
            url, secret = endpoints[number % len(endpoints)]
            post(client, url, secret, number, payload)

    for _ in range(threads):
        Thread(target=send).start()
    signal.pause()


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
