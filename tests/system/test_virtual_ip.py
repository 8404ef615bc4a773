"""An address that follows the active, and is never on two hosts."""

import socket
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pytest
import redis

from harness.cluster import Cluster
from harness.mock import MockService
from harness.namespaces import Namespaces
from harness.node import Node
from harness.redis_data import RedisCluster, wait_until_replicated
from harness.redis_service import RedisService
from harness.tanist import Tanist
from harness.virtual_ip import VirtualIp, ip
from harness.waiting import DEADLINE_SECONDS, assert_stays, wait_until

V4 = "10.0.0.100"
V6 = "fd00::100"


def settings(address: str, interface: str = "eth0") -> dict[str, Any]:
    return {"virtual_ip": {"address": address, "interface": interface},
            "coordination": {"session_timeout": "4s"}}


def start_redis(make_cluster: Callable[..., RedisCluster], network: Namespaces, address: str) -> RedisCluster:
    cluster = make_cluster(RedisService, network=network, settings=settings(address))
    for node in cluster.nodes:
        node.service.options["bind"] = "* ::*"
    return cluster.start()


def assert_client_reaches(address: str, node: Node[RedisService]) -> None:
    with redis.Redis(address, node.service.address.port, socket_timeout=DEADLINE_SECONDS) as client:
        assert client.info()["run_id"] == node.service.info()["run_id"]
        assert client.set("through", address)


def test_a_client_follows_the_address_through_every_kind_of_failure(
    namespaces: Namespaces, make_cluster: Callable[..., RedisCluster],
) -> None:
    cluster = start_redis(make_cluster, namespaces, V4)
    active = cluster.nodes[0]
    with VirtualIp(namespaces, [node.name for node in cluster.nodes], V4) as address:
        assert wait_until(address.holders, "the adopted primary has the address") == [active.name]
        assert_client_reaches(V4, active)

        guard = active.guard()
        assert guard
        guard.kill()
        assert_stays(lambda: address.holders() == [active.name], "a new guard keeps the address", 3)

        faults: list[Callable[[Node[RedisService]], object]] = [
            lambda node: node.service.process.kill(),
            lambda node: node.sidecar.stop(),
            lambda node: node.sidecar.kill(),
            lambda node: namespaces.isolate(node.name),
        ]
        for fault in faults:
            wait_until_replicated(cluster)
            old = active
            fault(old)
            active = cluster.settle(cluster.others(old))
            assert address.holders() == [active.name]
            address.wait_until_announced_by(active.name)
            assert_client_reaches(V4, active)
            namespaces.heal()
            old.revive()
            assert cluster.settle() is active

        # Nothing is left to demote this service, so only the address is kept to one host.
        cluster.traffic.stop()
        active.sidecar.kill_tree()
        heir = wait_until(lambda: next(filter(Node.is_active, cluster.others(active)), None), "a takeover")
        assert address.holders() == [heir.name]
        address.wait_until_announced_by(heir.name)
        assert_client_reaches(V4, heir)


@pytest.mark.bundled_only
@pytest.mark.parametrize("saving", [False, True])
def test_a_handover_disconnects_idle_clients_and_subscribers_of_the_address(
    namespaces: Namespaces, make_cluster: Callable[..., RedisCluster], saving: bool,
) -> None:
    cluster = start_redis(make_cluster, namespaces, V4)
    old = cluster.nodes[0]
    wait_until(VirtualIp(namespaces, [old.name], V4).holders, "the adopted primary has the address")
    wait_until_replicated(cluster)
    clients = []
    for command in [b"PING", b"SUBSCRIBE news", b"MONITOR"]:
        clients.append(socket.create_connection((V4, old.service.address.port), DEADLINE_SECONDS))
        clients[-1].sendall(command + b"\r\n")
        assert clients[-1].recv(4096)
    if saving:  # The child keeps every connection open, whatever its parent closes.
        with redis.Redis(V4, old.service.address.port) as admin:
            admin.mset({f"filler{number}": 1 for number in range(1000)})
            admin.config_set("rdb-key-save-delay", 500_000)
            wait_until(lambda: not admin.info()["rdb_bgsave_in_progress"], "no other save runs")
            admin.bgsave()

    old.sidecar.stop()

    cluster.settle(cluster.others(old))
    for client in clients:
        with client, suppress(ConnectionResetError):
            while client.recv(65536):  # Times out unless the connection ends.
                pass


