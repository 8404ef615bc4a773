"""Where a virtual IP is, by the kernel's account, and where a neighbour believes it to be."""

import ipaddress
import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .namespaces import Namespaces
from .repeater import Repeater
from .waiting import wait_until

SAMPLE_SECONDS = 0.005


def ip(network: Namespaces, host: str | None, command: str) -> Any:
    """Runs `ip COMMAND` on a host, or with None in the test's own namespace."""
    argv = [*(network.launcher(host) if host else []), "ip", "-json", *command.split()]
    return json.loads(subprocess.run(argv, check=True, capture_output=True).stdout or "[]")


class VirtualIp(Repeater):
    """While entered, it watches for the address being on two hosts at once, which fails the test."""

    def __init__(self, network: Namespaces, hosts: Sequence[str], address: str) -> None:
        super().__init__(SAMPLE_SECONDS)
        self._network = network
        self._hosts = hosts
        self._address = ipaddress.ip_address(address)
        self._overlaps: list[list[str]] = []

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        assert not self._overlaps, f"{self._address} was on each of {self._overlaps[0]}"

    def holders(self) -> list[str]:
        return [host for host in self._hosts if self._is_on(host)]

    def wait_until_announced_by(self, host: str) -> None:
        """The test's neighbour cache must learn of the move with no traffic of its own to prompt it."""
        mac = ip(self._network, host, "link show eth0")[0]["address"]
        wait_until(lambda: ip(self._network, None, f"neigh show {self._address}")[0].get("lladdr") == mac,
                   f"{host} has announced {self._address}")

    def _is_on(self, host: str) -> bool:
        tables = Path(self._network.launcher(host)[-1].removeprefix("--net=")).parents[1] / "net"
        if self._address.version == 6:
            return self._address.packed.hex() in (tables / "if_inet6").read_text()
        return f"-- {self._address}\n" in (tables / "fib_trie").read_text()

    def _step(self) -> None:
        # Asked twice, since the address may move between the readings of two hosts.
        if len(holders := self.holders()) > 1 and self.holders() == holders:
            self._overlaps.append(holders)
