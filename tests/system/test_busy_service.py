"""A Redis that is busy, full or unable to save is alive. Its role moves only if another would do better."""

import socket
from collections.abc import Callable

import pytest

from harness.node import Node
from harness.outcomes import (
    BRISK, assert_stays_active, undisturbed, wait_for_entry, wait_for_reason, wait_until_ready)
from harness.redis_data import RedisCluster, assert_holds, assert_nothing_lost, wait_until_replicated
from harness.redis_faults import answer, send, set_options
from harness.redis_service import RedisService

pytestmark = pytest.mark.bundled_only

MakeCluster = Callable[..., RedisCluster]

READS_FOR_TWO_SECONDS = (
    "local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end "
    "local done = now() + 2 while now() < done do end return 42")
READS_FOR_EVER = "while true do end"
WRITES_AND_NEVER_ENDS = "redis.call('SET', 'half', 'done') while true do end"


def start(make_cluster: MakeCluster, grace: str = "1s") -> RedisCluster:
    # By default, a replica that cannot save ends itself at the next write.
    cluster = set_options(make_cluster(RedisService, settings=BRISK), {
        "busy-reply-threshold": "100", "replica-ignore-disk-write-errors": "yes"})
    for node in cluster.nodes:
        node.configure({"health": {"grace": grace}, "hooks": {"timeout": "1s"}})
    wait_until_ready(cluster.start())
    return cluster


def run_script(node: Node[RedisService], script: str) -> socket.socket:
    return send(node.service, f'EVAL "{script}" 0')


def break_saving(node: Node[RedisService]) -> None:
    """It then answers MISCONF, as on a full disk."""
    dump = node.service.directory / "dump.rdb"
    dump.unlink(missing_ok=True)
    dump.mkdir()
    node.service.command("CONFIG", "SET", "save", "3600 1")
    node.service.command("BGSAVE", "SCHEDULE")


def test_a_slow_script_runs_to_its_end_and_again_under_a_pause(make_cluster: MakeCluster) -> None:
    cluster = start(make_cluster, grace="30s")
    active = cluster.nodes[0]

    with undisturbed(cluster, active):
        for command in ("resume", "pause"):
            active.run_ok(command)
            script = run_script(active, READS_FOR_TWO_SECONDS)
            assert answer(script) == b":42\r\n"

    assert "degraded" in active.logged_codes()
    assert_nothing_lost(cluster, active)


def test_an_endless_script_is_ended_each_time_it_is_resent_but_not_under_a_pause(
    make_cluster: MakeCluster,
) -> None:
    cluster = start(make_cluster)
    active = cluster.nodes[0]

    with undisturbed(cluster, active):
        for _ in range(2):
            assert answer(run_script(active, READS_FOR_EVER)).startswith(b"-ERR")
            wait_for_reason(cluster, active, "promoted")
        assert "relieving" in active.logged_codes()

        active.run_ok("pause")
        script = run_script(active, READS_FOR_EVER)
        wait_for_reason(cluster, active, "no_fit_successor")
        assert_stays_active(active)
        assert answer(send(active.service, "PING")).startswith(b"-BUSY")
        active.run_ok("resume")
        assert answer(script).startswith(b"-ERR")

    assert_nothing_lost(cluster, active)


def test_a_script_that_has_written_costs_a_kill_only_once_a_successor_waits(
    make_cluster: MakeCluster,
) -> None:
    cluster = start(make_cluster)
    old = cluster.nodes[0]
    ids = wait_until_replicated(cluster)
    old.run_ok("pause")

    with run_script(old, WRITES_AND_NEVER_ENDS):
        wait_for_reason(cluster, old, "no_fit_successor")
        assert_stays_active(old)
        assert old.service.process.running
        old.run_ok("resume")
        new = cluster.settle(cluster.others(old))

    assert not old.service.process.running
    kill = wait_for_entry(cluster, new, kind="kill")
    assert (kill["from"], kill["code"]) == (old.name, "killed_for_successor")
    assert all(node.service.process.running for node in cluster.others(old))
    assert_holds(new, ids)
    assert new.service.command("GET", "half") is None


def test_maxclients_causes_no_failover(make_cluster: MakeCluster) -> None:
    cluster = start(make_cluster)
    active = cluster.nodes[0]

    with undisturbed(cluster, active), send(active.service, "CONFIG SET maxclients 1") as admin:
        assert admin.recv(100) == b"+OK\r\n"
        wait_for_reason(cluster, active, "degraded")
        assert_stays_active(active)
        assert cluster.wait_for_active() is active, "the clients that are connected go on writing"
        admin.sendall(b"CONFIG SET maxclients 1000\r\n")
        wait_for_reason(cluster, active, "promoted")

    assert_nothing_lost(cluster, active)


def test_misconf_on_every_server_leaves_the_active_in_place(make_cluster: MakeCluster) -> None:
    cluster = start(make_cluster)
    active = cluster.nodes[0]

    with undisturbed(cluster, active):
        for node in reversed(cluster.nodes):
            break_saving(node)
            cluster.wait_until(lambda: node.status()["health"] == "degraded", f"{node} is degraded")
        wait_for_reason(cluster, active, "no_fit_successor")
        assert_stays_active(active)
        assert not active.doctor()["can_fail_over"]
        active.service.command("CONFIG", "SET", "save", "")

    assert_nothing_lost(cluster, active)


def test_misconf_on_the_active_alone_moves_the_role_with_no_loss(make_cluster: MakeCluster) -> None:
    cluster = start(make_cluster)
    old = cluster.nodes[0]

    break_saving(old)

    new = cluster.settle(cluster.others(old))
    assert_nothing_lost(cluster, new)
    assert old.service.process.running
    entry = wait_for_entry(cluster, new, kind="failover")
    assert (entry["code"], entry["left_behind"]) == ("unhealthy", 0)