@pytest.mark.bundled_only
def test_an_ipv6_address_is_advertised_and_expires(
    namespaces: Namespaces, make_cluster: Callable[..., RedisCluster],
) -> None:
    ip(namespaces, None, "address add fd00::254/64 dev hub nodad")
    cluster = start_redis(make_cluster, namespaces, f"{V6}/64")
    old = cluster.nodes[0]
    with VirtualIp(namespaces, [node.name for node in cluster.nodes], V6) as address:
        wait_until(address.holders, "the adopted primary has the address")
        assert_client_reaches(V6, old)
        wait_until_replicated(cluster)
        old.power_off()
        new = cluster.settle(cluster.others(old))
        assert address.holders() == [new.name]
        address.wait_until_announced_by(new.name)
        assert_client_reaches(V6, new)
        new.sidecar.kill()
        wait_until(lambda: f"{V6} is off eth0" in new.sidecar.output(), "the guard removes the address")


@pytest.mark.bundled_only
def test_no_address_is_left_behind(
    namespaces: Namespaces, make_cluster: Callable[..., Cluster[MockService]],
) -> None:
    cluster = make_cluster(MockService, network=namespaces, size=1, settings=settings(V4))
    (node,) = cluster.nodes
    address = VirtualIp(namespaces, [node.name], V4)

    ip(namespaces, node.name, f"address add {V4}/24 dev eth0 label eth0:old")
    assert node.start_cleanup().wait() == 0
    assert not address.holders()

    ip(namespaces, node.name, f"address add {V4}/32 dev eth0")
    node.service.start()
    node.start_sidecar()
    wait_until(lambda: node.status().get("role") == "standby", "the sidecar has looked at its service")
    assert not address.holders()
    node.sidecar.stop()
    node.service.process.kill()

    # With nothing to kill the service by, and a demotion that hangs.
    del node.settings["hooks"]["kill"]
    node.configure({"hooks": {"timeout": "1h"}})
    cluster.start()
    wait_until(address.holders, "the adopted primary has the address")
    node.service.make_hang("demote")
    node.sidecar.kill()
    wait_until(lambda: node.service.calls("demote") and not address.holders(), "the address goes regardless")
    assert node.service.role == "active"


@pytest.mark.bundled_only
def test_a_flushed_address_comes_back_and_one_that_cannot_be_added_bars_the_promotion(
    namespaces: Namespaces, make_cluster: Callable[..., Cluster[MockService]],
) -> None:
    cluster = make_cluster(MockService, network=namespaces, size=1, settings=settings(V4, "spare"))
    (node,) = cluster.nodes
    ip(namespaces, node.name, "link add spare up type bridge")
    address = VirtualIp(namespaces, [node.name], V4)
    cluster.start()
    wait_until(address.holders, "the adopted primary has the address")
    ip(namespaces, node.name, "-4 address flush dev spare")
    wait_until(address.holders, "the address is back")

    ip(namespaces, node.name, "link delete spare")
    node.service.set_role("standby")

    cluster.wait_for_reason(node, "unfit", quoting="spare: No such device")


@pytest.mark.bundled_only
def test_what_would_keep_the_address_off_is_reported_at_the_start(
    namespaces: Namespaces, make_cluster: Callable[..., Cluster[MockService]], tanist: Tanist,
) -> None:
    (node,) = make_cluster(MockService, network=namespaces, size=1).nodes
    for interface, lacking, complaint in [
        ("eth7", "chown", "virtual_ip.interface is eth7: No such device"),
        ("eth0", "net_admin", "CAP_NET_ADMIN"),
        ("eth0", "net_raw", "CAP_NET_RAW"),
    ]:
        node.configure(settings(V4, interface))
        result = subprocess.run(
            [*namespaces.launcher(node.name), "setpriv", f"--bounding-set=-{lacking}", tanist.path, "run",
             "-c", node.config], capture_output=True, text=True, timeout=DEADLINE_SECONDS)
        assert result.returncode == 1 and complaint in result.stderr, result.stderr
