"""Failsafe mode: the active rides out a lost ensemble, but only while every other node pledges."""

import json
from collections.abc import Callable
from pathlib import Path

import pytest

from harness.certificates import Authority
from harness.cluster import SESSION_TIMEOUT_SECONDS, Cluster
from harness.ensemble import Engine, Ensemble
from harness.processes import Processes
from harness.redis_data import assert_nothing_lost
from harness.redis_service import RedisService
from harness.tanist import Tanist
from harness.waiting import assert_stays


def wait_for_backers(cluster: Cluster[RedisService], ensemble: Ensemble) -> None:
    """Until the active knows that its list is on record, which a renewal after that write shows."""
    client = ensemble.client()

    def all_listed() -> bool:
        breadcrumb = json.loads(client.get(cluster.znode("ActiveBreadCrumb"))[0])
        return len(breadcrumb.get("backers", [])) == len(cluster.nodes) - 1

    cluster.wait_until(all_listed, "every standby is a backer")
    version = client.exists(cluster.znode("term")).version
    cluster.wait_until(lambda: client.exists(cluster.znode("term")).version > version, "a renewal")
    client.stop()


def test_redis_stays_writable_without_the_ensemble_until_a_standby_falls_silent(
    engine: Engine, make_ensemble: Callable[..., Ensemble], processes: Processes, tanist: Tanist,
    tmp_path: Path,
) -> None:
    token_file = tmp_path / "token"
    token_file.touch(mode=0o600)
    token_file.write_text("a-token-made-up-for-this-test\n")
    settings = {"failover": {"failsafe": True}, "status": {"token_file": str(token_file)}}
    ensemble = make_ensemble(engine)
    with Cluster(processes, tanist, RedisService, ensemble, settings=settings) as cluster:
        alpha, bravo, charlie = cluster.start().nodes
        epoch = cluster.epoch(alpha)
        wait_for_backers(cluster, ensemble)

        def stop_ensemble() -> None:
            ensemble.kill()
            cluster.wait_for_reason(alpha, "failsafe")

        stop_ensemble()
        # After four timeouts the sidecars give up their sessions, so alpha has to take its lock again.
        assert_stays(lambda: alpha.is_active() and bravo.is_standby(), "the roles hold",
                     5 * SESSION_TIMEOUT_SECONDS)
        assert cluster.wait_for_active() is alpha
        ensemble.start()
        cluster.wait_for_reason(alpha, "failsafe_over")
        assert cluster.settle() is alpha and cluster.epoch(alpha) == epoch
        assert_nothing_lost(cluster, alpha)

        stop_ensemble()
        earlier = len(alpha.logged_codes())
        charlie.sidecar.freeze()
        cluster.wait_until(lambda: alpha.service.info()["role"] == "slave", "alpha is demoted")
        cluster.wait_until(lambda: "no_pledge" in alpha.logged_codes()[earlier:], "its log says why")
        charlie.sidecar.kill()
        ensemble.start()
        assert cluster.epoch(cluster.settle([alpha, bravo])) > epoch


@pytest.mark.bundled_only
def test_pledges_cross_a_status_port_that_requires_tls(
    make_ensemble: Callable[..., Ensemble], processes: Processes, tanist: Tanist, tmp_path: Path,
) -> None:
    authority, ensemble = Authority(tmp_path), make_ensemble()
    settings = {"failover": {"failsafe": True},
                "tls": authority.issue("host").section(client={"mode": "off"})}
    with Cluster(processes, tanist, RedisService, ensemble, size=2, settings=settings) as cluster:
        for node in cluster.nodes:
            node.tls = authority.context()
        alpha = cluster.start().nodes[0]
        wait_for_backers(cluster, ensemble)
        ensemble.kill()
        cluster.wait_for_reason(alpha, "failsafe")
        assert_stays(alpha.is_active, "it outlasts its lease", SESSION_TIMEOUT_SECONDS)
