"""With `synchronous: true`, no acknowledged commit is lost."""

import json
import os
import random
import time
from collections.abc import Callable
from signal import SIGCONT, SIGSTOP

import pytest

from harness.cluster import SESSION_TIMEOUT_SECONDS
from harness.namespaces import Namespaces
from harness.postgresql_cluster import PostgresqlCluster, PostgresqlNode
from harness.tanist import Tanist
from harness.waiting import assert_stays

pytestmark = pytest.mark.bundled_only

Make = Callable[..., PostgresqlCluster]

KINDS = ("crash", "host loss", "partition")
STRIKES_A_STANDBY = 0.2
LAGGING_STANDBY = 0.5
EARLY_REPAIR = 0.25


def wait_for_quorum(cluster: PostgresqlCluster, active: PostgresqlNode, tanist: Tanist) -> None:
    def on_record() -> bool:
        term = tanist.run("shell", "-server", cluster.hosts, "get", cluster.znode("term"))
        return term.returncode == 0 and json.loads(term.stdout)["quorum"]["covered"]

    count = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'quorum'"
    cluster.wait_until(lambda: active.service.ask(count) == [2], "either standby can confirm a commit")
    cluster.wait_until(on_record, "the standbys are known to hold every commit")


def starve(standby: PostgresqlNode, active: PostgresqlNode) -> None:
    sender = f"SELECT pid FROM pg_stat_replication WHERE application_name = 'tanist_{standby.name}'"
    os.kill(active.service.query(sender)[0], SIGSTOP)


def test_a_standby_is_not_promoted_while_another_may_hold_more(make_postgresql: Make, tanist: Tanist) -> None:
    cluster = make_postgresql(synchronous=True).start()
    old, ahead, behind = cluster.nodes
    wait_for_quorum(cluster, old, tanist)
    cluster.wait_until(lambda: old.run("doctor").returncode == 0, "the doctor is content")
    starve(behind, old)
    cluster.wait_for_commits(old)

    for node in (ahead, old):
        node.service.crash_for_good()

    cluster.wait_for_reason(behind, "unproved", quoting=ahead.name)
    cluster.wait_for_reason(old, "unfit")
    assert_stays(lambda: not behind.is_active(), f"{behind} is not promoted", SESSION_TIMEOUT_SECONDS)
    assert cluster.traffic.acknowledged() - behind.service.ids()

    ahead.service.mend()

    assert cluster.settle([ahead, behind]) is ahead
    cluster.assert_nothing_lost(ahead)

    old.service.mend()
    for node in cluster.nodes:
        cluster.power_off(node)
    cluster.start_sidecars()

    active = cluster.settle()
    cluster.assert_nothing_lost(active)
    cluster.wait_until_alike(active)


def test_a_commit_waits_for_a_standby_and_no_longer(make_postgresql: Make) -> None:
    cluster = make_postgresql(synchronous=True)
    primary, standby, witness = cluster.nodes
    primary.service.copy(cluster.template)
    # An idle standby then says nothing for longer than any test waits.
    primary.service.add_setting("wal_receiver_status_interval", "1h")
    primary.service.add_setting("wal_sender_timeout", 0)
    primary.service.add_setting("wal_receiver_timeout", 0)
    cluster.start_services()
    witness.service.crash_for_good()
    for node in (primary, witness):
        node.start_sidecar()

    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    cluster.wait_until(lambda: primary.service.ask(waiting) == [1], "a commit waits")
    standby.start_sidecar()

    cluster.wait_for_commits(primary)
    assert primary.service.query("SHOW synchronous_standby_names") == ["ANY 1 (tanist_bravo)"]


def test_mixed_faults_lose_no_commit_and_every_node_rejoins(
    namespaces: Namespaces, make_postgresql: Make, tanist: Tanist, pytestconfig: pytest.Config,
) -> None:
    cluster = make_postgresql(namespaces, synchronous=True).start()
    active = cluster.nodes[0]
    dice = random.Random(pytestconfig.getoption("postgresql_seed"))
    labels = {node: node.service.backup_label() for node in cluster.nodes}
    kinds: list[str] = []
    for number in range(1, pytestconfig.getoption("postgresql_faults") + 1):
        kinds = kinds or dice.sample(KINDS, len(KINDS))
        kind, standby = kinds.pop(), dice.choice(cluster.others(active))
        victim = standby if dice.random() < STRIKES_A_STANDBY and number > len(KINDS) else active
        lagging, early = dice.random() < LAGGING_STANDBY, dice.random() < EARLY_REPAIR
        print(f"{number}: {kind} of {victim}, with {active} active, {lagging=}, {early=}", flush=True)
        wait_for_quorum(cluster, active, tanist)
        if lagging:
            starve(standby, active)
        cluster.wait_for_commits(active, dice.randint(5, 40))

        if kind != "crash":
            namespaces.isolate(victim.name)
        if kind == "host loss":
            cluster.power_off(victim)
        if kind == "crash":
            victim.service.crash()

        pause = dice.uniform(0, 1.5 * SESSION_TIMEOUT_SECONDS)
        if early:
            time.sleep(pause)  # Wherever the failover has got to by then.
        else:
            survivors = cluster.nodes if kind == "crash" else cluster.others(victim)
            cluster.assert_nothing_lost(cluster.wait_for_active(survivors))
        namespaces.heal()
        active.service.signal(SIGCONT)
        if kind == "host loss":
            victim.start_sidecar()
        active = cluster.settle()
        cluster.assert_nothing_lost(active)
        cluster.wait_until_alike(active)
        for node, label in labels.items():
            assert node.service.backup_label() == label or node.service.was_rewound(), f"{node} was cloned"

    print(f"{len(cluster.traffic.acknowledged())} commits, {cluster.epoch(active)} epochs")
