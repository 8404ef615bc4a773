"""The notify hook: in order, one at a time, and in nobody's way."""

import signal
from collections.abc import Callable

import pytest

from harness.cluster import Cluster
from harness.mock import MockService
from harness.node import Node

MakeCluster = Callable[..., Cluster[MockService]]
QUEUE_LIMIT = 64

# It waits while a file named `hold` exists.
RECORD = """mkdir running || touch overlapped
while [ -e hold ]; do sleep 0.1; done
{ env | grep ^TANIST_; echo; } >draft
cat draft >>%s
rmdir running
"""


def hooks(record: str = "events") -> dict[str, dict[str, str]]:
    return {"hooks": {"notify": RECORD % record, "timeout": "5m"}}


def events(node: Node[MockService], record: str = "events") -> list[dict[str, str]]:
    path = node.directory / record
    blocks = path.read_text().split("\n\n")[:-1] if path.exists() else []
    return [dict(line.removeprefix("TANIST_").split("=", 1) for line in block.splitlines())
            for block in blocks]


def test_a_failover_is_told_in_order_and_does_not_wait_for_the_hook(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(MockService, settings=hooks())
    old, *standbys = cluster.nodes
    for node in standbys:
        (node.directory / "hold").touch()
    cluster.start()

    assert old.sidecar.stop() == 0
    new = cluster.settle(standbys)
    assert not events(new)
    (new.directory / "hold").unlink()

    cluster.wait_until(lambda: any(e["EVENT"] == "active" and e["ROLE"] == "active" for e in events(new)),
                       "the hook catches up")
    told = events(new)
    for kind, variable, first in [
        ("role", "ROLE", "starting"), ("health", "HEALTH", "initializing"), ("active", "ACTIVE_NODE", ""),
    ]:
        chain = [event for event in told if event["EVENT"] == kind]
        assert [event["PREVIOUS"] for event in chain] == [first, *(event[variable] for event in chain[:-1])]
    actives = [event["ACTIVE_NODE"] for event in told if event["EVENT"] == "active"]
    assert [name for name in actives if name] == [old.name, new.name]
    assert told[-1].pop("REASON")
    assert told[-1] == {
        "EVENT": "active", "PREVIOUS": "", "CLUSTER": cluster.name, "NODE": new.name, "ROLE": "active",
        "EPOCH": str(cluster.epoch(new)), "HEALTH": "healthy", "ACTIVE_NODE": new.name, "DROPPED": "0",
        "ACTIVE_HOST": new.service.address.host, "ACTIVE_PORT": str(new.service.address.port),
        "REASON_CODE": "promoted"}
    assert not (new.directory / "overlapped").exists()
    assert "unfinished" in old.sidecar.output() or events(old)[-1]["ROLE"] == "stopping"


@pytest.mark.bundled_only
def test_the_queue_is_bounded_and_the_hook_is_reloaded(make_cluster: MakeCluster) -> None:
    flapping = "[ -e calm ] || rmdir up || { mkdir up; echo '$(touch x)' >&2; false; }"
    health = {"interval": "10ms", "rise": 1, "fall": 1, "checks": [{"command": flapping}]}
    (node,) = (cluster := make_cluster(MockService, size=1, settings={**hooks(), "health": health})).nodes
    (node.directory / "hold").touch()
    node.service.start()
    node.start_sidecar()
    cluster.wait_until(lambda: "too slow" in node.sidecar.output(), "the queue overflows")
    (node.directory / "calm").touch()
    node.configure(hooks("later"))
    node.sidecar.signal(signal.SIGHUP)
    cluster.wait_until(lambda: "Reloaded" in node.sidecar.output(), "the sidecar has reloaded")

    (node.directory / "hold").unlink()

    cluster.wait_until(lambda: len(events(node, "later")) >= QUEUE_LIMIT, "the newest events are told")
    first, *rest = events(node, "later")
    assert len(events(node)) == 1
    assert int(first["DROPPED"]) > 0 and {event["DROPPED"] for event in rest} == {"0"}
    assert any("$(touch x)" in event["REASON"] for event in rest) and not (node.directory / "x").exists()
