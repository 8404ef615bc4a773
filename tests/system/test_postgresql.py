"""The PostgreSQL preset: how a cluster begins, changes its primary, and takes a node back."""

import os
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP

import pytest

from harness.cluster import SESSION_TIMEOUT_SECONDS
from harness.postgresql import AS_OWNER, PROGRAMS, ROOT, connect, run_as_owner
from harness.postgresql_cluster import Make, PostgresqlCluster, PostgresqlNode, commit_unseen
from harness.processes import Processes
from harness.waiting import assert_stays, wait_until

pytestmark = pytest.mark.bundled_only

WHOLE_DIRECTORY_BYTES = 1 << 30


def crash_with_unsent_writes(cluster: PostgresqlCluster, active: PostgresqlNode) -> str:
    """Returns the id of a transaction that is lost."""
    cluster.wait_for_quorum(*cluster.others(active))
    active.service.signal(SIGSTOP, "walsender")
    [transaction] = active.service.query(
        "SET synchronous_commit = local; INSERT INTO ids VALUES ('unsent') RETURNING txid_current()")
    active.service.crash()
    return str(transaction)


def holds_unsent_write(node: PostgresqlNode) -> bool:
    """On disk, since a server that must be rewound is not started."""
    return any(b"unsent" in segment.read_bytes() for segment in node.service.data.glob("pg_wal/" + "?" * 24))


def saved_copies(node: PostgresqlNode) -> list[Path]:
    return sorted(node.state_dir.glob("saved/*-postgresql-*"))


def committed_in(copy: Path) -> set[str]:
    """The transactions of which pg_waldump shows both an insert and the commit."""
    first, *later = sorted((copy / "pg_wal").glob("?" * 24))
    dump = subprocess.run([PROGRAMS / "pg_waldump", first, *later[-1:]], capture_output=True, text=True)
    inserts, commits = (set(re.findall(rf"tx: +(\d+),.* desc: {kind}", dump.stdout))
                        for kind in ("INSERT", "COMMIT"))
    return inserts & commits


def test_a_running_cluster_is_adopted_handed_over_and_rewound(make_postgresql: Make) -> None:
    cluster = make_postgresql()
    alpha, bravo, charlie = cluster.nodes
    cluster.start_services()
    postmasters = [node.service.postmaster() for node in cluster.nodes]

    # Standbys of an idle primary do not mistake it for a dead one.
    with cluster.traffic.avoiding(alpha):
        for node in (bravo, charlie):
            node.start_sidecar()
        cluster.wait_for_reason(bravo, "primary_elsewhere")
        assert_stays(lambda: not bravo.is_active() and not charlie.is_active(), "no standby is promoted",
                     1.5 * SESSION_TIMEOUT_SECONDS)
    alpha.start_sidecar()
    assert cluster.settle() is alpha
    assert [node.service.postmaster() for node in cluster.nodes] == postmasters
    slots = "SELECT slot_name FROM pg_replication_slots ORDER BY 1"
    names = [f"tanist_{node}" for node in cluster.nodes]
    for node in cluster.nodes:
        cluster.wait_until(lambda: node.service.ask(slots) == names, f"{node} keeps a slot for each node")

    alpha.run_ok("failover", "--to", "bravo")

    assert cluster.settle() is bravo
    cluster.assert_nothing_lost(bravo)
    assert not alpha.service.was_rewound()
    assert [node.service.postmaster() for node in (bravo, charlie)] == postmasters[1:]

    bravo.service.query("ALTER SYSTEM SET work_mem = '5MB'")
    crash_with_unsent_writes(cluster, bravo)

    active = cluster.settle()
    assert active is not bravo and bravo.service.was_rewound()
    cluster.wait_until_alike(active)
    assert "unsent" not in bravo.service.ids()
    assert bravo.service.query("SHOW work_mem") == ["5MB"], "it keeps its own configuration"
    for node in cluster.nodes:
        told = node.sidecar.output() + node.http("/cluster").body + node.run_ok("check", "--print")
        assert "Xq7" not in told + str(node.service.query("SHOW primary_conninfo"))


