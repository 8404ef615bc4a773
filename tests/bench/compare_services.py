"""Measures the outage that a client of nginx sees beside Pacemaker and keepalived, with equal timeouts.

Each system gets three containers that boot systemd, so it needs root. A whole run takes about three minutes.
"""

import argparse
import itertools
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import web_sites as sites
import web
from container import PATIENCE_SECONDS
from harness.namespaces import NamespacesUnavailable
from harness.repeater import Repeater
from harness.waiting import wait_until
from hosts import Host, three_hosts
from image import IMAGES, image_for
from watcher import Watcher

SYSTEMS: dict[str, type[sites.Site]] = {
    "tanist": sites.Tanist, "pacemaker": sites.Pacemaker, "pacemaker-unit": sites.PacemakerWithUnit,
    "keepalived": sites.Keepalived,
}
PAUSE_SECONDS = 0.005
REQUEST_SECONDS = 0.05
STEADY_SECONDS = 1
CHECK_SECONDS = 1
SKIPPED = 77


@dataclass(frozen=True)
class Outcome:
    outage_seconds: float
    two_hosts_seconds: float


class Client(Repeater):
    """Keeps asking the virtual IP for the page, each time on a new connection."""

    def __init__(self) -> None:
        super().__init__(PAUSE_SECONDS)
        self._answers: list[float] = []

    def await_steady_answers(self) -> None:
        """Returns after a stretch of answers with no long gap, all of it from now on."""
        since = time.monotonic()

        def steady() -> bool:
            now = time.monotonic()
            start = now - STEADY_SECONDS
            times = [start, *(at for at in self._answers if at > start), now]
            return start > since and longest_gap(times) < STEADY_SECONDS / 4

        wait_until(steady, "the virtual IP serves the page", PATIENCE_SECONDS)

    def outage_since(self, struck: float) -> float:
        before = max(at for at in self._answers if at <= struck)
        return longest_gap([at for at in self._answers if at >= before])

    def _step(self) -> None:
        if web.page(timeout=REQUEST_SECONDS):
            self._answers.append(time.monotonic())


def longest_gap(times: list[float]) -> float:
    return max(later - earlier for earlier, later in itertools.pairwise(times))


def serves(host: Host) -> bool:
    return host.has_virtual_ip() and web.runs_nginx(host)


def trial(site: sites.Site, fault: Callable[[], None], phase: float) -> Outcome:
    with Watcher(site.nodes, serves) as watcher, Client() as client:
        client.await_steady_answers()
        time.sleep(phase * CHECK_SECONDS)
        struck = time.monotonic()
        fault()
        client.await_steady_answers()
    return Outcome(client.outage_since(struck), watcher.seconds_on_two_hosts())


def measure(site: sites.Site, repeat: int) -> dict[str, list[Outcome]]:
    """The faults take turns, and each trial waits a little longer so as not to fall in step with a check."""
    crashes, losses = [], []
    site.start()
    for number in range(repeat):
        phase = number / repeat
        active = site.await_ready()
        crashes.append(trial(site, lambda: web.signal_nginx(active, signal.SIGKILL), phase))
        site.repair(active)
        active = site.await_ready()
        losses.append(trial(site, active.lose, phase))
        if number + 1 < repeat:
            active.power_on()
            active.await_boot()
    return {"crash": crashes, "host-loss": losses}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench service", description=__doc__)
    add = parser.add_argument
    add("--package", type=Path, required=True, help="a .deb to use, in place of building one")
    add("--systems", nargs="+", choices=SYSTEMS, default=["tanist", "pacemaker", "keepalived"])
    add("--repeat", type=int, choices=range(1, 101), metavar="N", default=3, help="trials (default: 3)")
    add("--logs", type=Path, help="a folder in which to leave each host's journal")
    options = parser.parse_args()
    if not options.package.is_file():
        parser.error(f"there is no {options.package}")
    return options


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    package = options.package.resolve()
    image = image_for(package, IMAGES)
    print("| System | Fault | Median outage (s) | Shortest | Longest | Longest with two hosts serving (s) |\n"
          "|---|---|---:|---:|---:|---:|")
    for system in options.systems:
        with (tempfile.TemporaryDirectory(prefix="tanist-bench-") as home,
              three_hosts(image, package, (options.logs or Path(home)).resolve() / system) as hosts):
            results = measure(SYSTEMS[system](hosts), options.repeat)
        for fault, outcomes in results.items():
            outages = [outcome.outage_seconds for outcome in outcomes]
            print(f"| {system} | {fault} | {median(outages):.3f} | {min(outages):.3f} | {max(outages):.3f} | "
                  f"{max(outcome.two_hosts_seconds for outcome in outcomes):.2f} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except NamespacesUnavailable as reason:
        print(f"This needs network namespaces and nftables, and so root: {reason}", file=sys.stderr)
        sys.exit(SKIPPED)
