"""Plain hooks and the command fencer, around a mock service."""

from collections.abc import Callable

import pytest

from harness.cluster import SESSION_TIMEOUT_SECONDS, Cluster
from harness.mock import MockService
from harness.waiting import assert_stays

HookCluster = Cluster[MockService]


@pytest.fixture
def fenced_cluster(make_cluster: Callable[..., HookCluster]) -> HookCluster:
    """Its only fencer is a command that kills the target's service."""
    cluster = make_cluster(MockService)
    for node in cluster.nodes:
        node.configure({"fencing": [{"command": node.service.hook("fence")}]})
    return cluster.start()


def test_hooks_get_their_values_in_the_environment(hook_cluster: HookCluster) -> None:
    cluster = hook_cluster
    alpha, bravo, charlie = cluster.nodes

    alpha.run_ok("failover", "--to", bravo.name)

    assert cluster.settle() is bravo
    assert bravo.service.calls("promote")[-1].items() >= {
        "TANIST_CLUSTER": cluster.name, "TANIST_NODE": "bravo", "TANIST_EPOCH": str(cluster.epoch(bravo)),
    }.items()
    assert alpha.service.calls("demote")[-1]["TANIST_NODE"] == "alpha"
    assert charlie.service.calls("follow")[-1].items() >= {
        "TANIST_NODE": "charlie", "TANIST_ACTIVE_NODE": "bravo",
        "TANIST_ACTIVE_HOST": bravo.service.address.host,
        "TANIST_ACTIVE_PORT": str(bravo.service.address.port),
    }.items()
    assert not alpha.service.calls("kill")


def test_a_failed_health_check_fails_over_to_the_highest_priority(
    make_cluster: Callable[..., HookCluster],
) -> None:
    cluster = make_cluster(MockService)
    alpha, _, charlie = cluster.nodes
    charlie.configure({"node": {"priority": 200}})
    cluster.start()

    alpha.service.process.kill()

    assert cluster.settle(cluster.others(alpha)) is charlie
    assert alpha.http("/health").code == 503


def test_the_command_fencer_stops_a_service_that_lost_sidecar_and_guard(fenced_cluster: HookCluster) -> None:
    cluster, old = fenced_cluster, fenced_cluster.nodes[0]

    old.sidecar.kill_tree()

    new = cluster.wait_for_active(cluster.others(old))
    assert not old.service.process.running
    assert new.service.calls("fence")[-1].items() >= {
        "TANIST_CLUSTER": cluster.name, "TANIST_NODE": new.name, "TANIST_TARGET_NODE": old.name,
        "TANIST_TARGET_HOST": old.service.address.host, "TANIST_TARGET_PORT": str(old.service.address.port),
    }.items()


def test_nobody_is_promoted_until_a_fencer_succeeds(fenced_cluster: HookCluster) -> None:
    cluster, old = fenced_cluster, fenced_cluster.nodes[0]
    standbys = cluster.others(old)
    for node in standbys:
        node.service.make_fail("fence")

    old.sidecar.kill_tree()

    def blocked() -> bool:
        statuses = [node.status() for node in standbys]
        return any(one.get("reason_code") == "cannot_fence" and old.name in one["reason"] for one in statuses)

    cluster.wait_until(lambda: sum(len(node.service.calls("fence")) for node in standbys) >= 2,
                       "fencing is tried again")
    cluster.wait_until(blocked, "/status says who cannot be fenced")
    assert_stays(lambda: not any(node.service.calls("promote") for node in standbys), "nobody is promoted",
                 SESSION_TIMEOUT_SECONDS)

    for node in standbys:
        node.service.mend("fence")

    cluster.settle(standbys)
    assert not old.service.process.running


@pytest.mark.parametrize("spoil", [MockService.make_hang, MockService.make_fail], ids=["hangs", "fails"])
def test_the_guard_kills_a_service_whose_demote_is_broken(
    hook_cluster: HookCluster, spoil: Callable[[MockService, str], None],
) -> None:
    cluster, old = hook_cluster, hook_cluster.nodes[0]
    spoil(old.service, "demote")

    old.sidecar.kill()

    cluster.settle(cluster.others(old))
    assert old.service.calls("demote") and old.service.calls("kill")
    assert not old.service.process.running


def test_a_demote_that_hangs_at_shutdown_gets_the_kill_hook(make_cluster: Callable[..., HookCluster]) -> None:
    cluster = make_cluster(MockService, settings={"hooks": {"timeout": "2s"}}).start()
    old = cluster.nodes[0]
    old.service.make_hang("demote")

    old.sidecar.stop()

    cluster.settle(cluster.others(old))
    assert old.service.calls("kill")
    assert not old.service.process.running


def test_a_promote_may_take_longer_than_the_lease(hook_cluster: HookCluster) -> None:
    alpha, bravo, _ = hook_cluster.nodes
    bravo.service.make_slow("promote", 1.25 * SESSION_TIMEOUT_SECONDS)

    alpha.run_ok("failover", "--to", bravo.name)

    assert hook_cluster.settle() is bravo
    assert len(bravo.service.calls("promote")) == 1


def test_a_winner_whose_promote_fails_gives_way(make_cluster: Callable[..., HookCluster]) -> None:
    cluster = make_cluster(MockService)
    alpha, bravo, charlie = cluster.nodes
    bravo.configure({"node": {"priority": 200}})
    cluster.start()
    bravo.service.make_fail("promote")

    alpha.service.process.kill()

    assert cluster.wait_for_active([bravo, charlie]) is charlie
    assert bravo.service.calls("promote")
