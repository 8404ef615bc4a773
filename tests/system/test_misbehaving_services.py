"""Services, hooks and health checks that misbehave. The ensemble's engine plays no part in these."""

import fcntl
import os
import shlex
import signal
import socket
import stat
from collections.abc import Callable

import psutil
import pytest

from harness.cluster import SESSION_TIMEOUT_SECONDS, Cluster
from harness.mock import MockService
from harness.processes import Processes
from harness.redis_service import RedisService
from harness.tanist import Tanist
from harness.waiting import assert_stays, wait_until

pytestmark = pytest.mark.bundled_only

HookCluster = Cluster[MockService]
MakeCluster = Callable[..., HookCluster]
FLIPS = 50


def is_gone(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


def test_roles_that_drift_are_put_right(hook_cluster: HookCluster) -> None:
    cluster, alpha = hook_cluster, hook_cluster.nodes[0]
    epoch = cluster.epoch(alpha)

    alpha.service.set_role("standby")

    cluster.wait_until(lambda: "role_drifted" in alpha.logged_codes(), "alpha sees the drift")
    active = cluster.settle()
    assert cluster.epoch(active) > epoch
    epoch, stray = cluster.epoch(active), cluster.others(active)[-1]

    # Nothing can stop a service that was promoted by hand from taking writes until it is noticed.
    with cluster.traffic.avoiding(stray):
        stray.service.process.kill()
        stray.service.start(writable=True)
        cluster.wait_until(lambda: stray.is_active() or stray.service.role == "standby", "it is demoted")
        assert not stray.is_active()

    assert "demoting_stray" in stray.logged_codes()
    assert cluster.settle() is active and cluster.epoch(active) == epoch
    assert not any(claim.node == stray.name and claim.epoch >= epoch for claim in cluster.traffic.claims)


def test_a_position_that_falls_between_two_checks_forces_an_election(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService).start()
    old = cluster.nodes[0]
    for node in cluster.nodes:
        node.service.set_position(100)
    cluster.wait_until(lambda: all(node.status().get("position") == 100 for node in cluster.nodes),
                       "every position is known")

    old.service.set_position(0)

    cluster.wait_for_active(cluster.others(old))
    assert "service_restarted" in old.logged_codes()


def test_a_health_command_that_never_returns_fails_over(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService)
    old = cluster.nodes[0]
    old.configure({"health": {"timeout": "1s", "checks": [{"command": "! test -e hang || sleep 3600"}]}})
    cluster.start()

    (old.directory / "hang").touch()

    cluster.wait_for_active(cluster.others(old))
    assert old.status()["health"] == "not_responding" and old.http("/primary").code == 503


def test_a_service_that_answers_old_connections_only_fails_over(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService)
    old = cluster.nodes[0]
    old.configure({"health": {"timeout": "500ms"}})
    cluster.start()

    with socket.create_connection(old.service.address) as held, held.makefile("rb") as replies:
        held.sendall(b"SADD ids before\r\n")
        assert replies.readline() == b":1\r\n"

        old.service.process.signal(signal.SIGUSR1)

        cluster.wait_for_active(cluster.others(old))
        held.sendall(b"SADD ids after\r\n")
        assert replies.readline() == b"-READONLY\r\n"


def test_a_full_log_pipe_holds_up_neither_the_lease_nor_the_guard(
    make_cluster: MakeCluster, processes: Processes, tanist: Tanist,
) -> None:
    cluster = make_cluster(MockService)
    old = cluster.nodes[0]
    os.mkfifo(old.directory / "log")
    with open(old.directory / "log", "r+b", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
        cluster.start_services()
        old.sidecar = processes.start("alpha-sidecar", [
            "sh", "-c", 'exec "$0" run -c "$1" >"$2" 2>&1', tanist.path, old.config, pipe.name])
        for node in cluster.others(old):
            node.start_sidecar()
        assert cluster.settle() is old
        assert_stays(old.is_active, "it keeps its lease", SESSION_TIMEOUT_SECONDS)

        old.sidecar.kill()

        cluster.wait_for_active(cluster.others(old))
        assert old.service.role == "standby"


def test_a_hung_promote_and_its_stubborn_child_are_gone_before_demote(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService)
    alpha, bravo, _ = cluster.nodes
    bravo.configure({"hooks": {
        "timeout": "1s",
        "promote": "(trap '' TERM; sleep 30; echo active >service/role) & echo $! >>children; wait",
        "demote": "for child in $(cat children); do ps -o stat= -p $child; done >>seen; "
                  + shlex.join(bravo.service.hook("demote")),
    }})
    cluster.start()

    alpha.run_in_background("failover", "--to", bravo.name)

    cluster.wait_until(lambda: bravo.service.calls("demote"), "bravo is demoted")
    children = (bravo.directory / "children").read_text().split()
    assert children and is_gone(int(children[0]))
    assert all(state.startswith("Z") for state in (bravo.directory / "seen").read_text().split())
    cluster.wait_for_active(cluster.others(bravo))


def test_role_hooks_never_overlap_over_many_flips(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService)
    for node in cluster.nodes:
        node.configure({"hooks": {
            hook: f"echo begin {hook} $TANIST_EPOCH >>../order; sleep {seconds}; "
                  f"{shlex.join(node.service.hook(hook))}; echo end {hook} $TANIST_EPOCH >>../order"
            for hook, seconds in (("promote", 0.1), ("demote", 0.005))}})
    active, other, _ = cluster.start().nodes
    first = cluster.epoch(active)

    for _ in range(FLIPS):
        active.run_ok("failover", "--to", other.name)
        active, other = other, active

    assert cluster.settle() is active
    assert (cluster.nodes[0].directory.parent / "order").read_text().splitlines() == [
        f"{edge} {step}" for epoch in range(first, first + FLIPS)
        for step in (f"demote {epoch}", f"promote {epoch + 1}") for edge in ("begin", "end")]


def test_demote_runs_even_when_the_service_is_dead(hook_cluster: HookCluster) -> None:
    old = hook_cluster.nodes[0]

    old.service.process.kill()

    hook_cluster.wait_for_active(hook_cluster.others(old))
    assert old.service.calls("demote")


def test_a_dead_service_whose_hooks_all_fail_is_waited_out(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService).start()
    old = cluster.nodes[0]

    old.service.process.kill()
    for hook in ("role", "demote", "kill"):
        old.service.make_fail(hook)

    new = cluster.wait_for_active(cluster.others(old))
    wait_until(lambda: new.history(fencer="lease"), f"{new.name} took over by the lease fencer")


@pytest.mark.parametrize("edit", ["broken", "deleted", "other_hook"])
def test_the_cleanup_demotes_with_the_dead_guards_settings(make_cluster: MakeCluster, edit: str) -> None:
    cluster = make_cluster(MockService, size=1)
    (node,) = cluster.nodes
    from_systemd = node.directory / "from-systemd"
    from_systemd.mkdir()
    if edit != "other_hook":
        node.environment["STATE_DIRECTORY"] = str(from_systemd)
    cluster.start()
    wait_until((node.state_dir / "guard.armed").exists, "the guard is armed")
    if edit == "broken":
        node.config.write_text("cluster: [\n")
    elif edit == "deleted":
        node.config.unlink()
    else:
        node.configure({"hooks": {"demote": "false", "kill": "false"}})

    node.sidecar.kill_tree()

    assert node.start_cleanup().wait() == 0
    assert node.service.role == "standby"
    assert {stat.S_IMODE(copy.stat().st_mode) for copy in node.directory.glob("*/guard.settings")} == {0o600}


def test_the_cleanup_kills_a_service_that_is_slow_to_demote(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService, size=1, settings={"hooks": {"timeout": "1h"}}).start()
    (node,) = cluster.nodes
    wait_until((node.state_dir / "guard.armed").exists, "the guard is armed")
    node.service.make_hang("demote")

    node.sidecar.kill_tree()
    node.start_cleanup()

    wait_until(lambda: not node.service.process.running, "the service is killed")


def test_the_cleanup_kills_a_redis_that_never_answers_it(
    make_cluster: Callable[..., Cluster[RedisService]],
) -> None:
    (node,) = make_cluster(RedisService, size=1, settings={"hooks": {"timeout": "1h"}}).start().nodes
    redis = node.service.process
    marker = node.state_dir / "guard.armed"
    wait_until(lambda: marker.exists() and f" {redis.pid}:" in marker.read_text(), "the marker names Redis")
    node.sidecar.kill_tree()
    redis.freeze()

    node.start_cleanup()

    assert redis.wait() == -signal.SIGKILL
