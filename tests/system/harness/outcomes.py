"""Waiting for what a cluster says of itself, by codes and fields."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .cluster import Cluster
from .node import Node
from .waiting import assert_stays

# A failover for ill health begins within a few rounds of these, so a short watch shows that none does.
BRISK = {"health": {"interval": "100ms", "grace": "1s"}, "failover": {"max_delay": "2s"}}
WATCH_SECONDS = 2.5


def wait_for_reason(cluster: Cluster[Any], node: Node[Any], *codes: str) -> None:
    __tracebackhide__ = True
    cluster.wait_until(lambda: node.reason_code() in codes, f"the reason of {node} is one of {codes}")


def wait_for_finding(
    cluster: Cluster[Any], node: Node[Any], code: str, severity: str = "problem",
) -> dict[str, Any]:
    """Asks `node` until its doctor finds that about it, and returns the finding."""
    __tracebackhide__ = True

    def found() -> dict[str, Any] | None:
        verdict = node.doctor()
        for finding in verdict.get("findings", []):
            if (finding["node"], finding["code"], finding["severity"]) == (node.name, code, severity):
                assert severity != "problem" or not verdict["can_fail_over"], verdict
                return dict(finding)
        return None

    return cluster.wait_until(found, f"the doctor has the {severity} {code} for {node}")


def wait_for_entry(cluster: Cluster[Any], asked: Node[Any], **fields: object) -> dict[str, Any]:
    __tracebackhide__ = True
    return cluster.wait_until(lambda: asked.history(**fields), f"the history has an entry with {fields}")[-1]


def wait_until_ready(cluster: Cluster[Any]) -> None:
    """Until the doctor finds every standby eligible."""
    __tracebackhide__ = True

    def ready() -> bool:
        verdict = cluster.nodes[0].doctor()
        codes = [finding["code"] for finding in verdict.get("findings", [])]
        return codes.count("eligible") == len(cluster.nodes) - 1 and verdict["can_fail_over"]

    cluster.wait_until(ready, "every standby could take over")


def assert_stays_active(node: Node[Any]) -> None:
    __tracebackhide__ = True
    assert_stays(node.is_active, f"{node} is the active", WATCH_SECONDS)


@contextmanager
def undisturbed(cluster: Cluster[Any], active: Node[Any]) -> Iterator[None]:
    """When the block ends, `active` must take writes in the same epoch, and no service have been killed."""
    epoch = cluster.epoch(active)
    servers = [node.service.process for node in cluster.nodes]
    yield
    assert [server.log.stem for server in servers if not server.running] == [], "a service was killed"
    assert cluster.wait_for_active() is active
    assert cluster.epoch(active) == epoch, "there was another promotion"
