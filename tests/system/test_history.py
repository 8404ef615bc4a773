"""What the cluster remembers of its changes of active."""

import datetime
import json
from collections.abc import Callable
from typing import Any

from harness.cluster import Cluster
from harness.mock import MockService
from harness.node import Node

HookCluster = Cluster[MockService]
KEYS = {"kind", "at", "epoch", "from", "to", "code", "cause", "fencer", "evidence", "left_behind", "at_least",
        "saved_path", "saved_bytes", "phases"}


def entry(cluster: HookCluster, asked: Node[MockService], kind: str, source: str | None) -> dict[str, Any]:
    def found() -> dict[str, Any] | None:
        return next((one for one in asked.history(kind=kind) if one["from"] == source), None)

    return cluster.wait_until(found, f"{asked} tells of a {kind} from {source}")


def phases(one: dict[str, Any]) -> dict[str, int]:
    return {phase["name"]: phase["ms"] for phase in one["phases"]}


def test_every_node_tells_what_happened(make_cluster: Callable[..., HookCluster]) -> None:
    began = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    cluster = make_cluster(MockService, size=2, settings={"failover": {"max_delay": "1h"}}).start()
    alpha, bravo = cluster.nodes
    first = entry(cluster, bravo, "promotion", None)
    assert set(first) == KEYS and (first["to"], first["epoch"], first["fencer"]) == ("alpha", 1, None)
    assert began <= datetime.datetime.fromisoformat(first["at"]) <= datetime.datetime.now(datetime.UTC)

    bravo.service.make_slow("promote", 0.3)
    alpha.run_ok("failover")
    planned = entry(cluster, alpha, "handover", "alpha")
    assert (planned["to"], planned["left_behind"], planned["fencer"]) == ("bravo", 0, None)
    assert planned["code"] == "handing_over" and phases(planned)["promote"] >= 300
    assert list(phases(planned))[:4] == ["drain", "demote", "wait", "claim"]
    cluster.settle()

    bravo.service.set_position(7)
    cluster.wait_until(lambda: alpha.status().get("lag") == 7, "the position is on record")
    bravo.service.process.kill()
    crash = entry(cluster, alpha, "failover", "bravo")
    assert (crash["to"], crash["epoch"], crash["left_behind"]) == ("alpha", cluster.epoch(alpha), 7)
    assert crash["code"] == "unhealthy"

    with cluster.traffic.avoiding(bravo):
        bravo.service.start(writable=True)
        assert entry(cluster, alpha, "drift", "bravo")["code"] == "demoting_stray"
    cluster.settle()
    alpha.service.set_role("standby")
    assert entry(cluster, bravo, "drift", "alpha")["code"] == "role_drifted"

    epoch = cluster.epoch(cluster.settle())
    cluster.wait_until(lambda: alpha.history() == bravo.history() and bravo.history()[-1]["to"], "both know")
    assert alpha.history()[-1]["epoch"] == epoch
    assert json.loads(bravo.run_ok("history", "--json")) == {"history": alpha.history()}
    text = bravo.run_ok("history")
    assert all(one["at"] in text and f"{one['cause']} [{one['code']}]" in text for one in alpha.history())
    assert alpha.http("/history", "POST").code == 405


def test_the_fencer_and_its_evidence_are_kept(hook_cluster: HookCluster) -> None:
    cluster, (alpha, bravo, _) = hook_cluster, hook_cluster.nodes

    alpha.power_off()

    fenced = entry(cluster, bravo, "failover", "alpha")
    assert fenced["fencer"] == "lease" and fenced["evidence"] and fenced["left_behind"] is None
    assert fenced["code"] in ("claiming_silent_lock", "claiming_free_lock")
    assert sum(phases(fenced).values()) >= 1900