def test_empty_directories_are_cloned_and_other_databases_are_left_alone(make_postgresql: Make) -> None:
    cluster = make_postgresql(reclone=True)
    alpha, bravo, charlie = cluster.nodes
    alpha.service.copy(cluster.template)
    cluster.traffic.start()
    for node in (alpha, bravo):
        node.start_sidecar()

    assert cluster.settle([alpha, bravo]) is alpha
    assert "BACKUP METHOD: streamed" in bravo.service.backup_label() and "100%" in bravo.sidecar.output()

    run_as_owner(PROGRAMS / "initdb", "--no-sync", "--auth=trust", charlie.service.data)
    control = (charlie.service.data / "global/pg_control").read_bytes()
    charlie.start_sidecar()

    [system] = alpha.service.query("SELECT system_identifier FROM pg_control_system()")
    cluster.wait_for_reason(charlie, "action_failed", quoting=str(system))
    assert (charlie.service.data / "global/pg_control").read_bytes() == control

    assert charlie.sidecar.stop() == 0
    shutil.rmtree(charlie.service.data)
    charlie.service.back_up(alpha.service.address)
    label = (charlie.service.data / "backup_label").read_text()
    charlie.start_sidecar()

    assert cluster.settle() is alpha
    assert charlie.service.backup_label() == label
    cluster.wait_until_alike(alpha)


@pytest.mark.parametrize("bound", [WHOLE_DIRECTORY_BYTES, 8 << 20], ids=["all-saved", "wal-saved"])
def test_a_primary_that_cannot_be_rewound_is_deleted_only_if_the_config_allows(
    make_postgresql: Make, bound: int,
) -> None:
    cluster = make_postgresql()
    old = cluster.nodes[0]
    cluster.configure_primary(wal_log_hints="off").start()
    cluster.wait_for_finding(old, "cannot_rewind")

    lost = crash_with_unsent_writes(cluster, old)

    active = cluster.settle(cluster.others(old))
    cluster.wait_for_reason(old, "action_failed", quoting="service.reclone")
    assert not old.is_standby() and holds_unsent_write(old)

    assert old.sidecar.stop() == 0
    old.configure({"service": {"reclone": True}, "failover": {"max_saved_bytes": bound}})
    old.start_sidecar()

    assert cluster.settle() is active
    cluster.wait_until_alike(active)
    [copy] = saved_copies(old)
    if bound < WHOLE_DIRECTORY_BYTES:
        assert os.listdir(copy) == ["pg_wal"] and lost in committed_in(copy)
        return
    restored = cluster.home / "restored"
    shutil.copytree(copy, restored)
    (restored / "standby.signal").unlink()
    if ROOT:
        subprocess.run(["chown", "-R", "postgres:", restored], check=True)
    assert '"unsent"' in run_as_owner(PROGRAMS / "postgres", "--single", "-D", restored, "postgres",
                                      script="SELECT id FROM ids WHERE id = 'unsent'")


def test_no_rewind_begins_until_the_lost_rows_are_saved(make_postgresql: Make) -> None:
    cluster = make_postgresql().start()
    old = cluster.nodes[0]
    obstacle = old.state_dir / "saved"
    obstacle.touch()
    # Old segments, and recycled ones that have future names.
    for _ in range(6):
        old.service.query("SELECT txid_current(), pg_switch_wal()")
        old.service.query("CHECKPOINT")
    cluster.wait_until_alike(old)

    lost = crash_with_unsent_writes(cluster, old)

    active = cluster.settle(cluster.others(old))
    cluster.wait_for_reason(old, "cannot_save", quoting=str(obstacle))
    assert not old.service.was_rewound() and holds_unsent_write(old)

    obstacle.unlink()

    assert cluster.settle() is active
    cluster.wait_until_alike(active)
    assert "unsent" not in old.service.ids()
    [copy] = saved_copies(old)
    assert lost in committed_in(copy)
    cluster.wait_until(lambda: active.history(kind="discard", saved_path=str(copy)), "the history says where")
    segments = [file.read_bytes() for file in (copy / "pg_wal").iterdir()]
    assert len(segments) <= 2 and any(b"unsent" in segment for segment in segments)


def test_a_rewind_goes_on_when_the_lost_wal_is_past_the_bound(make_postgresql: Make) -> None:
    cluster = make_postgresql()
    old = cluster.nodes[0]
    old.configure({"failover": {"max_saved_bytes": 1000}})
    cluster.start()

    crash_with_unsent_writes(cluster, old)

    active = cluster.settle(cluster.others(old))
    assert cluster.settle() is active
    cluster.wait_until_alike(active)
    assert not saved_copies(old)
    cluster.wait_until(lambda: active.history(code="data_not_saved"), "the history says that none was kept")


