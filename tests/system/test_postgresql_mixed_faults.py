"""Random faults against the default config, with an archive, standby readers and a logical consumer."""

import random
import select
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from signal import SIGCONT, SIGKILL, SIGSTOP

import psycopg2
import pytest
from psycopg2.extras import LogicalReplicationConnection

from harness.cluster import SESSION_TIMEOUT_SECONDS
from harness.namespaces import Namespaces
from harness.postgresql import connect, major_version
from harness.postgresql_cluster import Make, PostgresqlCluster, PostgresqlNode, starve
from harness.processes import Processes
from harness.wal_archive import WalArchive

pytestmark = pytest.mark.bundled_only

KINDS = ("crash", "host loss", "partition", "handover", "failed promotion", "sidecar killed", "restart")
STRIKES_A_STANDBY = 0.2
LAGGING_STANDBY = 0.5
EARLY_REPAIR = 0.25
ARCHIVER_BEHIND = 0.4
CLIENT_TIMEOUT_SECONDS = 2
CLIENT_PAUSE_SECONDS = 0.3


@contextmanager
def in_background(steps: list[Callable[[threading.Event], None]]) -> Iterator[None]:
    over = threading.Event()

    def repeat(step: Callable[[threading.Event], None]) -> None:
        while not over.wait(CLIENT_PAUSE_SECONDS):
            with suppress(psycopg2.Error, OSError):
                step(over)

    threads = [threading.Thread(target=repeat, args=(step,), daemon=True) for step in steps]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        over.set()


def read_for_a_while(node: PostgresqlNode, reads: list[int], over: threading.Event) -> None:
    """Its lock conflicts with the ALTER TABLE of each round."""
    with closing(connect(node.service.address, CLIENT_TIMEOUT_SECONDS)) as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT pg_is_in_recovery()")
        if cursor.fetchone()[0]:
            cursor.execute("BEGIN; SELECT count(*) FROM reports")
            reads.append(1)
            over.wait(1)


def consume(node: PostgresqlNode, changes: list[int], over: threading.Event) -> None:
    """It confirms each change only when the next arrives. A slot that did not follow is made anew."""
    with closing(connect(node.service.address, CLIENT_TIMEOUT_SECONDS)) as connection:
        cursor = connection.cursor()
        cursor.execute(
            "SELECT pg_is_in_recovery(), count(*) FROM pg_replication_slots WHERE slot_name = 'feed'")
        standby, slots = cursor.fetchone()
        follows = major_version() >= 17
        if standby and slots and not follows:
            cursor.execute("SELECT pg_drop_replication_slot('feed')")
        if standby:
            return
        if not slots:
            options = ", failover => true" if follows else ""
            cursor.execute(f"SELECT pg_create_logical_replication_slot('feed', 'test_decoding'{options})")
    with closing(connect(node.service.address, CLIENT_TIMEOUT_SECONDS,
                         connection_factory=LogicalReplicationConnection)) as connection:
        stream = connection.cursor()
        stream.start_replication(slot_name="feed")
        last = 0
        while not over.is_set():
            while message := stream.read_message():
                stream.send_feedback(flush_lsn=last)
                last = message.data_start
                changes.append(1)
            select.select([stream], [], [], CLIENT_PAUSE_SECONDS)


def strike(kind: str, cluster: PostgresqlCluster, namespaces: Namespaces, victim: PostgresqlNode) -> None:
    if kind in ("host loss", "partition"):
        namespaces.isolate(victim.name)
    if kind == "host loss":
        cluster.power_off(victim)
    elif kind == "crash":
        victim.service.crash()
    elif kind == "sidecar killed":
        victim.sidecar.stop(SIGKILL)
    elif kind == "handover":
        victim.run("failover")
    elif kind == "restart":
        victim.run("restart", victim.name)
    elif kind == "failed promotion":
        standbys = cluster.others(victim)
        for node in standbys:
            node.service.signal(SIGSTOP, "startup")
        victim.service.crash()
        chosen = cluster.wait_until(
            lambda: next((node for node in standbys if node.status().get("role") == "promoting"), None)
            or (victim if victim.is_active() and victim.service.ask("SELECT 1") else None),
            "a promotion begins")
        if chosen is not victim:
            chosen.service.crash()
        for node in standbys:
            node.service.signal(SIGCONT)


def test_no_commit_is_lost_every_node_rejoins_and_the_first_backup_restores_all(
    namespaces: Namespaces, make_postgresql: Make, processes: Processes, pytestconfig: pytest.Config,
) -> None:
    cluster = make_postgresql(namespaces)
    archive = WalArchive(cluster, processes)
    cluster.configure_primary(wal_level="logical", **archive.settings()).start()
    active = cluster.nodes[0]
    active.service.query("CREATE TABLE reports (total int)")
    archive.take_backup(active)
    dice = random.Random(pytestconfig.getoption("postgresql_seed"))
    labels = {node: node.service.backup_label() for node in cluster.nodes}
    kinds: list[str] = []
    reads: list[int] = []
    changes: list[int] = []
    clients = [partial(client, node, tally) for node in cluster.nodes
               for client, tally in ((read_for_a_while, reads), (consume, changes))]
    with in_background(list(clients)):
        for number in range(1, pytestconfig.getoption("postgresql_faults") + 1):
            kinds = kinds or dice.sample(KINDS, len(KINDS))
            kind, standby = kinds.pop(), dice.choice(cluster.others(active))
            aside = dice.random() < STRIKES_A_STANDBY and number > len(KINDS) and kind != "failed promotion"
            victim = standby if aside else active
            lagging, early, behind = (
                dice.random() < odds for odds in (LAGGING_STANDBY, EARLY_REPAIR, ARCHIVER_BEHIND))
            print(f"{number}: {kind} of {victim}, with {active} active, {lagging=}, {early=}, {behind=}",
                  flush=True)
            cluster.wait_for_quorum(*cluster.others(active))
            archive.delay(archiving=0.5 if behind else 0)
            if lagging and victim is active:
                starve(standby, active)
            for _ in range(dice.randint(0, 4)):
                cluster.wait_for_commits(active, dice.randint(2, 10))
                active.service.query("SELECT pg_switch_wal()")
            active.service.query(f"ALTER TABLE reports SET (fillfactor = {dice.randint(50, 100)})")
            epoch = cluster.epoch(active)

            strike(kind, cluster, namespaces, victim)

            if victim is active and kind in ("crash", "failed promotion"):
                cluster.wait_until(lambda: victim.status().get("epoch", 0) > epoch, "the epoch rises")
            pause = dice.uniform(0, 1.5 * SESSION_TIMEOUT_SECONDS)
            away = kind in ("host loss", "partition", "sidecar killed")
            if early and away:
                time.sleep(pause)  # Wherever the failover has got to by then.
            else:
                cluster.assert_nothing_lost(cluster.wait_for_active(cluster.others(victim) if away else None))
            namespaces.heal()
            active.service.signal(SIGCONT)
            if not victim.sidecar.running:
                victim.start_sidecar()
            active = cluster.settle()
            cluster.assert_nothing_lost(active)
            cluster.wait_until_alike(active)
            for node, label in labels.items():
                assert node.service.backup_label() == label or node.service.was_rewound(), node

    archive.delay(archiving=0)
    ids = set(active.service.query("SELECT id FROM ids"))
    archive.catch_up(active)
    assert ids <= archive.restored_ids()
    assert reads and changes
    print(f"{len(cluster.traffic.acknowledged())} commits, {cluster.epoch(active)} epochs, "
          f"{len(reads)} reads, {len(changes)} changes consumed")
