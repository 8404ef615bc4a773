"""Measures what PostgreSQL's synchronous commits cost under pgbench, beside `synchronous: false`.

It builds three hosts in network namespaces, so it needs root. A whole run takes about five minutes.
"""

import argparse
import re
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from failover_sites import HOSTS, Hosts
from harness import postgresql
from harness.postgresql_cluster import PostgresqlCluster
from harness.processes import Processes
from harness.tanist import Tanist

MODES: dict[str, dict[str, bool]] = {"`synchronous: false`": {"synchronous": False}, "The default": {}}
CLIENTS = (1, 8)
SCALE = 10
# PostgreSQL's own defaults, which the tests turn down.
SETTINGS = {"fsync": "on", "shared_buffers": "128MB", "max_wal_size": "1GB"}
SEGMENT_MIB = 16


def measure(service: dict[str, bool], tanist: Path, seconds: int) -> list[float]:
    """Transactions a second, for each number of clients."""
    with ExitStack() as stack:
        logs = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tanist-bench-")))
        processes = stack.enter_context(Processes(logs))
        hosts = stack.enter_context(Hosts(processes))
        home = stack.enter_context(postgresql.reachable_directory(in_memory=False))
        template = postgresql.make_template(home, SEGMENT_MIB)
        cluster = PostgresqlCluster(processes, Tanist(tanist), template, home, hosts, len(HOSTS), service)
        for node in cluster.nodes:
            node.configure({"coordination": {"session_timeout": "4s"}})
            stack.callback(node.service.leave_no_trace)
            stack.callback(cluster.power_off, node)
        cluster.configure_primary(**SETTINGS).start().traffic.stop()
        primary = cluster.nodes[0]
        if not service:
            cluster.wait_until_ready(primary)

        def pgbench(*options: object) -> str:
            host, port = primary.service.address
            return postgresql.run_as_owner(
                postgresql.PROGRAMS / "pgbench", "-h", host, "-p", port, "-U", "postgres", *options)

        pgbench("--initialize", "--scale", SCALE)
        primary.service.query("CHECKPOINT")
        cluster.wait_until_alike(primary)
        reports = [pgbench("--client", clients, "--time", seconds) for clients in CLIENTS]
    return [float(re.findall(r"tps = ([\d.]+)", report)[0]) for report in reports]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench commits", description=__doc__)
    add = parser.add_argument
    add("--tanist", type=Path, default=Path(__file__).resolve().parents[2] / "build/tanist",
        help="a binary to use, in place of building one")
    add("--repeat", type=int, choices=range(1, 101), metavar="N", default=3, help="trials (default: 3)")
    add("--seconds", type=int, choices=range(1, 21), metavar="N", default=15, help="of each (default: 15)")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    trials: dict[str, list[list[float]]] = {mode: [] for mode in MODES}
    for _ in range(options.repeat):
        for mode, service in MODES.items():
            trials[mode].append(measure(service, options.tanist.resolve(), options.seconds))
            print(mode, trials[mode][-1], file=sys.stderr)
    print("| Mode | Clients | Transactions a second | Mean latency (ms) |\n|---|---:|---:|---:|")
    for column, clients in enumerate(CLIENTS):
        for mode, rates in trials.items():
            rate = median(trial[column] for trial in rates)
            print(f"| {mode} | {clients} | {rate:,.0f} | {1000 * clients / rate:.2f} |")


if __name__ == "__main__":
    main()
