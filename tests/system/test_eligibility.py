"""Nodes that could not serve as the active are named by the doctor, and passed over."""

from collections.abc import Callable
from pathlib import Path

import pytest

from harness.cluster import Cluster
from harness.mock import MockService
from harness.namespaces import Namespaces
from harness.network import Network
from harness.outcomes import BRISK, WATCH_SECONDS, wait_for_finding, wait_for_reason, wait_until_ready
from harness.ports import Address
from harness.processes import Processes
from harness.redis_data import RedisCluster, assert_holds, assert_nothing_lost, wait_until_replicated
from harness.redis_service import RedisService
from harness.virtual_ip import VirtualIp, ip
from harness.waiting import assert_stays, wait_until

pytestmark = pytest.mark.bundled_only

MakeCluster = Callable[..., RedisCluster]

VIRTUAL_IP = "10.0.1.100"


def assert_bravo_is_passed_over(cluster: RedisCluster) -> None:
    alpha, bravo, charlie = cluster.nodes
    cluster.wait_until(lambda: alpha.doctor()["successor"] == charlie.name, "the doctor names charlie")
    assert alpha.run("failover", "--to", bravo.name).returncode == 1
    assert alpha.is_active()
    ids = wait_until_replicated(cluster)

    alpha.service.process.kill()

    assert cluster.wait_for_active([bravo, charlie]) is charlie
    assert_holds(charlie, ids)


@pytest.mark.parametrize("taken", [False, True], ids=["closed", "another_redis"])
def test_a_wrong_port_in_node_address_is_never_promoted(
    make_cluster: MakeCluster, processes: Processes, taken: bool,
) -> None:
    other = RedisService("other-application", processes, Network())
    if taken:
        other.start(writable=True)
        other.command("SADD", "ids", "theirs")
    cluster = make_cluster(RedisService, settings=BRISK)
    alpha, bravo, charlie = cluster.nodes
    bravo.configure({"node": {"address": str(other.address), "priority": 200}})
    cluster.start_services()
    cluster.start_sidecars()
    assert cluster.settle([alpha, charlie]) is alpha

    wait_for_finding(cluster, bravo, "address_unreachable", "warning")

    assert_bravo_is_passed_over(cluster)
    if taken:
        assert other.info()["role"] == "master" and other.ids() == {"theirs"}


def test_replica_priority_0_is_never_promoted(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(RedisService, settings=BRISK)
    bravo = cluster.nodes[1]
    bravo.configure({"node": {"priority": 200}})
    bravo.service.options["replica-priority"] = "0"
    cluster.start()

    cluster.wait_until(lambda: "never_promoted" in bravo.finding_codes(node=bravo.name), "the doctor says so")

    assert_bravo_is_passed_over(cluster)


def test_a_bind_to_loopback_is_named_and_no_empty_replica_is_offered(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(RedisService, settings=BRISK)
    primary, *replicas = cluster.nodes
    for node in cluster.nodes:
        # An address of this host on which the server does not listen.
        node.configure({"node": {"address": str(Address("127.0.0.2", node.service.address.port))}})
        node.service.start(writable=node is primary)
    cluster.traffic.start()
    cluster.start_sidecars()
    assert cluster.wait_for_active() is primary

    finding = wait_for_finding(cluster, primary, "address_unreachable")

    assert primary.settings["node"]["address"] in finding["text"]
    for node in replicas:
        wait_for_reason(cluster, node, "active_unreachable")
    assert "--allow-data-loss" not in primary.run("doctor").stdout
    primary.service.process.kill()
    assert_stays(lambda: not any(node.is_active() for node in replicas), "no empty one leads", WATCH_SECONDS)
    assert not any("--allow-data-loss" in node.run("doctor").stdout + node.reason() for node in replicas)


def test_the_role_leaves_a_node_whose_virtual_ips_interface_is_down(
    namespaces: Namespaces, make_cluster: MakeCluster,
) -> None:
    cluster = make_cluster(RedisService, network=namespaces, settings={
        **BRISK, "virtual_ip": {"address": VIRTUAL_IP, "interface": "front"},
        "coordination": {"session_timeout": "4s"}})
    alpha, bravo, charlie = cluster.nodes
    bravo.configure({"node": {"priority": 200}})
    for node in cluster.nodes:
        ip(namespaces, node.name, "link add front type veth peer name switch")
        for link in ("front", "switch"):
            ip(namespaces, node.name, f"link set {link} up")
    wait_until_ready(cluster.start())

    with VirtualIp(namespaces, [node.name for node in cluster.nodes], VIRTUAL_IP) as address:
        wait_until(address.holders, "the adopted primary has the address")
        ip(namespaces, bravo.name, "link set switch down")
        wait_for_finding(cluster, bravo, "unfit", "warning")

        ip(namespaces, alpha.name, "link set front down")

        assert cluster.wait_for_active([bravo, charlie]) is charlie
        assert address.holders() == [charlie.name]
    assert alpha.http("/active").code == 503
    assert_nothing_lost(cluster, charlie)


def test_the_doctor_sees_a_full_state_disk(
    make_cluster: Callable[..., Cluster[MockService]], processes: Processes,
) -> None:
    # The mount is private to this process, and goes when it does.
    script = 'mount -t tmpfs -o size=256k none "$0" && echo ready && exec sleep infinity'
    disk = processes.start("disk", ["unshare", "--mount", "sh", "-c", script, processes.subdirectory("disk")])
    wait_until(lambda: "ready" in disk.output() or not disk.running, "the disk is mounted")
    if not disk.running:
        pytest.skip(f"needs the right to mount: {disk.output().strip()}")
    mounted = Path(f"/proc/{disk.pid}/root{processes.directory}/disk")
    cluster = make_cluster(MockService)
    active = cluster.nodes[0]
    active.configure({"node": {"state_dir": str(mounted / "state")}})
    wait_until_ready(cluster.start())

    with pytest.raises(OSError):
        (mounted / "filler").write_bytes(bytes(1 << 20))

    wait_for_finding(cluster, active, "state_unwritable")
    assert cluster.wait_for_active() is active
    (mounted / "filler").unlink()
    wait_until_ready(cluster)
