"""Sidecars with PostgreSQL, under inserts to every server."""

import time
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from signal import SIGSTOP
from typing import Any

import psycopg2

from . import safety
from .cluster import Cluster
from .network import Network
from .node import Node
from .postgresql import Postgresql, connect
from .processes import Processes
from .tanist import Tanist
from .traffic import WRITE_PAUSE_SECONDS, WRITE_TIMEOUT_SECONDS, Traffic

RECONNECT_PAUSE_SECONDS = 0.1
# A standby would log every refusal.
QUIET = "-c log_min_messages=fatal"

PostgresqlNode = Node[Postgresql]


class Inserts(Traffic):
    """Here, `avoiding` a node holds up every insert."""

    def _keep_writing(self, node: Node[Any]) -> None:
        while not self._stopping.wait(RECONNECT_PAUSE_SECONDS):
            with suppress(psycopg2.Error):
                connection = connect(node.service.address, WRITE_TIMEOUT_SECONDS, options=QUIET)
                with closing(connection):
                    self._insert_until_dropped(node.name, connection)

    def _insert_until_dropped(self, name: str, connection: Any) -> None:
        reign = None
        while not self._stopping.wait(WRITE_PAUSE_SECONDS):
            unique_id = f"{name}-{next(self._numbers)}"
            try:
                with self._may_write[name]:
                    sent = time.monotonic()
                    connection.cursor().execute("INSERT INTO ids VALUES (%s)", (unique_id,))
            except psycopg2.errors.ReadOnlySqlTransaction:
                continue
            if reign is None:
                reign = safety.Reign(name, time.monotonic(), sent)
                self.reigns.append(reign)
            reign.last_sent = sent
            self._acknowledged[name].append(unique_id)


class PostgresqlCluster(Cluster[Postgresql]):
    def __init__(
        self, processes: Processes, tanist: Tanist, template: Path, home: Path, network: Network, size: int,
        service: Mapping[str, Any],
    ) -> None:
        super().__init__(processes, tanist, partial(Postgresql, home=home), network=network, size=size,
                         settings={"service": dict(service), "failover": {"max_per_minute": 1000}})
        self.home = home
        self.template = template
        self.traffic = Inserts(self.nodes)

    def __exit__(self, *details: object) -> None:
        try:
            self._assert_no_sidecar_crashed()
        finally:
            # First, since a commit may be waiting for a standby.
            for node in self.nodes:
                self.power_off(node)
                node.service.free_shared_memory()
        super().__exit__(*details)

    def start_services(self) -> None:
        if not self.nodes[0].service.data.exists():
            self.nodes[0].service.copy(self.template)
        super().start_services()

    def power_off(self, node: PostgresqlNode) -> None:
        node.service.signal(SIGSTOP)
        if hasattr(node, "sidecar"):
            node.sidecar.kill_tree()
        node.service.crash()

    def assert_nothing_lost(self, active: PostgresqlNode) -> None:
        acknowledged = self.traffic.acknowledged()
        assert acknowledged and not acknowledged - set(active.service.query("SELECT id FROM ids"))

    def wait_until_alike(self, active: PostgresqlNode) -> None:
        """Each standby comes to hold what the active holds now, and nothing that the active lacks."""
        ids = set(active.service.query("SELECT id FROM ids"))
        for node in self.others(active):
            self.wait_until(lambda: ids <= node.service.ids(), f"{node} holds what {active} does")
            assert node.service.ids() <= active.service.ids()

    def wait_for_commits(self, active: PostgresqlNode, count: int = 20) -> None:
        goal = self.traffic.count(active) + count
        self.wait_until(lambda: self.traffic.count(active) >= goal, f"{active} commits {count} more")
