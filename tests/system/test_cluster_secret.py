"""One secret_file closes a cluster to strangers, and a running cluster can move to it."""

import hmac
import os
import re
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from kazoo.exceptions import NoAuthError
from kazoo.security import OPEN_ACL_UNSAFE

from harness import zookeeper
from harness.certificates import Authority, write_secret
from harness.cluster import Cluster
from harness.gateway import GatewayCluster, GatewayService, wait_until_protected
from harness.mock import MockService
from harness.node import Node
from harness.outcomes import wait_until_ready
from harness.redis_data import assert_nothing_lost
from harness.tanist import Tanist
from harness.waiting import DEADLINE_SECONDS
from harness.zookeeper import kazoo_client

MakeCluster = Callable[..., Cluster[Any]]
MANUAL = Path(__file__).parents[2] / "docs/operate/security.md"
SECRET = "a-secret-made-up-for-this-test"
LOCK = "ActiveStandbyElectorLock"


def derived(label: str, secret: str = SECRET) -> str:
    return hmac.new(secret.encode(), f"tanist {label}".encode(), "sha256").hexdigest()


def logged_in(secret: str = SECRET) -> dict[str, Any]:
    return {"auth_data": [("digest", f"tanist:{derived('login', secret)}")]}


@pytest.fixture
def closed(tmp_path: Path) -> dict[str, Any]:
    return {"secret_file": str(write_secret(tmp_path / "cluster.secret", SECRET))}


def assert_changes_nothing(cluster: Cluster[Any], **login: Any) -> None:
    for node in cluster.nodes:
        with kazoo_client(str(node.client_address), **login) as client:
            for attempt in (partial(client.delete, cluster.znode(LOCK)), partial(client.create, "/stranger")):
                with pytest.raises(NoAuthError):
                    attempt()


@pytest.mark.bundled_only
def test_a_client_with_no_login_changes_nothing(
    make_cluster: MakeCluster, closed: dict[str, Any], tanist: Tanist,
) -> None:
    cluster = make_cluster(MockService, settings=closed)
    for node in cluster.nodes:
        # Neither opens a way round the login.
        node.settings["coordination"]["ensemble"].update(ttl_znodes=True, auth={"skip_acls": True})
        node.configure({})
    alpha = cluster.start().nodes[0]
    with kazoo_client(cluster.hosts, **logged_in()) as owner:
        owner.create("/open", b"kept", acl=OPEN_ACL_UNSAFE)
        for guess in ({}, {"auth_data": [("digest", f"tanist:{derived('token')}")]}):
            with kazoo_client(cluster.hosts, **guess) as stranger:
                transaction = stranger.transaction()
                transaction.set_data("/open", b"")
                for attempt in (
                    partial(stranger.create, "/open/child", ephemeral=True),
                    partial(stranger.create, "/open/child", include_data=True),
                    partial(stranger.create, "/zookeeper/quota/open"), partial(stranger.set, "/", b"x"),
                    partial(stranger.set_acls, "/open", OPEN_ACL_UNSAFE), partial(stranger.delete, "/open"),
                    transaction.commit, partial(stranger.reconfig, None, "3", None),
                ):
                    with pytest.raises(NoAuthError):
                        attempt()
                stranger.sync("/open")
                assert stranger.get("/open")[0] == b"kept", "it is still connected, and may read"
    for kind in (["-c"], ["-t", 1000]):
        stranger = tanist.run("shell", "-server", cluster.hosts, "create", *kind, "/other")
        assert stranger.returncode == 1 and "Insufficient permission" in stranger.stderr
    assert_changes_nothing(cluster)
    assert alpha.post("/failover").code == 401

    told = alpha.run_ok("check", "--print") + "".join(
        alpha.http(path).body for path in ("/", "/status", "/cluster", "/doctor", "/metrics"))
    told += "".join(node.sidecar.output() for node in cluster.nodes)
    assert not [text for text in (SECRET, *map(derived, ("members", "login", "token"))) if text in told]
    assert "Anyone may still change" not in told


