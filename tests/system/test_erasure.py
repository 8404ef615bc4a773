"""To follow an active erases a Redis, so a node whose data may be the only copy stays apart."""

from collections.abc import Callable

import pytest

from harness.namespaces import Namespaces
from harness.network import Network
from harness.node import Node
from harness.outcomes import (
    BRISK, WATCH_SECONDS, undisturbed, wait_for_entry, wait_for_finding, wait_for_reason, wait_until_ready)
from harness.processes import Processes
from harness.redis_data import RedisCluster, assert_holds, wait_until_holds, wait_until_replicated
from harness.redis_faults import (
    AOF, cut_power, is_detached, load_saved, replace_host, set_options, wait_for_aof)
from harness.redis_service import RedisService
from harness.tanist import Tanist
from harness.waiting import assert_stays

pytestmark = pytest.mark.bundled_only

MakeCluster = Callable[..., RedisCluster]


def assert_keeps(service: RedisService, ids: set[str]) -> None:
    assert ids
    assert_stays(lambda: ids <= service.ids(), f"{service.node} keeps its data", WATCH_SECONDS)


def test_replicas_that_had_stopped_replicating_wait_for_the_actives_aof(make_cluster: MakeCluster) -> None:
    cluster = set_options(make_cluster(RedisService, settings=BRISK), AOF).start()
    active, *replicas = cluster.nodes
    wait_until_ready(cluster)

    for node in replicas:
        node.service.command("CONFIG", "SET", "masteruser", "nobody", "masterauth", "mistyped")
        node.service.command("CLIENT", "KILL", "TYPE", "master")

    for node in replicas:
        cluster.wait_until(
            lambda: "WRONGPASS" in wait_for_finding(cluster, node, "not_yet_following")["text"],
            "the doctor quotes the error of Redis")
        wait_for_finding(cluster, node, "not_replicating")
    active.service.process.kill()
    ids = cluster.traffic.acknowledged()
    assert all(ids - node.service.ids() for node in replicas)
    for node in replicas:
        wait_for_reason(cluster, node, "not_replicating")
        assert node.status()["awaited"] == active.name

    active.revive()

    assert cluster.wait_for_active() is active
    assert_holds(active, ids)


def test_a_standby_that_is_cut_off_from_everything_detaches(
    namespaces: Namespaces, make_cluster: MakeCluster,
) -> None:
    cluster = make_cluster(RedisService, network=namespaces, settings=BRISK).start()
    active, _, standby = cluster.nodes
    wait_until_ready(cluster)
    ids = wait_until_replicated(cluster)

    namespaces.isolate(standby.name)

    cluster.wait_until(lambda: is_detached(standby), "it leaves an upstream that may come back as a stranger")
    assert_holds(standby, ids)
    namespaces.heal()
    wait_until_holds(cluster, standby, cluster.settle().service.ids())


def test_the_last_copy_outlives_two_replaced_hosts_and_leads_when_told_to(
    namespaces: Namespaces, make_cluster: MakeCluster, processes: Processes,
) -> None:
    token = processes.directory / "token"
    token.write_text("lets-the-test-give-orders-from-another-host")
    settings = {**BRISK, "status": {"token_file": str(token)}, "failover": {"handover_timeout": "1s"}}
    cluster = set_options(make_cluster(RedisService, network=namespaces, settings=settings), AOF).start()
    *replaced, survivor = cluster.nodes
    wait_until_ready(cluster)
    wait_for_aof(cluster)
    ids = wait_until_replicated(cluster)
    # The empty hosts found a new cluster, whose epochs begin again.
    cluster.traffic.stop()
    cluster.traffic.assert_safe()
    cluster.traffic.claims.clear()

    namespaces.isolate(survivor.name)
    cut_power(replaced)
    for node in replaced:
        replace_host(node)
    founder = cluster.wait_until(lambda: next(filter(Node.is_active, replaced), None), "an empty host leads")
    founder.service.command("SADD", "ids", "written-meanwhile")
    namespaces.heal()

    wait_for_reason(cluster, survivor, "other_cluster")
    assert_keeps(survivor.service, ids)
    survivor.power_off()
    survivor.revive()
    wait_for_reason(cluster, survivor, "other_cluster")
    assert_keeps(survivor.service, ids)

    survivor.run_ok("failover", "--to", survivor.name, "--allow-data-loss")

    for node in replaced:
        cluster.wait_for_standby(node, survivor)
        wait_until_holds(cluster, node, ids)
    discard = wait_for_entry(cluster, survivor, kind="discard", code="data_saved", **{"from": founder.name})
    assert load_saved(processes, discard["saved_path"]).ids() == {"written-meanwhile"}


def test_a_node_with_another_clusters_state_stays_apart(
    make_cluster: MakeCluster, processes: Processes, tanist: Tanist,
) -> None:
    cluster = make_cluster(RedisService, settings=BRISK).start()
    stranger = Node(RedisService("delta", processes, Network()), processes, tanist, Network())
    stranger.configure({**BRISK, "cluster": cluster.name})
    stranger.service.start(writable=True)
    stranger.service.command("SADD", "ids", "of-another-cluster")
    stranger.start_sidecar()
    cluster.wait_until(stranger.is_active, "it leads a cluster of its own")
    stranger.sidecar.stop()

    with undisturbed(cluster, cluster.nodes[0]):
        stranger.configure({"coordination": {"connect": cluster.hosts, "session_timeout": "2s"}})
        stranger.start_sidecar()
        wait_for_reason(cluster, stranger, "other_cluster")
        assert_keeps(stranger.service, {"of-another-cluster"})

    assert not stranger.is_standby()


def test_a_wrong_port_in_service_address_leaves_another_applications_redis_alone(
    make_cluster: MakeCluster, processes: Processes,
) -> None:
    other = RedisService("other-application", processes, Network())
    other.start(writable=True)
    other.command("SADD", "ids", "theirs")
    cluster = make_cluster(RedisService, settings=BRISK)
    alpha, bravo, mistyped = cluster.nodes
    mistyped.configure({"service": {"address": str(other.address)}})
    cluster.start_services()
    for node in (alpha, bravo):
        node.start_sidecar()
    assert cluster.settle([alpha, bravo]) is alpha

    mistyped.start_sidecar()

    wait_for_finding(cluster, mistyped, "wrong_service", "warning")
    alpha.run_ok("failover")
    assert cluster.settle([alpha, bravo]) is bravo
    assert_keeps(other, {"theirs"})
    assert mistyped.sidecar.stop() == 0
    assert other.info()["role"] == "master" and other.ids() == {"theirs"}
