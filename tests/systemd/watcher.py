"""Sees from outside the containers whether two hosts ever hold the same thing, whatever any sidecar says."""

import itertools
import time
from collections.abc import Callable, Sequence

from harness.repeater import Repeater
from harness.safety import Reign, assert_one_writer_at_a_time
from hosts import Host

PAUSE_SECONDS = 0.02


class Watcher(Repeater):
    """Looks at each host in turn. A reign is a run of looks at one host that all found `holds` true."""

    def __init__(self, hosts: Sequence[Host], holds: Callable[[Host], object]) -> None:
        super().__init__(PAUSE_SECONDS)
        self.reigns: list[Reign] = []
        self._hosts = hosts
        self._holds = holds
        self._current: dict[str, Reign] = {}

    def seconds_on_two_hosts(self) -> float:
        shared = [min(one.last_sent, other.last_sent) - max(one.first_answered, other.first_answered)
                  for one, other in itertools.combinations(self.reigns, 2)]
        return sum(seconds for seconds in shared if seconds > 0)

    def assert_never_on_two_hosts(self) -> None:
        assert self.reigns, "the watcher saw it nowhere, so it proves nothing"
        assert_one_writer_at_a_time(self.reigns)

    def _step(self) -> None:
        for host in self._hosts:
            asked = time.monotonic()
            if not self._holds(host):
                self._current.pop(host.name, None)
            elif host.name in self._current:
                self._current[host.name].last_sent = asked
            else:
                self._current[host.name] = Reign(host.name, time.monotonic(), asked)
                self.reigns.append(self._current[host.name])
