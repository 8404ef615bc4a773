"""Sidecars that are frozen, stopped, doubled or misconfigured, and fencers that do not work."""

import signal
from collections.abc import Callable

import pytest

from harness.cluster import SESSION_TIMEOUT_SECONDS, Cluster
from harness.mock import MockService
from harness.network import Network
from harness.node import Node
from harness.processes import Processes
from harness.tanist import Tanist
from harness.waiting import assert_stays

HookCluster = Cluster[MockService]
MakeCluster = Callable[..., HookCluster]


def logged_by(nodes: list[Node[MockService]]) -> set[str]:
    return {code for node in nodes for code in node.logged_codes()}


@pytest.mark.bundled_only
def test_fencers_that_hang_or_exit_127_give_way_to_the_next(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService)
    for node in cluster.nodes:
        node.configure({"fencing": [
            {"command": "sleep 3600", "timeout": "500ms"}, {"command": "true && no-such-helper"},
            {"command": node.service.hook("fence")}]})
    old = cluster.start().nodes[0]

    old.sidecar.kill_tree()

    new = cluster.wait_for_active(cluster.others(old))
    assert not old.service.process.running
    failures = [line for line in new.sidecar.output().splitlines() if line.endswith("[fencer_failed]")]
    assert "500ms" in failures[0] and "127" in failures[1]


@pytest.mark.bundled_only
def test_check_refuses_a_fencer_that_is_not_installed(make_cluster: MakeCluster) -> None:
    (node,) = make_cluster(MockService, size=1).nodes
    for command in (["no-such-fencer"], "./no-such-fencer --off"):
        node.configure({"fencing": [{"command": command}]})
        result = node.run("check")
        assert result.returncode == 2 and "no-such-fencer" in result.stderr


def test_a_sidecar_that_wakes_to_a_free_lock_does_not_win_with_old_data(make_cluster: MakeCluster) -> None:
    # The guard must have the time to demote: a service that it kills is no candidate at all.
    cluster = make_cluster(MockService, settings={
        "failover": {"max_lag": 10}, "coordination": {"session_timeout": "6s"}}).start()
    old = cluster.nodes[0]
    old.configure({"node": {"priority": 200}})
    old.sidecar.signal(signal.SIGHUP)
    cluster.wait_until(lambda: old.status().get("priority") == 200, "it has the highest priority")
    old.sidecar.freeze()
    second = cluster.settle(cluster.others(old))
    (third,) = set(cluster.nodes) - {old, second}
    for node in (second, third):
        node.service.set_position(100)
    cluster.wait_until(lambda: all(node.status().get("position") == 100 for node in (second, third)),
                       "the new writes are known")

    second.sidecar.freeze()
    cluster.wait_until(lambda: second.service.role == "standby", "the second active's lease runs out")
    old.sidecar.thaw()

    assert cluster.settle([old, third]) is third
    assert not old.service.calls("promote")


def test_a_winner_frozen_while_it_fences_does_not_promote_on_waking(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService)
    alpha, bravo, charlie = cluster.nodes
    # Its parent is the sidecar.
    bravo.configure({"node": {"priority": 200}, "fencing": [{"command": "kill -STOP $PPID; touch frozen"}]})
    cluster.start()

    alpha.sidecar.kill()
    cluster.wait_until((bravo.directory / "frozen").exists, "bravo is frozen")
    alpha.configure({"node": {"priority": 0}})
    alpha.start_sidecar()
    cluster.wait_for_active([charlie])
    bravo.sidecar.thaw()

    assert cluster.settle() is charlie
    assert not bravo.service.calls("promote")


@pytest.fixture
def twin_of(processes: Processes, tanist: Tanist) -> Callable[[Node[MockService]], Node[MockService]]:
    """Another host with its own service and state, which was given the node's name."""
    def make(original: Node[MockService]) -> Node[MockService]:
        twin = Node(MockService("twin", processes, Network()), processes, tanist, Network())
        twin.service.start()
        twin.configure({"cluster": original.settings["cluster"], "node": {"name": original.name}})
        return twin

    return make