@pytest.mark.skipif(not ROOT, reason="needs the right to mount")
def test_a_server_at_the_same_path_in_a_container_is_left_alone(
    make_postgresql: Make, processes: Processes,
) -> None:
    cluster = make_postgresql(size=1)
    (node,) = cluster.nodes
    volume, data = cluster.home / "volume", node.service.data
    node.service.copy(cluster.template)
    run_as_owner("cp", "-a", cluster.template, volume)
    stranger = processes.start("container", [
        "unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"', volume, data,
        *AS_OWNER, PROGRAMS / "postgres", "-D", data, "-p", 1, "-c", "listen_addresses="])
    stranger.exit_expected = True
    lock = volume / "postmaster.pid"
    wait_until(lambda: lock.exists() and "ready" in lock.read_text(), "the other server runs")

    node.start_sidecar()

    cluster.wait_until(lambda: node.is_active() or not stranger.running, "our own server is promoted")
    assert node.sidecar.stop() == 0
    assert stranger.stop(SIGINT) == 0


def test_faults_of_the_primarys_processes(make_postgresql: Make) -> None:
    cluster = make_postgresql().start()
    old = cluster.nodes[0]

    # A frozen postmaster's old sessions go on committing.
    processes = old.service.running()
    epoch = cluster.epoch(old)
    old.service.postmaster().suspend()
    # The role moves, unless they are ended with a commit unsent. Then the server is restarted in place.
    active = cluster.wait_until(lambda: next((
        node for node in cluster.nodes if (claim := node.claim()) and claim.epoch > epoch), None),
        "a later epoch has an active")
    assert not set(processes) & set(old.service.running())
    assert cluster.settle() is active

    # A backend outlives its postmaster.
    old, processes = active, active.service.running()
    old.service.signal(SIGSTOP, "postgres: postgres")
    old.service.postmaster().kill()
    active = cluster.wait_for_active(cluster.others(old))
    assert not set(processes) & set(old.service.running())
    assert cluster.settle() is active

    # The sidecar dies, and a frozen standby would stall anything but an immediate stop.
    old, (frozen, successor) = active, cluster.others(active)
    frozen.service.signal(SIGSTOP, "walreceiver")
    cluster.wait_for_commits(old)
    old.sidecar.stop(SIGKILL)
    assert cluster.wait_for_active(cluster.others(old)) is successor
    assert not old.service.running()
    assert (old.service.data / "standby.signal").exists()
    frozen.service.signal(SIGCONT)

    # Something starts it as a primary, and it takes a write.
    with cluster.traffic.avoiding(old):
        old.service.start(writable=True)
        commit_unseen(old, "stray")
        old.start_sidecar()
        cluster.wait_until(lambda: not old.service.process.running, f"{old} is stopped")
    assert cluster.settle() is successor
    cluster.wait_until_alike(successor)


def test_the_cleanup_kills_a_server_whose_demote_hook_hangs(make_postgresql: Make) -> None:
    cluster = make_postgresql(size=1)
    (node,) = cluster.nodes
    node.configure({"hooks": {"demote": "sleep 1h", "timeout": "1h"}})
    cluster.start()
    marker, named = node.state_dir / "guard.armed", f" {node.service.postmaster().pid}:"
    cluster.wait_until(lambda: marker.exists() and named in marker.read_text(), "the marker names the server")
    node.sidecar.kill_tree()

    cleanup = node.start_cleanup()

    cluster.wait_until(lambda: not node.service.running(), "the server is killed")
    cleanup.kill_tree()


def test_a_server_that_is_made_a_primary_by_hand_is_put_right(make_postgresql: Make) -> None:
    cluster = make_postgresql().start()
    active, stray, _ = cluster.nodes

    with cluster.traffic.avoiding(stray):
        stray.service.query("SELECT pg_promote(false)")
        cluster.wait_until(stray.service.was_rewound, f"{stray} is rewound")

    assert cluster.settle() is active
    cluster.wait_until_alike(active)

    # The timeline that it took is no obstacle to a real promotion.
    active.run_ok("failover", "--to", "charlie")
    cluster.wait_until_alike(cluster.settle())
    cluster.assert_nothing_lost(cluster.nodes[2])


def promote_twins(cluster: PostgresqlCluster) -> None:
    """bravo, whose sidecar is down, is promoted by hand at the place where Tanist promotes charlie."""
    alpha, stray, charlie = cluster.nodes
    assert stray.sidecar.stop() == 0
    cluster.wait_for_quorum(charlie)
    cluster.traffic.stop()
    cluster.wait_until_alike(alpha)
    alpha.service.crash_for_good()
    stray.service.query("SELECT pg_promote()")
    commit_unseen(stray, "stray")
    cluster.wait_until(charlie.is_active, f"{charlie} takes over")


