"""Runs in the released version's environment, so `benchmarks` is that version's too.

It reads what to subscribe, prints the subscribers, and then emits each order that it reads.
"""

import json
import sys
from itertools import islice
from unittest.mock import Mock

import django
from django.core.management import call_command


def main() -> None:
    django.setup()
    from benchmarks.harness import workload
    from benchmarks.shop.webhooks import order_paid

    call_command("migrate", run_syncdb=True, verbosity=0)
    origins, count, behaviour = json.loads(sys.stdin.readline())
    receiver = Mock(origins=lambda hosts: origins)
    print(json.dumps(workload.subscribe(receiver, count, behaviour)), flush=True)
    while lines := list(islice(sys.stdin, 2000)):
        order_paid.emit_many([json.loads(line) for line in lines])


if __name__ == "__main__":
    main()
