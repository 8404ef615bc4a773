"""An ensemble that stops, restarts, moves or grants less than it was asked for."""

import datetime
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from harness.cluster import SESSION_TIMEOUT_SECONDS, Cluster
from harness.ensemble import Engine, Ensemble
from harness.mock import MockService
from harness.ports import LOOPBACK
from harness.processes import Processes
from harness.shim import Shim
from harness.tanist import Tanist
from harness.waiting import assert_stays

HookCluster = Cluster[MockService]
MakeEnsemble = Callable[..., Ensemble]
ClusterOn = Callable[..., HookCluster]


@pytest.fixture
def cluster_on(processes: Processes, tanist: Tanist, make_ensemble: MakeEnsemble) -> Iterator[ClusterOn]:
    """Two sidecars, not yet started, that connect to the given ensemble."""
    with ExitStack() as stack:
        def make(ensemble: Ensemble, **coordination: Any) -> HookCluster:
            return stack.enter_context(Cluster(
                processes, tanist, MockService, ensemble, size=2, settings={"coordination": coordination}))

        yield make


def test_the_deadline_follows_the_granted_timeout(
    engine: Engine, make_ensemble: MakeEnsemble, cluster_on: ClusterOn,
) -> None:
    ensemble = make_ensemble(engine, settings={"maxSessionTimeout": 1000 * SESSION_TIMEOUT_SECONDS})
    # What it asks for is longer than any wait in a test.
    cluster = cluster_on(ensemble, session_timeout="5m").start()
    alpha, bravo = cluster.nodes

    alpha.sidecar.freeze()

    cluster.wait_for_active([bravo])
    assert alpha.service.role == "standby"


def test_a_granted_timeout_too_small_to_demote_in_is_refused(
    engine: Engine, make_ensemble: MakeEnsemble, cluster_on: ClusterOn,
) -> None:
    cluster = cluster_on(make_ensemble(engine, settings={"minSessionTimeout": 400, "maxSessionTimeout": 900}))
    cluster.start_services()
    cluster.start_sidecars()

    for node in cluster.nodes:
        cluster.wait_for_reason(node, "lease_too_short", quoting="900ms")
    assert not cluster.traffic.claims and not any(node.service.calls("promote") for node in cluster.nodes)


def test_the_active_demotes_without_a_quorum_and_one_returns_with_it(
    engine: Engine, make_ensemble: MakeEnsemble, cluster_on: ClusterOn,
) -> None:
    ensemble = make_ensemble(engine, size=3)
    cluster = cluster_on(ensemble).start()
    old = cluster.nodes[0]
    epoch = cluster.epoch(old)

    def nobody_is_active() -> bool:
        return all(node.service.role == "standby" and node.http("/primary").code == 503
                   for node in cluster.nodes)

    for member in ensemble.members[:2]:
        member.kill()
    cluster.wait_until(nobody_is_active, "the active steps down")
    ensemble.kill()
    assert_stays(nobody_is_active, "nobody is active", 2 * SESSION_TIMEOUT_SECONDS)
    ensemble.start()

    assert cluster.epoch(cluster.settle()) > epoch


def test_restarting_each_member_in_turn_runs_no_role_hook(
    engine: Engine, make_ensemble: MakeEnsemble, cluster_on: ClusterOn,
) -> None:
    ensemble = make_ensemble(engine, size=3)
    lease = 10 if engine is Engine.APACHE else SESSION_TIMEOUT_SECONDS
    cluster = cluster_on(ensemble, session_timeout=f"{lease}s").start()
    active, leader = cluster.nodes[0], ensemble.wait_for_leader()
    epoch = cluster.epoch(active)

    for member in sorted(ensemble.members, key=lambda member: member is not leader):
        member.kill()
        ensemble.wait_for_leader()
        member.start()
        ensemble.wait_for_leader()

    assert_stays(active.is_active, "it keeps its lease", 0.6 * lease)
    assert cluster.epoch(active) == epoch
    assert [node.service.role_changes() for node in cluster.nodes] == [0, 0]


@pytest.mark.bundled_only
def test_a_name_that_is_slow_then_unknown_then_moved_disturbs_nothing(
    engine: Engine, make_ensemble: MakeEnsemble, cluster_on: ClusterOn,
) -> None:
    ensemble = make_ensemble(engine, size=3)
    steady, moving, _ = sorted(ensemble.members, key=lambda member: member.mode() == "leader")
    lease = 8  # It must outlast a restart of the only member in reach, also on a busy machine.
    cluster = cluster_on(ensemble, session_timeout=f"{lease}s")
    active = cluster.nodes[0]
    shim = Shim(active)
    shim.set("moving.test", "slow")
    active.configure({"coordination": {"connect": f"moving.test:{moving.address.port},{steady.address}"}})
    cluster.start()

    # Each restart makes it try the name again.
    for answer in ("slow", "unknown", "127.0.0.2"):
        shim.set("moving.test", answer)
        steady.kill()
        steady.start()
        ensemble.wait_for_leader()
        assert_stays(active.is_active, f"it is active while the name is {answer}", 0.7 * lease)
    shim.set("moving.test", LOOPBACK)
    steady.kill()

    assert_stays(active.is_active, "it finds the new address", 0.7 * lease)
    assert [node.service.role_changes() for node in cluster.nodes] == [0, 0]


@pytest.mark.bundled_only
def test_steps_of_the_wall_clock_change_no_role(make_cluster: Callable[..., HookCluster]) -> None:
    cluster = make_cluster(MockService)
    shims = [Shim(node) for node in cluster.nodes]
    active = cluster.start().nodes[0]

    for step in (3600, -3600):
        for shim, sign in zip(shims, (1, -1, 1)):
            shim.set("clock_step", sign * step)
        assert_stays(active.is_active, "it keeps its lease", SESSION_TIMEOUT_SECONDS)

    assert [node.service.role_changes() for node in cluster.nodes] == [0, 0, 0]
    active.sidecar.signal(signal.SIGHUP)
    cluster.wait_until(lambda: "Reloaded" in active.sidecar.output(), "it writes to its log")
    stamps = re.findall(r"^\d{4}-\d\d-\d\d.\d\d:\d\d:\d\d", active.sidecar.output(), re.M)
    first, last = (datetime.datetime.fromisoformat(stamps[index]) for index in (0, -1))
    assert last < first, "the sidecar never saw the step"
