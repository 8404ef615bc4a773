"""The Redis files of examples/, as they are written."""

import shutil
from collections.abc import Callable
from pathlib import Path

import pytest
import redis

from harness.ensemble import Engine, Ensemble
from harness.examples import EXAMPLES, VIRTUAL_IP, add_cluster_secret, hand_over, use_example
from harness.namespaces import Namespaces
from harness.outcomes import wait_for_finding
from harness.processes import Processes
from harness.redis_data import RedisCluster, assert_holds, assert_nothing_lost, wait_until_replicated
from harness.redis_service import RedisService
from harness.tanist import Tanist
from harness.waiting import DEADLINE_SECONDS

pytestmark = pytest.mark.bundled_only

MakeCluster = Callable[..., RedisCluster]


def start(cluster: RedisCluster, example: str, substitutes: dict[str, str] | None = None) -> None:
    for node in cluster.nodes:
        use_example(node, example, 6379, substitutes)
        node.service.options["bind"] = "0.0.0.0"
    cluster.start()


def test_three_hosts(namespaces: Namespaces, make_cluster: MakeCluster, tanist: Tanist) -> None:
    cluster = make_cluster(RedisService, network=namespaces)
    start(cluster, "redis.yaml")
    old = cluster.nodes[0]

    hand_over(old, namespaces, tanist)

    new = cluster.settle()
    assert new is not old
    assert_nothing_lost(cluster, new)
    with redis.Redis(VIRTUAL_IP, 7379, socket_timeout=DEADLINE_SECONDS) as client:
        assert client.info()["run_id"] == new.service.info()["run_id"]


def test_two_hosts_and_a_witness(
    namespaces: Namespaces, make_cluster: MakeCluster, processes: Processes, tanist: Tanist,
) -> None:
    cluster = make_cluster(RedisService, network=namespaces, size=2)
    assert namespaces.ip("witness") == "10.0.0.3"
    config = shutil.copy(EXAMPLES / "witness.yaml", processes.subdirectory("witness"))
    add_cluster_secret(Path(config))
    processes.start("witness", [*namespaces.launcher("witness"), tanist.path, "serve", "-c", config])
    start(cluster, "two-hosts.yaml")
    old, new = cluster.nodes
    wait_for_finding(cluster, old, "writes_protected", "ok")
    ids = wait_until_replicated(cluster)

    old.power_off()

    assert_holds(cluster.settle([new]), ids)


def test_an_existing_zookeeper(
    namespaces: Namespaces, make_cluster: MakeCluster, make_ensemble: Callable[..., Ensemble],
) -> None:
    cluster = make_cluster(RedisService, network=namespaces, size=2)
    zookeeper = make_ensemble(Engine.APACHE, network=namespaces)
    start(cluster, "zookeeper.yaml", {"zk1:2181,zk2:2181,zk3:2181": zookeeper.hosts})
    old, new = cluster.nodes
    wait_for_finding(cluster, old, "writes_protected", "ok")
    ids = wait_until_replicated(cluster)

    old.service.process.kill()

    assert_holds(cluster.settle([new]), ids)
    assert new.name.encode() in zookeeper.client().get("/tanist/orders/ActiveBreadCrumb")[0]
