"""Sidecars and their services under constant write load, checked for safety when the test ends."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar

from .ensemble import Ensemble
from .network import Network
from .node import Node, S
from .processes import Processes
from .safety import Claim
from .tanist import Tanist
from .traffic import Traffic
from .waiting import wait_until

NAMES = ("alpha", "bravo", "charlie", "delta", "echo")
SESSION_TIMEOUT_SECONDS = 2

T = TypeVar("T")


class Cluster(Generic[S]):
    """With no `external` ensemble each sidecar embeds a member. `settings` goes to every node."""

    def __init__(
        self, processes: Processes, tanist: Tanist, service: Callable[[str, Processes, Network], S],
        external: Ensemble | None = None, network: Network = Network(), size: int = 3,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.name = f"test-{uuid.uuid4().hex[:8]}"
        self.path = f"/tanist/{self.name}"
        self.external = external
        self.nodes = [Node(service(name, processes, network), processes, tanist, network)
                      for name in NAMES[:size]]
        self.traffic = Traffic(self.nodes)
        self.hosts = external.hosts if external else ",".join(str(node.client_address) for node in self.nodes)
        self._network = network
        for node in self.nodes:
            coordination = {"session_timeout": f"{SESSION_TIMEOUT_SECONDS}s", **self._ensemble_for(node)}
            node.configure({"cluster": self.name, "coordination": coordination})
            node.configure(settings or {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.traffic.stop()
        self.traffic.assert_safe()
        self._assert_no_sidecar_crashed()

    def start(self) -> Self:
        self.start_services()
        self.start_sidecars()
        adopted = self.settle()
        assert adopted is self.nodes[0], f"{adopted} became the active, but {self.nodes[0]} was the primary"
        return self

    def start_services(self) -> None:
        """The first as the primary, and the rest as its replicas. The writing begins here."""
        primary, *replicas = (node.service for node in self.nodes)
        primary.start(writable=True)
        for replica in replicas:
            replica.start(upstream=primary.address)
        self.traffic.start()
        wait_until(lambda: all(replica.follows(primary.address) for replica in replicas), "replicas follow")

    def start_sidecars(self) -> None:
        for node in self.nodes:
            node.start_sidecar()

    def others(self, node: Node[S]) -> list[Node[S]]:
        return [other for other in self.nodes if other is not node]

    def wait_until(self, condition: Callable[[], T | None], what: str) -> T:
        """Like the plain one, but gives up at once when a sidecar crashes."""
        def checked() -> T | None:
            self._assert_no_sidecar_crashed()
            return condition()

        return wait_until(checked, what)

    def wait_for_active(self, among: Sequence[Node[S]] | None = None) -> Node[S]:
        """Waits until one of `among` (by default, all) says that it is active and has taken new writes."""
        counts = {node: self.traffic.count(node) for node in among or self.nodes}

        def serving() -> Node[S] | None:
            return next((node for node, count in counts.items()
                         if self.traffic.count(node) > count and self._claim(node)), None)

        return self.wait_until(serving, f"one of {list(counts)} is active and takes writes")

    def wait_for_standby(self, node: Node[S], active: Node[S]) -> None:
        def follows() -> bool:
            status = node.status()
            # A sidecar that has just started learns who the active is before it has registered.
            registered = status.get("reason_code") not in ("starting", "no_ensemble")
            return (registered and node.is_standby() and status.get("active") == active.name
                    and node.service.follows(active.service.address))

        self.wait_until(follows, f"{node} is a standby of {active}")

    def settle(self, among: Sequence[Node[S]] | None = None) -> Node[S]:
        """Waits until one of `among` (by default, all) is active and the rest of them follow it."""
        active = self.wait_for_active(among)
        for node in among or self.nodes:
            if node is not active:
                self.wait_for_standby(node, active)
        return active

    def wait_for_reason(self, node: Node[S], code: str, quoting: str = "") -> None:
        """`quoting` is for what the test planted, or a setting's name, and never for Tanist's own words."""
        def given() -> bool:
            status = node.status()
            return status.get("reason_code") == code and quoting in status["reason"]

        self.wait_until(given, f"{node}'s reason is {code} {quoting}")

    def epoch(self, active: Node[S]) -> int:
        return self.wait_until(lambda: self._claim(active), f"{active} tells its epoch as the active").epoch

    def znode(self, name: str) -> str:
        return f"{self.path}/{name}"

    def _claim(self, node: Node[S]) -> Claim | None:
        if claim := node.claim():
            self.traffic.claims.append(claim)
        return claim

    def _assert_no_sidecar_crashed(self) -> None:
        for node in self.nodes:
            if hasattr(node, "sidecar"):
                node.sidecar.assert_no_surprise_exit()

    def _ensemble_for(self, node: Node[S]) -> dict[str, Any]:
        route = self._network.route
        if self.external:
            servers = (route(node.name, member.name, member.address) for member in self.external.members)
            return {"connect": ",".join(map(str, servers))}
        members = [{
            "id": number, "host": other.peer_address.host,
            "peer_port": route(node.name, other.name, other.peer_address).port,
            "client_port": route(node.name, other.name, other.client_address).port,
        } for number, other in enumerate(self.nodes, 1)]
        data_dir = str(node.directory / "ensemble")
        return {"ensemble": {"id": self.nodes.index(node) + 1, "data_dir": data_dir, "members": members}}
