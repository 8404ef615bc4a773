"""Commands and settings that an operator gets wrong cost no data, and no needless kill or outage."""

import shutil
from collections.abc import Callable

import pytest

from harness.node import Node
from harness.outcomes import (
    BRISK, WATCH_SECONDS, assert_stays_active, undisturbed, wait_for_finding, wait_for_reason,
    wait_until_ready)
from harness.redis_data import (
    RedisCluster, assert_holds, assert_nothing_lost, stall_replication, wait_until_replicated)
from harness.redis_faults import AOF, is_detached, set_options
from harness.redis_service import RedisService
from harness.waiting import assert_stays

pytestmark = pytest.mark.bundled_only

MakeCluster = Callable[..., RedisCluster]

MEGABYTE = 1 << 20


@pytest.fixture
def cluster(make_cluster: MakeCluster) -> RedisCluster:
    """Not yet started. All else being equal, bravo succeeds alpha."""
    made = make_cluster(RedisService, settings=BRISK)
    made.nodes[1].configure({"node": {"priority": 200}})
    return made


def actives(nodes: list[Node[RedisService]]) -> list[Node[RedisService]]:
    return [node for node in nodes if node.is_active()]


def test_a_redis_failover_that_waits_for_a_frozen_replica_costs_no_kill(cluster: RedisCluster) -> None:
    alpha, bravo, charlie = cluster.nodes
    # Or else the sidecar would abort it before the handover meets it.
    alpha.configure({"health": {"grace": "10m"}})
    wait_until_ready(cluster.start())
    charlie.service.process.freeze()
    alpha.service.command("SADD", "ids", "never-acknowledged-by-charlie")

    alpha.service.command("FAILOVER", "TO", *charlie.service.address)

    cluster.wait_until(lambda: alpha.status()["health"] == "degraded", "alpha is degraded")
    assert alpha.service.info()["master_failover_state"] == "waiting-for-sync"
    alpha.run_ok("failover", "--to", bravo.name)
    charlie.service.process.thaw()
    assert all(node.service.process.running for node in cluster.nodes)
    assert cluster.settle() is bravo
    assert bravo.history(kind="kill") == []
    assert_nothing_lost(cluster, bravo)


