"""Every host loses power and returns. The best data leads, with no operator, once no node can hold more."""

import json
from collections.abc import Callable

import pytest

from harness.outcomes import BRISK, WATCH_SECONDS, wait_for_entry, wait_until_ready
from harness.redis_data import RedisCluster, assert_holds, wait_until_holds, wait_until_replicated
from harness.redis_faults import AOF, cut_power, set_options, wait_for_aof
from harness.redis_service import RedisService
from harness.waiting import assert_stays
from harness.zookeeper import kazoo_client

pytestmark = pytest.mark.bundled_only

MakeCluster = Callable[..., RedisCluster]


def cut_power_after_snapshots(make_cluster: MakeCluster) -> tuple[RedisCluster, set[str]]:
    """Charlie's is the latest, and lacks more than max_lag. Returns the ids that it holds."""
    cluster = make_cluster(RedisService, settings=BRISK)
    for node in cluster.nodes:
        node.configure({"failover": {"max_lag": 500}})
    cluster.start()
    for node in cluster.nodes:
        count = cluster.traffic.count(cluster.nodes[0])
        cluster.wait_until(lambda: cluster.traffic.count(cluster.nodes[0]) > count + 5, "writes go on")
        ids = wait_until_replicated(cluster)
        node.service.command("SAVE")
    saved_at = cluster.nodes[0].service.info()["master_repl_offset"]
    cluster.wait_until(lambda: recorded_position(cluster) > saved_at + 1000, "later writes are on record")
    cut_power(cluster.nodes)
    return cluster, ids


def recorded_position(cluster: RedisCluster) -> int:
    with kazoo_client(cluster.hosts) as client:
        return int(json.loads(client.get(cluster.znode("term"))[0])["position"]["offset"])


def test_with_rdb_the_latest_snapshot_leads_and_the_loss_is_on_record(make_cluster: MakeCluster) -> None:
    cluster, ids = cut_power_after_snapshots(make_cluster)
    charlie = cluster.nodes[2]

    for node in cluster.nodes:
        node.revive()

    assert cluster.settle() is charlie
    assert_holds(charlie, ids)
    assert wait_for_entry(cluster, charlie, kind="failover")["left_behind"] > 0


def test_with_rdb_a_late_node_that_may_hold_more_is_awaited(make_cluster: MakeCluster) -> None:
    cluster, ids = cut_power_after_snapshots(make_cluster)
    *early, late = cluster.nodes

    for node in early:
        node.revive()

    cluster.wait_until(lambda: early[1].status().get("awaited") == late.name, f"the better waits for {late}")
    assert_stays(lambda: not any(node.is_active() for node in early), "neither leads", WATCH_SECONDS)
    late.revive()
    assert cluster.settle() is late
    assert_holds(late, ids)


def test_with_aof_the_last_active_resumes_with_every_write_and_awaits_nobody(
    make_cluster: MakeCluster,
) -> None:
    cluster = set_options(make_cluster(RedisService, settings=BRISK), AOF).start()
    alpha, bravo, late = cluster.nodes
    wait_until_ready(cluster)
    wait_for_aof(cluster)
    cut_power(cluster.nodes)
    ids = cluster.traffic.acknowledged()

    bravo.revive()
    alpha.revive()

    assert cluster.settle([alpha, bravo]) is alpha
    assert_holds(alpha, ids)
    late.revive()
    assert cluster.settle() is alpha
    wait_until_holds(cluster, late, ids)
