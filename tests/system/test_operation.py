"""What operators, load balancers and systemd see of a running cluster."""

import json
import re
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pytest

from harness.cluster import Cluster
from harness.mock import MockService
from harness.tanist import Tanist

HookCluster = Cluster[MockService]


@pytest.mark.parametrize("command", ["run", "serve", "check", "status", "failover"])
def test_help_lists_and_explains_each_command(tanist: Tanist, command: str) -> None:
    overview, details = tanist.run("--help"), tanist.run(command, "--help")
    assert (overview.returncode, details.returncode) == (0, 0)
    assert re.search(rf"^\s+{command}\s+\S", overview.stdout, re.M)
    assert "-c" in details.stdout


def test_version_is_the_projects(tanist: Tanist) -> None:
    build_file = Path(__file__).parents[2] / "CMakeLists.txt"
    project = re.search(r"project\(Tanist VERSION (\S+)", build_file.read_text())
    result = tanist.run("--version")
    assert result.returncode == 0
    assert project and project[1] in result.stdout


def test_the_routes_tell_the_active_from_a_standby(hook_cluster: HookCluster) -> None:
    alpha, bravo, _ = hook_cluster.nodes

    for method in ("GET", "HEAD", "OPTIONS"):
        for path in ("/active", "/primary"):
            assert (alpha.http(path, method).code, bravo.http(path, method).code) == (200, 503), path
        for path in ("/standby", "/replica"):
            assert (alpha.http(path, method).code, bravo.http(path, method).code) == (503, 200), path
    for node, role in ((alpha, "active"), (bravo, "standby")):
        assert node.http("/status").json().items() >= {
            "node": node.name, "role": role, "health": "healthy", "active": "alpha",
            "epoch": hook_cluster.epoch(alpha),
        }.items()
        assert node.http("/health").code == 200
        assert node.http("/no-such-route").code == 404

    def roles() -> dict[str, str]:
        return {entry["node"]: entry["role"] for entry in bravo.http("/cluster").json()["nodes"]}

    expected = {"alpha": "active", "bravo": "standby", "charlie": "standby"}
    hook_cluster.wait_until(lambda: roles() == expected, "/cluster shows every node's role")


@pytest.mark.bundled_only
def test_overrides_and_pauses_work_by_command_and_by_http(make_cluster: Callable[..., HookCluster]) -> None:
    cluster = make_cluster(MockService, settings={"failover": {"handover_timeout": "200ms"}}).start()
    alpha, bravo, charlie = cluster.nodes
    alpha.service.set_position(100)
    cluster.wait_until(lambda: bravo.status().get("lag") == 100, "bravo knows that it lags")

    assert charlie.post("/failover", to="bravo").code == 409
    assert charlie.run("failover", "--to", "bravo").returncode == 1
    assert cluster.settle() is alpha
    assert charlie.post("/failover", to="bravo", allow_data_loss=True).json()["active"] == "bravo"
    assert cluster.settle() is bravo

    bravo.service.set_position(200)
    cluster.wait_until(lambda: charlie.status().get("lag") == 200, "charlie knows that it lags")
    alpha.run_ok("failover", "--to", "charlie", "--allow-data-loss")
    assert cluster.settle() is charlie

    for route, paused in (("/pause", True), ("/resume", False)):
        assert alpha.post(route, user="alice").code == 200
        cluster.wait_until(lambda: bravo.status().get("paused") is paused, f"bravo hears of {route}")
    cluster.wait_until(lambda: bravo.run_ok("history").count("alice") == 2, "the history names the caller")


def test_posting_a_failover_needs_the_token(make_cluster: Callable[..., HookCluster], tmp_path: Path) -> None:
    token, token_file = "a-token-made-up-for-this-test", tmp_path / "token"
    token_file.touch(mode=0o600)
    token_file.write_text(f"{token}\n")
    cluster = make_cluster(MockService, settings={"status": {"token_file": str(token_file)}}).start()
    alpha = cluster.nodes[0]

    assert alpha.http("/failover", "POST").code == 401
    assert alpha.http("/failover", "POST", {"Authorization": "Bearer mistyped"}).code == 401
    assert cluster.settle() is alpha

    assert alpha.http("/failover", "POST", {"Authorization": f"Bearer {token}"}).code == 200
    assert cluster.settle() is not alpha

    alpha.run_ok("failover", "--to", alpha.name)
    assert cluster.settle() is alpha
    for node in cluster.nodes:
        assert token not in node.sidecar.output() + node.http("/status").body + node.http("/cluster").body