def test_a_replica_far_over_its_maxmemory_is_named_and_passed_over(cluster: RedisCluster) -> None:
    alpha, bravo, charlie = cluster.start().nodes
    keys = [f"large-{number}" for number in range(8)]
    for key in keys:
        alpha.service.command("SETRANGE", key, MEGABYTE, "x")
    wait_until_ready(cluster)

    bravo.service.command("CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", 2 * MEGABYTE)
    cluster.wait_until(lambda: "unsafe_setting" in bravo.finding_codes(node=bravo.name), "the doctor says so")
    assert "would_evict" not in bravo.finding_codes()

    bravo.service.command("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    wait_for_finding(cluster, bravo, "would_evict", "warning")
    cluster.wait_until(lambda: alpha.doctor()["successor"] == charlie.name, "the doctor names charlie")
    with undisturbed(cluster, alpha):
        assert alpha.run("failover", "--to", bravo.name).returncode == 1

    ids = wait_until_replicated(cluster)
    alpha.service.process.kill()
    assert cluster.settle([bravo, charlie]) is charlie
    for node in (bravo, charlie):
        assert_holds(node, ids)
        assert node.service.command("EXISTS", *keys) == len(keys)


def test_a_writable_replica_ranks_behind_one_that_holds_as_much(cluster: RedisCluster) -> None:
    alpha, bravo, charlie = cluster.start().nodes
    # The replicas end up level, and no client writes to bravo.
    cluster.traffic.stop()
    ids = wait_until_replicated(cluster)
    cluster.wait_until(lambda: alpha.doctor()["successor"] == bravo.name, "the doctor names bravo")

    bravo.service.command("CONFIG", "SET", "replica-read-only", "no")

    cluster.wait_until(lambda: "unsafe_setting" in bravo.finding_codes(node=bravo.name), "the doctor says so")
    cluster.wait_until(lambda: alpha.doctor()["successor"] == charlie.name, "the doctor names charlie")
    alpha.service.process.kill()
    assert cluster.wait_until(lambda: actives([bravo, charlie]), "a replica leads") == [charlie]
    assert_holds(charlie, ids)


def test_a_replica_that_would_lack_replicas_is_named_and_passed_over(cluster: RedisCluster) -> None:
    alpha, bravo, charlie = cluster.start().nodes
    cluster.traffic.stop()
    wait_until_replicated(cluster)

    bravo.service.command("CONFIG", "SET", "min-replicas-to-write", 2)
    charlie.service.command("CONFIG", "SET", "min-replicas-to-write", 1)

    cluster.wait_until(lambda: "unsafe_setting" in bravo.finding_codes(node=bravo.name), "the doctor says so")
    cluster.wait_until(lambda: alpha.doctor()["successor"] == charlie.name, "the doctor names charlie")
    alpha.service.process.kill()
    assert cluster.wait_until(lambda: actives([bravo, charlie]), "a replica leads") == [charlie]


def test_a_replica_that_was_flushed_by_hand_is_not_promoted(cluster: RedisCluster) -> None:
    alpha, bravo, charlie = cluster.start().nodes
    cluster.traffic.stop()
    alpha.service.command("MSET", *(f"key{number}" for number in range(100)))
    ids = wait_until_replicated(cluster)

    bravo.service.command("CONFIG", "SET", "replica-read-only", "no")
    bravo.service.command("FLUSHALL")
    bravo.service.command("CONFIG", "SET", "replica-read-only", "yes")

    cluster.wait_until(lambda: "missing_keys" in alpha.finding_codes(node=bravo.name), "the doctor says so")
    assert alpha.run("failover", "--to", bravo.name).returncode == 1
    alpha.service.process.kill()
    assert cluster.wait_until(lambda: actives([bravo, charlie]), "a replica leads") == [charlie]
    assert_holds(charlie, ids)


def test_an_active_is_elected_after_every_state_directory_is_deleted(cluster: RedisCluster) -> None:
    old, *replicas = cluster.start().nodes
    ids = wait_until_replicated(cluster)
    for node in (*replicas, old):
        node.sidecar.stop()
    cluster.wait_until(lambda: is_detached(old), "the primary is demoted")
    assert all(node.service.follows(old.service.address) for node in replicas)
    # The epochs begin again.
    cluster.traffic.assert_safe()
    cluster.traffic.claims.clear()

    for node in cluster.nodes:
        shutil.rmtree(node.state_dir)
        shutil.rmtree(node.directory / "ensemble")
    cluster.start_sidecars()

    assert_nothing_lost(cluster, cluster.settle())
    for node in cluster.nodes:
        assert_holds(node, ids)


def test_replicas_keep_their_data_when_a_paused_primary_crashes_and_returns_empty(
    cluster: RedisCluster,
) -> None:
    old, *replicas = set_options(cluster, {"repl-diskless-sync": "no"}).start().nodes
    wait_until_ready(cluster)
    ids = wait_until_replicated(cluster)
    old.run_ok("pause")

    with cluster.traffic.avoiding(old):
        old.service.process.kill()
        cluster.wait_until(lambda: all(map(is_detached, replicas)), "the replicas are detached")
        old.service.start(writable=True)
        cluster.wait_until(lambda: is_detached(old), "the empty primary is demoted")

    assert_stays(lambda: all(ids <= node.service.ids() for node in replicas) and not actives(cluster.nodes),
                 "the replicas wait with their data", WATCH_SECONDS)
    old.run_ok("resume")
    active = cluster.settle()
    assert active in replicas
    assert_holds(active, ids)


def test_a_replica_whose_clients_were_paused_is_promoted_after_a_crash(cluster: RedisCluster) -> None:
    old, *replicas = cluster.start().nodes
    wait_until_ready(cluster)
    ids = wait_until_replicated(cluster)
    for node in replicas:
        stall_replication(cluster, node)

    old.service.process.kill()

    # Redis forgets its offset in the primary's stream if the link drops during the pause.
    cluster.wait_until(lambda: not any(node.service.follows(old.service.address) for node in replicas),
                       "the links are down")
    for node in replicas:
        node.service.command("CLIENT", "UNPAUSE")
    old.service.start()
    active = cluster.settle()
    assert active in replicas
    assert_holds(active, ids)


def test_rdb_files_outlive_a_restart_of_every_server_with_appendonly_newly_on(cluster: RedisCluster) -> None:
    wait_until_ready(set_options(cluster, {"save": "3600 1"}).start())
    ids = wait_until_replicated(cluster)
    for node in reversed(cluster.nodes):
        assert node.service.process.stop() == 0
    files = [node.service.directory / "dump.rdb" for node in cluster.nodes]
    dumps = [file.read_bytes() for file in files]
    assert all(min(ids).encode() in dump for dump in dumps)

    # With no AOF to read, Redis starts empty.
    for node in set_options(cluster, AOF).nodes:
        node.service.start()

    for node in cluster.nodes:
        wait_for_reason(cluster, node, "restarted_empty")
    assert_stays(lambda: not actives(cluster.nodes), "no empty one leads", WATCH_SECONDS)
    assert [file.read_bytes() for file in files] == dumps


def test_a_service_address_copied_from_the_active_leaves_its_redis_alone(cluster: RedisCluster) -> None:
    active, _, mistaken = cluster.start().nodes
    wait_until_ready(cluster)

    with undisturbed(cluster, active):
        mistaken.sidecar.stop()
        mistaken.configure({"service": {"address": str(active.service.address)}})
        mistaken.start_sidecar()
        wait_for_reason(cluster, mistaken, "wrong_service")
        assert_stays_active(active)

    assert active.history(kind="drift") == []
    assert_nothing_lost(cluster, active)


def test_a_sidecar_refuses_to_start_with_its_state_under_a_new_cluster_name(cluster: RedisCluster) -> None:
    active, _, renamed = cluster.start().nodes
    wait_until_ready(cluster)
    renamed.sidecar.stop()
    state = renamed.state_dir / f"cluster-{cluster.name}.json"

    renamed.configure({"cluster": "another-name"})
    refusal = renamed.run_in_background("run")

    assert refusal.wait() == 1
    assert str(state) in refusal.output()
    assert list(renamed.state_dir.glob("cluster-*.json")) == [state]
    renamed.configure({"cluster": cluster.name})
    renamed.start_sidecar()
    assert cluster.settle() is active
