"""Rights that are taken away, and passwords that change, under a running cluster."""

import signal
from collections.abc import Callable
from pathlib import Path

import pytest

from harness.outcomes import (
    BRISK, assert_stays_active, undisturbed, wait_for_finding, wait_for_reason, wait_until_ready)
from harness.redis_data import RedisCluster, assert_nothing_lost
from harness.redis_faults import set_options
from harness.redis_service import RedisService

pytestmark = pytest.mark.bundled_only

MakeCluster = Callable[..., RedisCluster]

OLD = "the-secret-of-last-year"
NEW = "the-secret-of-this-year"


@pytest.fixture
def secret(tmp_path: Path) -> Path:
    path = tmp_path / "secret"
    path.touch(0o600)
    path.write_text(OLD)
    return path


@pytest.fixture
def cluster(make_cluster: MakeCluster, secret: Path) -> RedisCluster:
    """The sidecars have a user of their own, and one secret is both its password and the status token."""
    cluster = make_cluster(RedisService, settings={
        **BRISK, "service": {"user": "tanist", "password_file": str(secret)},
        "status": {"token_file": str(secret)}})
    cluster.start_services()
    change_user(cluster, "on", f">{OLD}", "+@all", "~*")
    cluster.start_sidecars()
    assert cluster.settle() is cluster.nodes[0]
    wait_until_ready(cluster)
    return cluster


def change_user(cluster: RedisCluster, *rules: str) -> None:
    for node in cluster.nodes:
        node.service.command("ACL", "SETUSER", "tanist", *rules)


def reload_all(cluster: RedisCluster) -> None:
    for node in cluster.nodes:
        node.sidecar.signal(signal.SIGHUP)

    def takes(token: str) -> list[int]:
        headers = {"Authorization": f"Bearer {token}"}
        return [node.http("/resume", "POST", headers).code for node in cluster.nodes]

    cluster.wait_until(lambda: takes(NEW) == [200] * 3, "every sidecar takes the new token")
    assert takes(OLD) == [401] * 3


def assert_hands_over(cluster: RedisCluster) -> None:
    alpha, bravo, _ = cluster.nodes
    wait_until_ready(cluster)
    alpha.run_ok("failover", "--to", bravo.name)
    assert cluster.settle() is bravo
    assert_nothing_lost(cluster, bravo)


def test_an_acl_that_denies_replicaof_refuses_a_handover_from_that_moment(cluster: RedisCluster) -> None:
    active = cluster.nodes[0]

    with undisturbed(cluster, active):
        change_user(cluster, "-replicaof")
        assert active.run("failover").returncode == 1
        for node in cluster.nodes:
            wait_for_finding(cluster, node, "commands_denied")
        assert active.run("failover").returncode == 1

    change_user(cluster, "+replicaof")
    assert_hands_over(cluster)


def test_a_successor_that_has_just_lost_replicaof_is_not_killed(cluster: RedisCluster) -> None:
    alpha, bravo, _ = cluster.nodes

    bravo.service.command("ACL", "SETUSER", "tanist", "-replicaof")
    assert alpha.run("failover", "--to", bravo.name).returncode == 1

    assert_nothing_lost(cluster, cluster.settle(cluster.others(bravo)))
    assert all(node.service.process.running for node in cluster.nodes)


def test_a_renamed_replicaof_is_named_and_nothing_is_touched(
    make_cluster: MakeCluster, tmp_path: Path,
) -> None:
    included = tmp_path / "renamed.conf"
    included.write_text('rename-command REPLICAOF ""\n')
    cluster = set_options(make_cluster(RedisService, settings=BRISK), {"include": str(included)})
    primary, *replicas = cluster.nodes
    cluster.start_services()
    cluster.start_sidecars()

    for node in cluster.nodes:
        wait_for_reason(cluster, node, "commands_denied")
    assert primary.run("failover").returncode == 1
    assert not primary.doctor()["can_fail_over"]

    assert all(node.service.follows(primary.service.address) for node in replicas)
    count = cluster.traffic.count(primary)
    cluster.wait_until(lambda: cluster.traffic.count(primary) > count, "the primary still takes writes")


def test_a_password_and_a_token_are_rotated_with_sighup(cluster: RedisCluster, secret: Path) -> None:
    with undisturbed(cluster, cluster.nodes[0]):
        change_user(cluster, f">{NEW}")
        secret.write_text(NEW)
        reload_all(cluster)
        change_user(cluster, f"<{OLD}")
        for node in cluster.nodes:
            node.service.command("CLIENT", "KILL", "USER", "tanist")

    assert_hands_over(cluster)
    assert not any(word in node.sidecar.output() for node in cluster.nodes for word in (OLD, NEW))


def test_a_password_that_is_rotated_without_sighup_demotes_nobody(
    cluster: RedisCluster, secret: Path,
) -> None:
    active = cluster.nodes[0]

    with undisturbed(cluster, active):
        change_user(cluster, f">{NEW}", f"<{OLD}")
        wait_for_reason(cluster, active, "degraded")
        assert_stays_active(active)
        assert not active.doctor()["can_fail_over"]
        secret.write_text(NEW)
        reload_all(cluster)

    assert_hands_over(cluster)