def test_a_twin_is_refused_while_the_original_lives(
    hook_cluster: HookCluster, twin_of: Callable[..., Node[MockService]],
) -> None:
    cluster, alpha = hook_cluster, hook_cluster.nodes[0]
    epoch, twin = cluster.epoch(alpha), twin_of(alpha)
    coordination = {"connect": cluster.hosts, "session_timeout": f"{SESSION_TIMEOUT_SECONDS}s"}

    for state_dir, refusal in ((twin.state_dir, "[twin_refused]"), (alpha.state_dir, str(alpha.state_dir))):
        twin.configure({"coordination": coordination, "node": {"state_dir": str(state_dir)}})
        twin.start_sidecar()
        assert twin.sidecar.wait() != 0
        assert refusal in twin.sidecar.output()

    assert cluster.settle() is alpha and cluster.epoch(alpha) == epoch
    assert alpha.service.role_changes() == twin.service.role_changes() == 0


def test_a_twin_of_a_dead_sidecar_must_still_fence_it(
    make_cluster: MakeCluster, twin_of: Callable[..., Node[MockService]],
) -> None:
    cluster = make_cluster(MockService, settings={"node": {"priority": 0}})
    alpha = cluster.nodes[0]
    alpha.configure({"node": {"priority": 100}})
    twin = twin_of(cluster.start().nodes[0])
    twin.configure({
        "coordination": {"connect": cluster.hosts, "session_timeout": f"{SESSION_TIMEOUT_SECONDS}s"},
        "fencing": [{"command": twin.service.hook("fence")}]})

    alpha.sidecar.kill_tree()
    twin.start_sidecar()

    cluster.wait_until(twin.is_active, "the twin is active")
    assert twin.service.calls("fence") and not alpha.service.process.running


@pytest.mark.bundled_only
def test_a_standby_with_a_mistyped_cluster_name_is_not_promoted(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService)
    alpha, bravo, charlie = cluster.nodes
    bravo.configure({"cluster": "odrers"})
    cluster.start_services()
    cluster.start_sidecars()

    assert cluster.settle([alpha, charlie]) is alpha
    cluster.wait_for_reason(bravo, "lone_standby", quoting="odrers")
    assert_stays(lambda: not bravo.service.calls("promote"), "it is not promoted", SESSION_TIMEOUT_SECONDS)


def test_sigterm_waits_for_a_slow_demote_and_needs_no_fencing(hook_cluster: HookCluster) -> None:
    cluster, old = hook_cluster, hook_cluster.nodes[0]
    old.service.make_slow("demote", 1.25 * SESSION_TIMEOUT_SECONDS)

    assert old.sidecar.stop() == 0

    cluster.settle(cluster.others(old))
    assert old.service.role == "standby" and not old.service.calls("kill")
    assert "fencing" not in logged_by(cluster.others(old))


def test_sigkill_half_way_through_a_shutdown_leads_to_fencing(hook_cluster: HookCluster) -> None:
    cluster, old = hook_cluster, hook_cluster.nodes[0]
    old.service.make_slow("demote", 2 * SESSION_TIMEOUT_SECONDS)
    old.sidecar.signal(signal.SIGTERM)
    cluster.wait_until(lambda: old.service.calls("demote"), "the demotion has begun")

    old.sidecar.kill()

    cluster.settle(cluster.others(old))
    assert "fenced" in logged_by(cluster.others(old))


def test_a_restarted_sidecar_first_demotes_what_the_last_one_left_active(make_cluster: MakeCluster) -> None:
    # The demotion has a quarter of the session timeout before the kill.
    cluster = make_cluster(MockService, settings={
        "fencing": [{"peer": {"timeout": "1s"}}], "coordination": {"session_timeout": "8s"}}).start()
    old = cluster.nodes[0]
    epoch = cluster.epoch(old)

    old.sidecar.kill_tree()
    old.start_sidecar()

    assert cluster.epoch(cluster.settle()) > epoch
    assert old.service.calls("demote")
