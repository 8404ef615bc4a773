"""The watchdog, against a mock device. The lease fencer is all that keeps two writers apart here."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from signal import SIGTERM

import pytest

from harness.cluster import Cluster
from harness.mock import MockService
from harness.node import Node
from harness.shim import Shim
from harness.watchdog import MockWatchdog
from harness.waiting import assert_stays, wait_until
from harness.zookeeper import kazoo_client

pytestmark = pytest.mark.bundled_only

HookCluster = Cluster[MockService]
Watched = Callable[..., tuple[HookCluster, MockWatchdog]]
DEVICE_TIMEOUT_SECONDS = 2


@pytest.fixture
def watched(make_cluster: Callable[..., HookCluster]) -> Iterator[Watched]:
    """A cluster, not yet started, in which one node has a watchdog and no kill hook."""
    with ExitStack() as stack:
        def make(mode: str = "required", index: int = 0, size: int = 3) -> tuple[HookCluster, MockWatchdog]:
            settings = {"coordination": {"session_timeout": "5s"}}
            cluster = make_cluster(MockService, size=size, settings=settings)
            node = cluster.nodes[index]
            del node.settings["hooks"]["kill"]
            return cluster, stack.enter_context(closing(MockWatchdog(node, mode)))

        yield make


def wait_until_counted_killable(cluster: HookCluster) -> None:
    with kazoo_client(cluster.hosts) as client:
        wait_until(lambda: json.loads(client.get(cluster.znode("ActiveBreadCrumb"))[0])["overrun_ms"] == 0,
                   "the breadcrumb asks for no wait beyond the lease")


def test_it_runs_from_before_a_promotion_until_after_the_demotion(watched: Watched) -> None:
    cluster, device = watched(index=1)
    alpha, bravo, _ = cluster.start().nodes
    assert not device.running
    bravo.service.make_slow("promote", 1)
    bravo.service.make_slow("demote", DEVICE_TIMEOUT_SECONDS + 0.5)

    handover = alpha.run_in_background("failover", "--to", bravo.name)
    wait_until(lambda: bravo.service.role == "active", "bravo is promoted")
    assert device.running and device.timeout == DEVICE_TIMEOUT_SECONDS
    assert handover.wait() == 0

    bravo.run_in_background("failover", "--to", alpha.name)
    wait_until(lambda: not device.running, "the watchdog is stopped")
    assert bravo.service.role == "standby" and not device.fired


@pytest.mark.parametrize("fate", ["killed", "frozen"])
def test_it_resets_a_host_that_lost_sidecar_and_guard(watched: Watched, fate: str) -> None:
    cluster, device = watched()
    old = cluster.start().nodes[0]
    wait_until_counted_killable(cluster)
    guard = wait_until(old.guard, "there is a guard")

    if fate == "killed":
        old.sidecar.kill_tree()
    else:
        guard.suspend()
        old.sidecar.freeze()

    cluster.wait_for_active(cluster.others(old))
    assert device.fired and not old.service.calls("demote")


@pytest.mark.parametrize("demote", ["sleep 3600", "true"], ids=["hangs", "changes_nothing"])
def test_it_fires_when_a_demotion_is_not_confirmed(watched: Watched, demote: str) -> None:
    cluster, device = watched()
    old = cluster.nodes[0]
    old.configure({"hooks": {"demote": demote}})
    cluster.start()
    wait_until_counted_killable(cluster)

    old.sidecar.freeze()

    new = cluster.wait_for_active(cluster.others(old))
    assert device.fired and device.stops == 0
    assert "fenced" in new.logged_codes()


def test_a_new_guard_takes_it_over_and_a_lone_guard_stops_it(watched: Watched) -> None:
    cluster, device = watched(size=1)
    (node,) = cluster.start().nodes

    wait_until(node.guard, "there is a guard").kill()

    assert_stays(lambda: device.running and not device.fired, "it is fed", 1.5 * DEVICE_TIMEOUT_SECONDS)
    assert node.is_active() and device.stops == 0

    node.sidecar.kill_tree()
    assert node.start_cleanup().wait() == 0

    wait_until(lambda: not device.running, "the watchdog is stopped")
    assert node.service.role == "standby"


@pytest.mark.parametrize("mode", ["required", "automatic"])
@pytest.mark.parametrize("flaw, cause", [
    ("missing", "No such file"), ("granted", " 3s"), ("no_magic_close", "magic close"),
])
def test_a_device_that_cannot_cover_the_lease(watched: Watched, mode: str, flaw: str, cause: str) -> None:
    cluster, device = watched(mode, size=1)
    (node,) = cluster.nodes
    if flaw == "missing":
        device.path.unlink()
    else:
        device.shim.set(flaw, 3)
    cluster.start_services()
    cluster.start_sidecars()

    if mode == "required":
        cluster.wait_for_reason(node, "promote_failed", quoting=cause)
        assert node.service.role == "standby" and not node.service.calls("promote")
    else:
        cluster.wait_for_active()
        cluster.wait_until(lambda: cause in node.sidecar.output(), "the log warns")
    wait_until(lambda: not device.running, "the watchdog is not left running")
    assert not device.fired


def test_the_ipmi_driver_covers_the_lease_without_advertising_magic_close(watched: Watched) -> None:
    cluster, device = watched(size=1)
    device.shim.set("no_magic_close", 1)
    device.shim.set("identity", "IPMI")

    (node,) = cluster.start().nodes

    assert node.is_active() and device.running and device.timeout == DEVICE_TIMEOUT_SECONDS


@pytest.fixture
def sleeper(make_cluster: Callable[..., HookCluster]) -> tuple[Node[MockService], Shim]:
    """A lone active whose lease and hooks outlast the test, unless its clock jumps."""
    cluster = make_cluster(MockService, size=1, settings={"coordination": {"session_timeout": "5m"}})
    (node,) = cluster.nodes
    node.configure({"hooks": {"timeout": "5m"}})
    shim = Shim(node)
    cluster.start()
    return node, shim


def test_a_suspend_counts_against_the_lease(sleeper: tuple[Node[MockService], Shim]) -> None:
    node, shim = sleeper
    node.sidecar.freeze()
    assert_stays(lambda: node.service.role == "active", "the lease holds", 0.5)

    shim.set("suspended_for", 200)

    wait_until(lambda: node.service.role == "standby", "the guard demotes")
    assert not node.service.calls("kill")


def test_a_suspend_is_noticed_while_no_timer_is_due(sleeper: tuple[Node[MockService], Shim]) -> None:
    node, shim = sleeper
    node.service.make_hang("demote")
    node.sidecar.signal(SIGTERM)
    wait_until(lambda: node.service.calls("demote"), "the guard waits for a hook, and takes no looks")
    node.sidecar.freeze()
    assert_stays(lambda: not node.service.calls("kill"), "the lease holds", 1.5)

    shim.set("suspended_for", 280)

    wait_until(lambda: node.service.calls("kill"), "the guard kills")


@pytest.mark.parametrize("mode, status", [("required", 2), ("automatic", 0)])
def test_check_knows_the_shortest_lease(watched: Watched, mode: str, status: int) -> None:
    cluster, device = watched(mode, size=1)
    (node,) = cluster.nodes
    node.configure({"coordination": {"session_timeout": "2499ms"}})
    result = node.run("check")
    assert result.returncode == status and "no watchdog can cover" in result.stderr

    node.configure({"coordination": {"session_timeout": "2500ms"}})
    assert f"{device.path}, {mode}, timeout 1s" in node.run_ok("check", "--print")
    assert not device.running
