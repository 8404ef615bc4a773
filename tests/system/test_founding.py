"""New clusters of Redis servers that do not begin as one primary and its replicas."""

from collections.abc import Callable

from harness.redis_data import RedisCluster
from harness.redis_service import RedisService

NOBODY = ("127.0.0.1", 0)


def test_empty_servers_that_all_wait_elect_one(make_cluster: Callable[..., RedisCluster]) -> None:
    cluster = make_cluster(RedisService)
    for node in cluster.nodes:
        node.service.start()
        node.service.command("REPLICAOF", *NOBODY)
    cluster.traffic.start()

    cluster.start_sidecars()

    assert cluster.epoch(cluster.settle()) == 1


def test_an_empty_primary_does_not_erase_the_only_copy(make_cluster: Callable[..., RedisCluster]) -> None:
    cluster = make_cluster(RedisService)
    alpha, bravo, charlie = cluster.nodes
    # A server that restarts from its append-only file has data, but no position.
    bravo.service.options |= {"appendonly": "yes", "appendfsync": "always"}
    bravo.service.start(writable=True)
    bravo.service.command("SET", "only", "copy")
    bravo.service.process.stop()
    bravo.service.start()
    alpha.service.start(writable=True)
    charlie.service.start()

    alpha.start_sidecar()
    charlie.start_sidecar()
    cluster.wait_until(alpha.is_active, "the empty primary is adopted")
    bravo.start_sidecar()

    cluster.wait_for_reason(bravo, "foreign_data")
    assert bravo.service.command("GET", "only") == "copy"
