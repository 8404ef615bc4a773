"""Hooks that take seconds, as a JVM does, and a reload in the middle of a handover."""

import shlex
import signal
from collections.abc import Callable
from typing import Any

import pytest
import redis

from harness.cluster import SESSION_TIMEOUT_SECONDS, Cluster
from harness.mock import MockService
from harness.node import Node
from harness.outcomes import wait_for_entry, wait_for_finding, wait_until_ready
from harness.redis_data import RedisCluster, assert_nothing_lost
from harness.waiting import assert_stays

pytestmark = pytest.mark.bundled_only


def test_slow_hooks_are_a_problem_for_the_lease_and_none_for_a_handover(
    make_cluster: Callable[..., Cluster[MockService]],
) -> None:
    cluster = make_cluster(MockService, settings={"failover": {"handover_timeout": "1s"}}).start()
    alpha, bravo, _ = cluster.nodes
    wait_until_ready(cluster)

    for node in cluster.nodes:
        for hook in ("promote", "demote", "role", "position"):
            node.service.make_slow(hook, 1.5)

    wait_for_finding(cluster, alpha, "hooks_too_slow")
    cluster.wait_until(lambda: "eligible" in bravo.finding_codes(node=bravo.name), "bravo is eligible")
    alpha.run_ok("failover", "--to", bravo.name)
    assert cluster.wait_for_active() is bravo
    assert wait_for_entry(cluster, bravo, kind="handover")["left_behind"] == 0
    assert not any(node.service.calls("kill") for node in cluster.nodes)


def reload(cluster: Cluster[Any], node: Node[Any], settings: dict[str, Any]) -> None:
    """A new priority shows when it is done."""
    priority = node.status()["priority"] + 1
    node.configure({**settings, "node": {"priority": priority}})
    node.sidecar.signal(signal.SIGHUP)
    cluster.wait_until(lambda: node.status()["priority"] == priority, f"{node} has reloaded")


def test_a_reload_during_a_drain_lets_the_handover_end_as_it_began(
    make_cluster: Callable[..., Cluster[MockService]],
) -> None:
    cluster = make_cluster(MockService, settings={
        "failover": {"handover_timeout": "60s", "max_delay": "60s"}})
    alpha, bravo, _ = cluster.nodes
    last_write = "echo 100 >service/position"
    alpha.configure({"hooks": {"demote": f"{last_write}; {shlex.join(alpha.service.hook('demote'))}"}})
    cluster.start()
    command = alpha.run_in_background("failover", "--to", bravo.name)
    cluster.wait_until(lambda: alpha.service.role == "standby", "writes have stopped")

    reload(cluster, alpha, {"failover": {"handover_timeout": "100ms"}})

    assert_stays(lambda: alpha.reason_code() == "draining", "alpha waits for bravo", SESSION_TIMEOUT_SECONDS)
    bravo.service.set_position(100)
    assert command.wait() == 0
    assert cluster.wait_for_active() is bravo
    assert wait_for_entry(cluster, bravo, kind="handover")["left_behind"] == 0


def test_redis_is_paused_for_as_long_as_a_reloaded_handover_timeout(redis_cluster: RedisCluster) -> None:
    alpha = redis_cluster.nodes[0]
    reload(redis_cluster, alpha, {"failover": {"handover_timeout": "50s"}})
    alpha.service.command("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-max-len", 100_000)

    alpha.run_ok("failover")

    with redis.Redis(*alpha.service.address) as client:
        commands = [entry["command"].split() for entry in client.slowlog_get(100_000)]
    pauses = [int(words[2]) for words in commands if words[:2] == [b"CLIENT", b"PAUSE"]]
    assert pauses and min(pauses) > 50_000
    assert_nothing_lost(redis_cluster, redis_cluster.settle())
