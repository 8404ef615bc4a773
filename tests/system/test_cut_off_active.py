"""A Redis primary that is parted from the other hosts, or from its own sidecar."""

import select
import socket
from collections.abc import Callable

import pytest

from harness.namespaces import Namespaces
from harness.node import Node
from harness.outcomes import BRISK, undisturbed, wait_for_entry, wait_for_reason, wait_until_ready
from harness.processes import Processes
from harness.redis_data import RedisCluster, assert_holds, assert_nothing_lost, wait_until_replicated
from harness.redis_faults import answer, load_saved, send
from harness.redis_service import RedisService

MakeCluster = Callable[..., RedisCluster]


def held_write(node: Node[RedisService]) -> socket.socket | None:
    connection = send(node.service, "INCR tries")
    if not select.select([connection], [], [], 0.3)[0]:
        return connection
    connection.close()
    return None


def test_writes_are_held_back_early_and_go_on_if_the_partition_heals(
    namespaces: Namespaces, make_cluster: MakeCluster,
) -> None:
    # The lease must outlast the hold, the healing and TCP's retries.
    cluster = make_cluster(RedisService, network=namespaces, settings={
        "coordination": {"session_timeout": "12s"}}).start()
    active = cluster.nodes[0]
    wait_until_ready(cluster)

    with undisturbed(cluster, active):
        namespaces.isolate(active.name)
        cluster.wait_until(lambda: "holding_writes" in active.logged_codes(), "it notices")
        held = cluster.wait_until(lambda: held_write(active), "a write gets no answer")
        assert active.is_active(), "the hold comes before the end of the lease"
        reason_while_held = active.reason_code()
        namespaces.heal()
        assert answer(held).startswith(b":")

    assert_nothing_lost(cluster, active)
    wait_until_replicated(cluster)
    assert reason_while_held == "holding_writes"
    wait_for_reason(cluster, active, "adopted", "promoted", "writes_resumed")


def test_what_a_partition_left_behind_is_counted_and_saved(
    namespaces: Namespaces, make_cluster: MakeCluster, processes: Processes,
) -> None:
    cluster = make_cluster(RedisService, network=namespaces, settings=BRISK).start()
    old = cluster.nodes[0]
    wait_until_ready(cluster)

    namespaces.isolate(old.name)
    new = cluster.settle(cluster.others(old))

    lost = cluster.traffic.acknowledged() - new.service.ids()
    assert lost, "no write was acknowledged in the partition"
    assert wait_for_entry(cluster, new, kind="failover")["left_behind"] != 0
    namespaces.heal()
    assert cluster.settle() is new
    discard = wait_for_entry(cluster, new, kind="discard")
    assert (discard["from"], discard["to"], discard["code"]) == (old.name, new.name, "data_saved")
    assert discard["left_behind"] >= sum(map(len, lost))
    assert lost <= load_saved(processes, discard["saved_path"]).ids()


@pytest.mark.bundled_only
def test_the_successor_demotes_a_redis_whose_sidecar_and_guard_died_together(
    make_cluster: MakeCluster,
) -> None:
    cluster = make_cluster(RedisService, settings=BRISK).start()
    old = cluster.nodes[0]
    wait_until_ready(cluster)
    ids = wait_until_replicated(cluster)

    old.sidecar.kill_tree()

    new = cluster.wait_for_active(cluster.others(old))
    assert old.service.info()["role"] == "slave"
    assert_holds(new, ids)


@pytest.mark.bundled_only
def test_the_active_demotes_a_redis_that_boots_as_a_primary_with_no_sidecar(
    make_cluster: MakeCluster,
) -> None:
    cluster = make_cluster(RedisService, settings=BRISK).start()
    stray = cluster.nodes[2]
    wait_until_ready(cluster)

    # Nothing can keep it from taking writes until it is noticed.
    with cluster.traffic.avoiding(stray):
        stray.power_off()
        stray.service.start(writable=True)
        cluster.wait_until(lambda: stray.service.info().get("role") == "slave", "it is demoted")

    drift = wait_for_entry(cluster, cluster.wait_for_active(), kind="drift")
    assert (drift["from"], drift["code"]) == (stray.name, "demoted_remotely")