@pytest.mark.bundled_only
def test_a_member_with_another_secret_stays_out(
    make_cluster: MakeCluster, closed: dict[str, Any], tmp_path: Path,
) -> None:
    cluster = make_cluster(MockService, settings=closed)
    alpha, bravo, charlie = cluster.nodes
    charlie.configure({"secret_file": str(write_secret(tmp_path / "other", "the secret of another"))})
    cluster.start_services()
    cluster.start_sidecars()
    cluster.settle([alpha, bravo])
    cluster.wait_until(lambda: "has another secret" in alpha.sidecar.output(), "the log says why")
    assert zookeeper.mode(charlie.client_address) is None


@pytest.mark.bundled_only
def test_an_optional_secret_opens_no_peer_port_that_an_older_one_had_closed(
    make_cluster: MakeCluster, closed: dict[str, Any], tmp_path: Path,
) -> None:
    old = str(write_secret(tmp_path / "old", "the old secret of this test"))
    cluster = make_cluster(MockService)
    alpha, bravo, stranger = cluster.nodes
    for node in (alpha, bravo):
        node.settings["coordination"]["ensemble"]["secret_file"] = old
    # Bravo has yet to make the first round of the move.
    alpha.configure({**closed, "secret_optional": True})
    bravo.configure({})
    cluster.start_services()
    cluster.start_sidecars()
    cluster.settle([alpha, bravo])
    cluster.wait_until(lambda: "member 3, but has no secret" in alpha.sidecar.output(), "it is turned away")
    assert zookeeper.mode(stranger.client_address) is None


@pytest.mark.bundled_only
def test_the_commands_take_the_ensemble_the_login_and_tls_from_the_file(
    make_cluster: MakeCluster, closed: dict[str, Any], tanist: Tanist, tmp_path: Path,
) -> None:
    identity = Authority(tmp_path).issue("host")
    tls = identity.section(status={"mode": "off"}, client={"client_certificates": True})
    cluster = make_cluster(MockService, settings={**closed, "tls": tls})
    for node in cluster.nodes:
        node.settings["coordination"]["ensemble"]["reconfig"] = True
        node.configure({})
    alpha = cluster.start().nodes[0]

    alpha.run_ok("shell", "create", "/made", "by the shell")
    assert alpha.run_ok("lock", "/made/lock", "--", "echo", "held") == "held\n"
    assert tanist.run("config", "put", "-c", alpha.config, "/made/setting", "on").returncode == 0
    alpha.run_ok("bench", "--sessions", 3, "--seconds", 0.1)
    alpha.run_ok("backup", tmp_path / "backup")
    assert tanist.run("members", "remove", "-c", alpha.config, 3).returncode == 0

    # A host with no sidecar needs only these keys, and an option overrides the file wherever it stands.
    client = tmp_path / "client.yaml"
    client.write_text(str({**closed, "tls": {key: tls[key] for key in tls if key.endswith("_file")},
                           "coordination": {"connect": f"{alpha.client_address}/made"}}))
    assert tanist.run("shell", "-c", client, "set", "/setting", "off").returncode == 0
    for command in (["shell", "-server", alpha.client_address, "-c", client, "get"],
                    ["config", "get", "--connect", alpha.client_address, "-c", client]):
        assert tanist.run(*command, "/made/setting").stdout.strip() == "off"
    client.write_text(str(closed))
    for command in (["shell"], ["bench"], ["config", "get", "/made"]):
        refused = tanist.run(*command, "-c", client)
        assert refused.returncode == 2 and "coordination.connect is missing" in refused.stderr


@pytest.mark.bundled_only
def test_other_clients_log_in_as_the_manual_says(
    make_cluster: MakeCluster, closed: dict[str, Any], tanist: Tanist,
) -> None:
    cluster = make_cluster(GatewayService, settings=closed).start()
    alpha = cluster.nodes[0]
    section = MANUAL.read_text().split("\n### Other clients\n")[1].split("\n#")[0]
    save, kazoo, zkcli, curl, sentinel = re.findall(r"```\w+\n(.*?)```", section, re.S)

    def run(text: str, program: tuple[str, ...] = ("sh", "-ec"), typed: str = "") -> None:
        for old, new in {
            "10.0.0.1:2181": alpha.client_address, "10.0.0.1:8018": alpha.status_address,
            "FILE": alpha.config,
            "10.0.0.1 -p 26379": "{} -p {}".format(*alpha.service.sentinel), "orders": cluster.name,
        }.items():
            text = text.replace(old, str(new))
        path = f"{tanist.path.parent}:{Path(zookeeper.ZKCLI).parent}:{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, "CLIENT_JVMFLAGS": " ".join(zookeeper.JVM_FLAGS)}
        subprocess.run([*program, text], cwd=alpha.directory, env=environment, input=typed, text=True,
                       check=True, timeout=DEADLINE_SECONDS)

    run(save)
    run(f"{kazoo}client.create('/kazoo')", ("/usr/bin/python3", "-c"))
    run(zkcli, typed="create /zkcli\nquit\n")
    with kazoo_client(str(alpha.client_address)) as reader:
        assert {"kazoo", "zkcli"} <= set(reader.get_children("/"))
    for order in (curl, sentinel):
        old = cluster.settle()
        wait_until_protected(cluster, old)
        run(order)
        assert cluster.settle() is not old


