"""Other clients of the bundled ensemble cannot cost the active its lease."""

from collections.abc import Callable
from contextlib import closing

import pytest

from harness.cluster import Cluster
from harness.mock import MockService
from harness.namespaces import Namespaces
from harness.processes import SANITIZED
from harness.strain import (DEFAULT_TIMINGS, ensemble_leader, part_active_from_leader, stays_active,
                            undisturbed)
from harness.tenant import QUOTA_EXCEEDED, Refused, Tenant, crowd

pytestmark = pytest.mark.bundled_only

MakeCluster = Callable[..., Cluster[MockService]]


def test_many_tenants_list_half_a_million_children(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService, settings=DEFAULT_TIMINGS).start()
    active, leader = part_active_from_leader(cluster)
    # Under ThreadSanitizer, the full listings take longer than a test waits.
    children = 50_000 if SANITIZED else 500_000

    with undisturbed(cluster, active), closing(Tenant(leader.client_address)) as tenant:
        tenant.create_all(["/many", *(f"/many/{number}" for number in range(children))])
        addresses = [active.client_address, leader.client_address] * 50
        with crowd(addresses, lambda each: each.count_children("/many")) as answers:
            stays_active(active)
            cluster.wait_until(lambda: min(answers) > 1, "every tenant has had its turns")
        assert tenant.count_children("/many") == children


def test_a_tenant_closes_a_session_with_very_many_ephemerals(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService, settings=DEFAULT_TIMINGS).start()
    active, leader = part_active_from_leader(cluster)

    with undisturbed(cluster, active), closing(Tenant(active.client_address)) as owner:
        owner.create_all(["/many"])
        owner.create_all((f"/many/{number}" for number in range(200_000)), ephemeral=True)
        owner.end_session()
        with closing(Tenant(active.client_address)) as other:
            assert other.count_children("/many") == 0
    assert ensemble_leader(cluster) is leader


@pytest.mark.parametrize("at", ["leader", "active"])
def test_tenants_fill_a_slow_link(namespaces: Namespaces, make_cluster: MakeCluster, at: str) -> None:
    cluster = make_cluster(MockService, network=namespaces, settings=DEFAULT_TIMINGS).start()
    active, leader = part_active_from_leader(cluster)
    address = (leader if at == "leader" else active).client_address
    with closing(Tenant(address)) as tenant:
        tenant.create_all(["/bulk"])
    for node in cluster.nodes:
        namespaces.limit_rate(node.name, 1_250_000)

    with undisturbed(cluster, active):
        with crowd([address] * 50, lambda each: each.set("/bulk", bytes(100_000))) as answers:
            stays_active(active, 2)
            cluster.wait_until(lambda: min(answers) > 0, "every tenant has had its turn")


def test_a_full_tree_refuses_a_tenant_and_the_cluster_still_fails_over(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService)
    alpha, bravo, charlie = cluster.nodes
    charlie.settings["coordination"]["ensemble"]["max_tree_bytes"] = 4 << 20
    charlie.configure({})
    ensemble_leader(cluster.start())

    with closing(Tenant(bravo.client_address)) as tenant:
        for size in (100_000, 1000, 0):
            with pytest.raises(Refused, match=QUOTA_EXCEEDED):
                for number in range(1000):
                    tenant.create_all([f"/filler-{size}-{number}"], bytes(size))
    cluster.wait_until(lambda: "tree_nearly_full" in charlie.finding_codes(), "the doctor tells")

    alpha.power_off()

    cluster.settle([bravo, charlie])
    assert any("max_tree_bytes" in node.sidecar.output() for node in cluster.nodes)
