"""`tanist doctor` and the status page, against what the cluster then really does."""

import json
import re
import shutil
import signal
from collections.abc import Callable
from html.parser import HTMLParser
from typing import Any

from harness.cluster import Cluster
from harness.mock import MockService
from harness.node import Node

MakeCluster = Callable[..., Cluster[MockService]]

MARKUP = '<img src="x" onerror="alert(1)"> & {0}'


class Page(HTMLParser):
    def __init__(self, node: Node[MockService]) -> None:
        super().__init__()
        self.text = ""
        self.tags: set[str] = set()
        self.links: set[str] = set()
        self.feed(node.http("/").body)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.add(tag)
        self.links |= {str(value) for name, value in attrs if name in ("href", "src")}

    def handle_data(self, data: str) -> None:
        self.text += data


def await_verdict(
    cluster: Cluster[MockService], asked: Node[MockService], successor: str | None, *found: str,
) -> None:
    """Waits for that successor, and for these findings, each as "SEVERITY NODE CODE"."""
    def matching() -> bool:
        result = asked.run("doctor", "--json")
        verdict = json.loads(result.stdout)
        assert result.returncode == (0 if verdict["can_fail_over"] else 1)
        findings = ["{severity} {node} {code}".format(**finding) for finding in verdict["findings"]]
        print(findings)
        return verdict["successor"] == successor and set(found) <= set(findings)

    cluster.wait_until(matching, f"the doctor names {successor} and finds {found}")


def reload(node: Node[MockService], settings: dict[str, Any]) -> None:
    node.configure(settings)
    node.sidecar.signal(signal.SIGHUP)


def test_the_verdict_follows_the_standbys_own_hooks_fencers_and_lag(make_cluster: MakeCluster) -> None:
    # The mock's positions stand still, so a lag would soon count as a standby that has stopped keeping up.
    cluster = make_cluster(MockService, settings={"failover": {"max_delay": "1h"}})
    alpha, bravo, charlie = cluster.nodes
    program, *arguments = bravo.service.hook("promote")
    promote = bravo.directory / "promote"
    shutil.copy(program, promote)
    bravo.configure({"hooks": {"promote": [str(promote), *arguments]}})
    cluster.start()
    await_verdict(cluster, alpha, "bravo", "ok charlie eligible", "ok None quorum_holds")
    leads = re.compile(r"\d  +(leader|standalone)\n")
    cluster.wait_until(lambda: leads.search(alpha.run_ok("status")), "status shows which member leads")

    promote.chmod(0o644)
    await_verdict(cluster, alpha, "charlie", "warning bravo hook_missing")

    reload(charlie, {"fencing": ["peer"]})
    await_verdict(cluster, alpha, None, "problem bravo hook_missing", "problem charlie cannot_fence")
    cluster.wait_until(lambda: str(promote) in alpha.run("doctor").stdout.splitlines()[0],
                       "the headline names the hook's program")
    assert alpha.http("/doctor").code == 503
    assert "\ntanist_can_fail_over 0\n" in alpha.http("/metrics").body

    promote.chmod(0o755)
    reload(charlie, {"fencing": ["peer", "lease"], "failover": {"max_lag": 10}})
    charlie.service.set_position(50)
    alpha.service.set_position(100)
    await_verdict(cluster, alpha, "bravo", "warning charlie too_far_behind", "ok bravo eligible")

    alpha.run_ok("pause")
    await_verdict(cluster, bravo, None, "problem None paused")
    alpha.run_ok("resume")
    charlie.service.set_position(95)
    for node in cluster.nodes:
        await_verdict(cluster, node, "charlie")

    alpha.power_off()

    assert cluster.settle([bravo, charlie]) is charlie
    if cluster.external:
        await_verdict(cluster, charlie, "bravo", "warning alpha node_absent")
    else:
        await_verdict(cluster, charlie, None, "problem None quorum_at_risk", "warning None member_down")


def test_the_page_shows_a_failover_and_keeps_hook_output_as_text(make_cluster: MakeCluster) -> None:
    check = ["sh", "-c", "! cat complaint >&2 2>/dev/null"]
    cluster = make_cluster(MockService, settings={
        "health": {"checks": [{"command": check}]}, "failover": {"max_per_minute": 1}}).start()
    alpha, bravo, _ = cluster.nodes
    await_verdict(cluster, bravo, "bravo")
    cluster.wait_until(lambda: bravo.doctor()["summary"] in Page(bravo).text, "the page gives the verdict")

    (alpha.directory / "complaint").write_text(MARKUP + "\n")

    def shows_the_failover() -> Page | None:
        page = Page(alpha)
        in_checks_and_history = page.text.count(MARKUP) >= 2
        return page if in_checks_and_history and "failover alpha → " in page.text else None

    (spare,) = set(cluster.others(alpha)) - {cluster.wait_for_active(cluster.others(alpha))}
    await_verdict(cluster, alpha, None, f"problem {spare} rate_limited", "problem alpha unfit")
    page = cluster.wait_until(shows_the_failover, "the page shows the failover and the check's output")
    assert alpha.doctor()["summary"] in page.text and re.search(r"promote \d+\sms", page.text)
    assert "img" not in page.tags
    assert page.links == {"data:,", "cluster", "doctor", "history", "metrics"}
