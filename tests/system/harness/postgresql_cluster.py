"""Sidecars with PostgreSQL, under inserts to every server."""

import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from signal import SIGSTOP
from typing import Any, Self

import psycopg2

from . import safety
from .cluster import Cluster
from .network import Network
from .node import Node
from .postgresql import Postgresql, connect
from .processes import Processes, wait_until_halted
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
                connection = connect(node.service.address, WRITE_TIMEOUT_SECONDS, node.service.password,
                                     options=QUIET)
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
        self._tanist = tanist
        self.template = template
        self.traffic = Inserts(self.nodes)

    def __exit__(self, *details: object) -> None:
        try:
            self._assert_no_sidecar_crashed()
        finally:
            # First, since a commit may be waiting for a standby.
            for node in self.nodes:
                self.power_off(node)
                node.service.leave_no_trace()
        super().__exit__(*details)

    def configure_primary(self, **settings: object) -> Self:
        """Before it starts, so that each standby inherits them."""
        primary = self.nodes[0].service
        if not primary.data.exists():
            primary.copy(self.template)
        for name, value in settings.items():
            primary.add_setting(name, value)
        return self

    def start_services(self) -> None:
        self.configure_primary()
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

    def quorum(self) -> dict[str, Any]:
        """The ensemble's record of where the acknowledged commits are. Empty if there is none."""
        term = self._tanist.run("shell", "-server", self.hosts, "get", self.znode("term"))
        return dict(json.loads(term.stdout).get("quorum", {})) if term.returncode == 0 else {}

    def wait_for_quorum(self, *standbys: PostgresqlNode) -> None:
        """Until it is on record that these, and no others, hold every commit. With none, that none does."""
        def on_record() -> bool:
            quorum = self.quorum()
            return (quorum.get("standbys") == sorted(node.name for node in standbys)
                    and quorum["covered"] == bool(standbys) and "floor" not in quorum)

        self.wait_until(on_record, f"the synchronous standbys are {standbys}")

    def wait_until_ready(self, active: PostgresqlNode) -> None:
        self.wait_for_quorum(*self.others(active))
        self.wait_until(lambda: active.http("/doctor").code == 200, "the doctor is content")

    def wait_for_finding(self, node: PostgresqlNode, code: str, quoting: str = "") -> None:
        def found() -> bool:
            return any(finding["code"] == code and quoting in finding["text"]
                       for finding in node.doctor().get("findings", []))

        self.wait_until(found, f"the doctor finds {code} {quoting}")


def starve(standby: PostgresqlNode, active: PostgresqlNode) -> None:
    """It is sent no more WAL, and its link stays up."""
    sender = f"SELECT pid FROM pg_stat_replication WHERE application_name = 'tanist_{standby.name}'"
    for pid in active.service.query(sender):
        os.kill(pid, SIGSTOP)
        wait_until_halted(pid)


def commit_unseen(node: PostgresqlNode, unique_id: str) -> None:
    """A commit that waits for no standby."""
    node.service.query(f"SET synchronous_commit = local; INSERT INTO ids VALUES ('{unique_id}')")


Make = Callable[..., PostgresqlCluster]
