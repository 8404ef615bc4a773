"""Vouching for a node, formatting a cluster, and failing over through a fence agent."""

import getpass
import os
import pty
import re
import subprocess
from collections.abc import Callable

import pytest

from harness.cluster import Cluster
from harness.mock import MockService
from harness.node import Node
from harness.tanist import Tanist
from harness.zookeeper import kazoo_client

HookCluster = Cluster[MockService]
MakeCluster = Callable[..., HookCluster]


def format_on_a_terminal(tanist: Tanist, node: Node[MockService], answer: str) -> int:
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, f"{answer}\n".encode())
        return subprocess.run([tanist.path, "format", "-c", node.config], stdin=terminal).returncode
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_an_operator_vouches_for_a_node_that_no_fencer_reaches(
    make_cluster: MakeCluster, monkeypatch: pytest.MonkeyPatch,
) -> None:
    cluster = make_cluster(MockService, settings={"fencing": [{"command": "exit 1"}]})
    old, bravo, charlie = cluster.nodes
    for node in cluster.nodes:
        (node.directory / "token").write_text("open sesame\n")
        node.configure({"status": {"token_file": "token"}})
    cluster.start()
    assert bravo.run("fence", "--confirm", old.name).returncode == 1

    old.power_off()
    cluster.wait_until(lambda: "cannot_fence" in (bravo.reason_code(), charlie.reason_code()), "one says why")
    assert bravo.http("/vouch", "POST").code == 401
    assert bravo.http("/vouch", "POST", {"Authorization": "Bearer open sesame"}).code == 400
    wrong = bravo.run("fence", "--confirm", charlie.name)
    assert wrong.returncode == 1 and old.name in wrong.stderr
    assert not bravo.service.calls("promote") and not charlie.service.calls("promote")

    monkeypatch.setenv("SUDO_USER", "alice")
    bravo.run_ok("fence", "--confirm", old.name)

    new = cluster.settle([bravo, charlie])
    (entry,) = cluster.wait_until(lambda: new.history(fencer="operator"), "the history has the fencer")
    who_and_when = rf"alice.*{getpass.getuser()}.*127\.0\.0\.1.*\d{{4}}-\d\d-\d\dT[\d:]{{8}}Z"
    assert re.search(who_and_when, entry["evidence"]) and entry["evidence"] in new.sidecar.output()


def test_a_failover_goes_through_a_fence_agent(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService)
    old = cluster.nodes[0]
    power = {node.name: node.directory / "power" for node in cluster.nodes}
    nodes = {name: {"parameters": {"status_file": str(file)}} for name, file in power.items()}
    for node in cluster.nodes:
        power[node.name].write_text("on")
        node.configure({"fencing": [{"agent": {"program": "/usr/sbin/fence_dummy", "nodes": nodes}}]})
    cluster.start()

    old.power_off()

    cluster.settle(cluster.others(old))
    assert [file.read_text() for file in power.values()] == ["off", "on", "on"]


def test_format_clears_only_a_stopped_cluster_and_the_epoch_goes_on(
    make_cluster: MakeCluster, tanist: Tanist,
) -> None:
    cluster = make_cluster(MockService).start()
    alpha = cluster.nodes[0]
    epoch = cluster.epoch(alpha)
    refused = alpha.run("format", "--yes")
    assert refused.returncode == 1
    assert all(node.name in refused.stderr for node in cluster.nodes)

    for node in reversed(cluster.nodes):
        node.sidecar.stop()
    members = []
    if not cluster.external:
        assert "tanist serve" in alpha.run("format", "--yes").stderr
        members = [node.run_in_background("serve") for node in cluster.nodes]
    with kazoo_client(cluster.hosts) as client:
        cluster.wait_until(lambda: not client.get_children(cluster.znode("members"))
                           and not client.exists(cluster.znode("ActiveStandbyElectorLock")), "sessions end")
        client.create(f"{cluster.path}-neighbour")
        assert alpha.run("format").returncode == 2
        assert format_on_a_terminal(tanist, alpha, "") == 1
        assert client.exists(cluster.path)

        assert format_on_a_terminal(tanist, alpha, "yes") == 0

        client.sync("/")
        assert not client.exists(cluster.path)
        assert client.exists(f"{cluster.path}-neighbour")
    assert "There is nothing" in alpha.run_ok("format", "--yes")
    for member in members:
        member.stop()
    cluster.start_sidecars()
    assert cluster.epoch(cluster.settle()) > epoch


@pytest.mark.bundled_only
def test_format_runs_a_lone_nodes_member_itself(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService, size=1, settings={"coordination": None}).start()
    (node,) = cluster.nodes
    epoch = cluster.epoch(node)
    refused = node.run("format", "--yes")
    assert refused.returncode == 1 and node.name in refused.stderr

    node.power_off()

    output = node.run_ok("format", "--yes")
    assert "Cleared" in output and "epoch is not reset" in output
    node.revive()
    assert cluster.epoch(cluster.settle()) > epoch
