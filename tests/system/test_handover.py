"""Planned handovers of real Redis servers under write load: no acknowledged write may be lost."""

import signal
from collections.abc import Callable

import pytest

from harness.redis_data import RedisCluster, assert_nothing_lost, stall_replication
from harness.redis_service import RedisService


@pytest.mark.parametrize("named", [True, False], ids=["to_a_named_node", "to_the_best"])
@pytest.mark.parametrize("asked", [0, 1], ids=["asked_at_the_active", "asked_at_a_standby"])
def test_a_handover_loses_nothing(redis_cluster: RedisCluster, asked: int, named: bool) -> None:
    cluster = redis_cluster
    alpha, bravo, charlie = cluster.nodes
    epoch = cluster.epoch(alpha)

    cluster.nodes[asked].run_ok("failover", *(["--to", charlie.name] if named else []))

    # The command returns only once the successor serves, so there is no waiting here.
    serving = [node for node in cluster.nodes if node.http("/active").code == 200]
    assert serving == [charlie] or (not named and serving == [bravo])
    new = cluster.settle()
    assert new is serving[0]
    assert cluster.epoch(new) > epoch
    assert_nothing_lost(cluster, new)


def test_a_handover_waits_for_a_successor_that_is_behind(make_cluster: Callable[..., RedisCluster]) -> None:
    cluster = make_cluster(RedisService, settings={"failover": {"handover_timeout": "60s"}}).start()
    alpha, bravo, _ = cluster.nodes
    stall_replication(cluster, bravo)

    command = alpha.run_in_background("failover", "--to", bravo.name)
    # Whether it stops writes first depends on when it last recorded its position.
    cluster.wait_until(lambda: alpha.reason_code() in ("awaiting_successor", "draining"), "alpha waits")
    bravo.service.command("CLIENT", "UNPAUSE")

    assert command.wait() == 0
    assert cluster.settle() is bravo
    assert_nothing_lost(cluster, bravo)


def test_the_active_resumes_if_the_successor_never_catches_up(
    make_cluster: Callable[..., RedisCluster],
) -> None:
    cluster = make_cluster(RedisService, settings={"failover": {"handover_timeout": "1s"}}).start()
    alpha, bravo, _ = cluster.nodes
    stall_replication(cluster, bravo)

    result = alpha.run("failover", "--to", bravo.name)

    assert result.returncode == 1
    assert bravo.name in result.stdout + result.stderr
    assert cluster.wait_for_active() is alpha
    assert {reign.node for reign in cluster.traffic.reigns} == {alpha.name}
    assert_nothing_lost(cluster, alpha)


def test_stopping_the_active_promotes_nobody_that_lacks_its_writes(
    make_cluster: Callable[..., RedisCluster],
) -> None:
    cluster = make_cluster(RedisService, settings={"failover": {"handover_timeout": "200ms"}}).start()
    alpha, *standbys = cluster.nodes
    for standby in standbys:
        stall_replication(cluster, standby)

    assert alpha.sidecar.stop() == 0

    # In the log, since a paused Redis forgets its position once it is detached, and the reason then changes.
    for standby in standbys:
        cluster.wait_until(lambda: "lacks_last_writes" in standby.logged_codes(), f"{standby} holds back")
    alpha.start_sidecar()
    assert cluster.wait_for_active() is alpha
    assert_nothing_lost(cluster, alpha)


def test_a_handover_to_an_unknown_node_is_refused_without_harm(redis_cluster: RedisCluster) -> None:
    alpha = redis_cluster.nodes[0]

    result = alpha.run("failover", "--to", "zulu")

    assert result.returncode == 1
    assert "zulu" in result.stdout + result.stderr
    assert redis_cluster.settle() is alpha
    assert len(redis_cluster.traffic.reigns) == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["sigterm", "sigint"])
def test_an_active_that_is_told_to_stop_hands_over_first(redis_cluster: RedisCluster, number: int) -> None:
    cluster, old = redis_cluster, redis_cluster.nodes[0]

    assert old.sidecar.stop(number) == 0

    assert old.service.info()["role"] == "slave"
    new = cluster.settle(cluster.others(old))
    assert_nothing_lost(cluster, new)
    old.start_sidecar()
    assert cluster.settle() is new