def test_status_shows_the_cluster_or_says_that_nothing_answers(hook_cluster: HookCluster) -> None:
    alpha, bravo, _ = hook_cluster.nodes

    def lists_everyone() -> bool:
        text = bravo.run_ok("status")
        rows = ("alpha.*active", "bravo.*standby", "charlie.*standby")
        return all(re.search(row, text) for row in rows)

    hook_cluster.wait_until(lists_everyone, "status lists every node with its role")
    assert json.loads(bravo.run_ok("status", "--json")).items() >= {
        "node": "bravo", "role": "standby", "active": "alpha", "epoch": hook_cluster.epoch(alpha),
    }.items()

    assert bravo.sidecar.stop() == 0
    result = bravo.run("status")
    assert result.returncode != 0
    assert str(bravo.status_address) in result.stderr


def test_sighup_reloads_the_priority(hook_cluster: HookCluster) -> None:
    alpha, bravo, charlie = hook_cluster.nodes

    def seen_priority(name: str) -> int | None:
        entries = alpha.http("/cluster").json()["nodes"]
        return next((entry["priority"] for entry in entries if entry["node"] == name), None)

    for node, priority in ((bravo, 150), (charlie, 200)):
        node.configure({"node": {"priority": priority}})
        node.sidecar.signal(signal.SIGHUP)
        hook_cluster.wait_until(lambda: seen_priority(node.name) == priority, f"{node}'s priority is seen")

    alpha.run_ok("failover")
    assert hook_cluster.settle() is charlie


def test_the_breadcrumb_follows_a_reloaded_hook_timeout(
    make_cluster: Callable[..., HookCluster], tanist: Tanist,
) -> None:
    cluster = make_cluster(MockService, size=1)
    (node,) = cluster.nodes
    del node.settings["hooks"]["role"], node.settings["hooks"]["kill"]
    node.configure({})
    cluster.start()

    node.configure({"hooks": {"timeout": "30s"}})
    node.sidecar.signal(signal.SIGHUP)

    def breadcrumb() -> str:
        return tanist.run("shell", "-server", cluster.hosts, "get", cluster.znode("ActiveBreadCrumb")).stdout

    cluster.wait_until(lambda: '"overrun_ms":30000' in breadcrumb(), "the lease fencer would wait longer")


def test_sighup_with_a_broken_file_changes_nothing(hook_cluster: HookCluster) -> None:
    alpha = hook_cluster.nodes[0]
    alpha.configure({"node": {"priorty": 5}})

    alpha.sidecar.signal(signal.SIGHUP)

    hook_cluster.wait_until(lambda: "priorty" in alpha.sidecar.output(), "the log names the mistake")
    assert hook_cluster.settle() is alpha
    assert len(hook_cluster.traffic.reigns) == 1


def test_systemd_is_kept_informed(make_cluster: Callable[..., HookCluster], tmp_path: Path) -> None:
    cluster = make_cluster(MockService)
    alpha = cluster.nodes[0]
    alpha.environment = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "400000"}
    lines: list[str] = []

    def heard(pattern: str) -> int:
        with suppress(BlockingIOError):
            while True:
                lines.extend(manager.recv(4096, socket.MSG_DONTWAIT).decode().splitlines())
        return sum(bool(re.fullmatch(pattern, line)) for line in lines)

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(alpha.environment["NOTIFY_SOCKET"])
        cluster.start()
        cluster.wait_until(lambda: heard("READY=1"), "it is ready")
        cluster.wait_until(lambda: heard(f"STATUS=active: {re.escape(alpha.reason())}"), "it says why")
        pings = heard("WATCHDOG=1")
        cluster.wait_until(lambda: heard("WATCHDOG=1") >= pings + 3, "it keeps feeding the watchdog")

        alpha.sidecar.signal(signal.SIGTERM)
        alpha.sidecar.exit_expected = True
        cluster.wait_until(lambda: heard("STOPPING=1"), "it says that it stops")
        assert alpha.sidecar.wait() == 0

    assert "NOTIFY_SOCKET" not in alpha.service.calls("demote")[-1]
