"""A paused cluster keeps its active, whatever is restarted."""

import signal
from collections.abc import Callable

from harness.cluster import SESSION_TIMEOUT_SECONDS
from harness.redis_data import RedisCluster, assert_nothing_lost
from harness.redis_service import RedisService
from harness.waiting import assert_stays


def test_sidecars_restart_with_no_failover(make_cluster: Callable[..., RedisCluster]) -> None:
    cluster = make_cluster(RedisService, own_zookeeper=True)
    alpha, bravo, charlie = cluster.nodes
    bravo.configure({"node": {"priority": 200}})
    cluster.start()
    assert alpha.status()["paused"] is False
    assert alpha.http("/pause").code == 405
    assert alpha.http("/pause", "POST", {"Origin": "http://127.0.0.1"}).code == 403

    charlie.run_ok("pause")
    assert alpha.http("/pause", "POST").code == 200
    assert all(node.http("/cluster").json()["paused"] is True for node in cluster.nodes)
    assert "\ntanist_paused 1\n" in bravo.http("/metrics").body and "tanist resume" in bravo.run_ok("status")

    for node in (charlie, bravo, alpha):
        node.sidecar.signal(signal.SIGTERM)
        assert node.sidecar.wait() == 0
        node.start_sidecar()
        assert cluster.settle() is alpha
    assert_nothing_lost(cluster, alpha)

    # The guard demotes, pause or not. Then the rest goes down too.
    alpha.sidecar.kill()
    for node in (bravo, charlie):
        cluster.wait_for_reason(node, "paused")
    cluster.wait_until(lambda: alpha.service.command("ROLE")[0] in ("slave", b"slave"), "alpha is demoted")
    for node in (bravo, charlie):
        node.sidecar.kill()
    if cluster.external:
        cluster.external.kill()
        cluster.external.start()
    for node in (bravo, charlie):
        node.start_sidecar()
    for node in (bravo, charlie):
        cluster.wait_for_reason(node, "paused")
    assert_stays(lambda: not bravo.is_active(), "bravo stands by", SESSION_TIMEOUT_SECONDS)
    alpha.start_sidecar()
    assert cluster.settle() is alpha
    assert {claim.node for claim in cluster.traffic.claims} == {"alpha"}
    assert_nothing_lost(cluster, alpha)

    alpha.run_ok("failover", "--to", "charlie")
    assert cluster.settle() is charlie and charlie.status()["paused"]

    charlie.service.process.kill()
    cluster.wait_for_reason(bravo, "paused")
    bravo.run_ok("resume")
    assert bravo.status()["paused"] is False
    cluster.settle([alpha, bravo])

    def kinds() -> list[str]:
        return [entry["kind"] for entry in alpha.history()]

    cluster.wait_until(lambda: {"pause", "handover", "resume", "failover"} <= set(kinds()), "all is recorded")
    assert kinds().count("pause") == 1