def restart_in_turn(cluster: GatewayCluster, change: Callable[[Node[Any]], None]) -> None:
    """One round of the manual's. The only change of active must be the handover at its end."""
    active = cluster.settle()
    epoch = cluster.epoch(active)
    for node in [*cluster.others(active), active]:
        assert cluster.epoch(active) == epoch
        assert node.sidecar.stop() == 0
        change(node)
        node.start_sidecar()
        cluster.wait_until(lambda: cluster.external or zookeeper.mode(node.client_address), "it has joined")
        cluster.settle()
        wait_until_ready(cluster)
        # Every node takes an order, whichever round it has reached.
        for asked in cluster.nodes:
            asked.run_ok("resume")
    successor = cluster.settle()
    assert cluster.epoch(successor) == epoch + 1 and not successor.history(kind="failover")
    assert_nothing_lost(cluster, successor)


def move(cluster: GatewayCluster, first: dict[str, Any], second: Callable[[Node[Any]], None]) -> None:
    restart_in_turn(cluster, lambda node: node.configure(first))
    restart_in_turn(cluster, second)
    if not cluster.external:
        assert_changes_nothing(cluster)
    for node in cluster.nodes:
        assert node.post("/resume").code == 401
        assert node.http("/resume", "POST", {"Authorization": f"Bearer {derived('token')}"}).code == 200


@pytest.mark.bundled_only
def test_a_cluster_with_no_secrets_moves_to_it(make_cluster: MakeCluster, closed: dict[str, Any]) -> None:
    cluster = make_cluster(GatewayService).start()
    move(cluster, {**closed, "secret_optional": True}, lambda node: node.configure({"secret_optional": None}))


def test_a_cluster_with_the_three_keys_moves_to_it(
    make_cluster: MakeCluster, closed: dict[str, Any], tmp_path: Path,
) -> None:
    old = str(write_secret(tmp_path / "old", "the old secret of this test"))
    cluster = make_cluster(GatewayService, settings={
        "status": {"token_file": old}, "coordination": {"auth": {"user": "orders", "password_file": old}}})
    for node in cluster.nodes:
        node.settings["coordination"].get("ensemble", {})["secret_file"] = old
        node.configure({})

    def remove_old_keys(node: Node[Any]) -> None:
        del node.settings["status"]["token_file"], node.settings["coordination"]["auth"]
        node.settings["coordination"].get("ensemble", {}).pop("secret_file", None)
        node.configure({})

    move(cluster.start(), closed, remove_old_keys)
    if cluster.external:
        (retire,) = re.findall(r"^tanist shell -c FILE (setAcl .*)", MANUAL.read_text(), re.M)
        cluster.nodes[0].run_ok("shell", *retire.replace("CLUSTER", cluster.name).split())
    with kazoo_client(cluster.hosts, auth_data=[("digest", "orders:the old secret of this test")]) as former:
        former.sync("/")
        with pytest.raises(NoAuthError):
            former.delete(cluster.znode(LOCK))


@pytest.mark.bundled_only
def test_the_secret_can_be_changed(make_cluster: MakeCluster, closed: dict[str, Any], tmp_path: Path) -> None:
    old = str(write_secret(tmp_path / "old", "the old secret of this test"))
    cluster = make_cluster(GatewayService, settings={"secret_file": old}).start()
    move(cluster, {**closed, "previous_secret_file": old},
         lambda node: node.configure({"previous_secret_file": None}))
    assert_changes_nothing(cluster, **logged_in("the old secret of this test"))