def test_a_promotion_by_hand_onto_the_actives_timeline_does_not_pass_for_it(make_postgresql: Make) -> None:
    cluster = make_postgresql().start()
    _, stray, charlie = cluster.nodes
    promote_twins(cluster)

    stray.start_sidecar()

    cluster.wait_for_reason(stray, "action_failed", quoting="reinit")
    charlie.run_ok("reinit", stray.name, "--yes")
    assert "stray" not in stray.service.ids()


def test_a_twin_that_crashed_unseen_wins_no_election(make_postgresql: Make) -> None:
    cluster = make_postgresql().start()
    alpha, stray, charlie = cluster.nodes
    promote_twins(cluster)
    charlie.service.query("INSERT INTO ids VALUES ('acknowledged')")
    stray.service.query("SET synchronous_commit = local;"
                        "CREATE TABLE ballast AS SELECT generate_series(1, 50000)")
    stray.service.crash()
    cluster.power_off(charlie)

    alpha.service.mend()
    stray.start_sidecar()
    cluster.wait_until(lambda: "stray" in stray.service.ids() and alpha.service.ids(), "both run as standbys")
    charlie.start_sidecar()

    cluster.wait_until(lambda: stray.is_active() or charlie.is_active(), "one of them is promoted")
    assert charlie.is_active() and "acknowledged" in charlie.service.ids()


def test_planned_changes_lose_nothing_beside_a_frozen_standby(make_postgresql: Make) -> None:
    cluster = make_postgresql()
    alpha, bravo, charlie = cluster.nodes
    alpha.configure({"failover": {"handover_timeout": "2s"}})
    cluster.start()
    postmaster = alpha.service.postmaster()
    charlie.service.signal(SIGSTOP, "walreceiver")
    alpha.service.query("CREATE TABLE ballast AS SELECT generate_series(1, 200000)")

    refusal = alpha.run("failover", "--to", "charlie")
    assert refusal.returncode == 1 and charlie.name in refusal.stdout + refusal.stderr
    cluster.wait_until(lambda: "handover_abandoned" in alpha.logged_codes(), "alpha gives the handover up")
    assert alpha.service.postmaster() == postmaster and cluster.wait_for_active() is alpha

    assert alpha.sidecar.stop() == 0
    assert cluster.wait_for_active([bravo, charlie]) is bravo
    cluster.assert_nothing_lost(bravo)
    charlie.service.signal(SIGCONT)
    alpha.start_sidecar()
    cluster.settle()

    bravo.run_ok("pause")
    postmaster = charlie.service.postmaster()
    for node in (charlie, bravo):
        assert node.sidecar.stop() == 0
        node.start_sidecar()
        assert cluster.settle() is bravo
    assert charlie.service.postmaster() == postmaster
    cluster.assert_nothing_lost(bravo)
    assert not any(node.service.was_rewound() for node in cluster.nodes)
    horizons = "SELECT count(xmin) FROM pg_replication_slots"
    cluster.wait_until(lambda: alpha.service.ask(horizons) == [0], "no idle slot holds up vacuum")


def test_a_hung_primary_that_ends_with_wal_unsent_is_restarted_in_place(make_postgresql: Make) -> None:
    cluster = make_postgresql()
    alpha = cluster.nodes[0]
    alpha.configure({"failover": {"handover_timeout": "2s"}})
    cluster.start()
    epoch = cluster.epoch(alpha)

    with closing(connect(alpha.service.address)) as session:
        alpha.service.postmaster().suspend()
        cluster.wait_for_reason(alpha, "draining")
        alpha.service.signal(SIGSTOP, "walsender")
        session.cursor().execute("SET synchronous_commit = local; CREATE TABLE unsent ()")

    cluster.wait_until(lambda: "handover_abandoned" in alpha.logged_codes(), "alpha gives the handover up")
    assert cluster.settle() is alpha and cluster.epoch(alpha) > epoch
    assert alpha.service.ask("SELECT count(*) FROM unsent") == [0]
    cluster.assert_nothing_lost(alpha)


def test_the_primary_resumes_if_its_successor_dies_midway(make_postgresql: Make) -> None:
    cluster = make_postgresql().start()
    alpha, bravo, _ = cluster.nodes
    epoch = cluster.epoch(alpha)

    with closing(connect(alpha.service.address)) as session:
        # The shutdown waits for this backend.
        backend = session.get_backend_pid()
        os.kill(backend, SIGSTOP)
        command = alpha.run_in_background("failover", "--to", "bravo")
        cluster.wait_for_reason(alpha, "draining")
        bravo.service.crash_for_good()
        os.kill(backend, SIGCONT)

    assert command.wait() == 1
    assert cluster.settle(cluster.others(bravo)) is alpha and cluster.epoch(alpha) > epoch
    cluster.assert_nothing_lost(alpha)
