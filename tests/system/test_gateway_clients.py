"""Whatever a client does works through the gateway, and none can make it grow or stall."""

import hashlib
import os
import resource
import signal
import socket
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import redis

from harness.gateway import GatewayCluster, GatewayService, metric, wait_until_protected, wire
from harness.namespaces import Namespaces
from harness.outcomes import undisturbed, wait_for_finding
from harness.processes import SANITIZED
from harness.virtual_ip import ip
from harness.waiting import DEADLINE_SECONDS, assert_stays

pytestmark = pytest.mark.bundled_only

MIB = 1 << 20


def test_every_kind_of_command_works_unchanged(gateway_cluster: GatewayCluster) -> None:
    service = gateway_cluster.nodes[0].service
    client = service.client(decode_responses=True)

    pipeline = client.pipeline(transaction=False)
    for _ in range(20_000):
        pipeline.incr("count")
    assert pipeline.execute() == list(range(1, 20_001))
    assert client.pipeline().set("a", 1).incr("a").execute() == [True, 2]
    assert client.eval("return redis.call('incrby', KEYS[1], ARGV[1])", 1, "a", 5) == 7
    assert client.wait(2, 0) == 2

    with ThreadPoolExecutor() as pool:
        popped = pool.submit(client.blpop, "queue")
        gateway_cluster.wait_until(lambda: client.info()["blocked_clients"], "a client blocks")
        client.rpush("queue", "job")
        assert popped.result() == ("queue", "job")

    client.execute_command("ACL SETUSER app on >secret ~app:* +get +set +hello +client +psubscribe &*")
    with wire(service.entrance) as raw:
        assert raw.ask("AUTH app wrong").startswith("-WRONGPASS")
        assert raw.ask("HELLO 3 AUTH app secret")[0] == "%"
        assert raw.ask("GET other").startswith("-NOPERM")
        assert raw.ask("CLIENT TRACKING on") == "+OK"
        assert raw.ask("GET app:key") == "_"
        client.set("app:key", 1)
        assert raw.read() == (">", ["invalidate", ("*", ["app:key"])])
        assert raw.ask("PSUBSCRIBE *") == (">", ["psubscribe", "*", ":1"])
        client.publish("news", "hello")
        assert raw.read() == (">", ["pmessage", "*", "news", "hello"])

    with wire(service.entrance) as raw:
        raw.send("SET last 1")
        raw.connection.shutdown(socket.SHUT_WR)
        assert raw.replies.read() == b"+OK\r\n"


def test_redis_own_tools_work(gateway_cluster: GatewayCluster) -> None:
    host, port = gateway_cluster.nodes[0].service.entrance

    def run(tool: str, *arguments: str, text: str = "") -> str:
        return subprocess.run([tool, "-h", host, "-p", str(port), *arguments], input=text, text=True,
                              check=True,
                              capture_output=True, timeout=DEADLINE_SECONDS).stdout

    assert len(run("redis-benchmark", "-n", "500", "-c", "10", "-P", "4", "--csv").splitlines()) > 15
    assert "errors: 0, replies: 2" in run("redis-cli", "--pipe", text="SET piped 1\r\nINCR piped\r\n")
    assert run("redis-cli", "GET", "piped") == "2\n"


def test_a_monitor_does_not_set_the_barrier_spinning(gateway_cluster: GatewayCluster) -> None:
    gateway_cluster.traffic.stop()
    service = gateway_cluster.nodes[0].service

    def questions() -> int:
        return int(service.command("INFO", "commandstats")["cmdstat_info"]["calls"])

    with wire(service.entrance) as monitor:
        assert monitor.ask("MONITOR") == "+OK"
        before = questions()
        assert_stays(lambda: questions() < before + 300, "the gateway asks a few times a second", 1)
        service.client().set("watched", 1)
        while '"watched"' not in monitor.read():
            pass


def test_the_largest_value_passes_in_bounded_memory(gateway_cluster: GatewayCluster) -> None:
    gateway_cluster.traffic.stop()
    active = gateway_cluster.nodes[0]
    active.service.command("CONFIG", "SET", "client-output-buffer-limit", "replica 0 0 0")
    piece, pieces = os.urandom(MIB), 512

    with wire(active.service.entrance) as client:
        client.send(f"*3\r\n$3\r\nSET\r\n$3\r\nbig\r\n${pieces * MIB}")
        for _ in range(pieces):
            client.connection.sendall(piece)
        assert client.ask("") == "+OK"
        client.send("GET big")
        assert client.replies.readline() == f"${pieces * MIB}\r\n".encode()
        digests = {hashlib.sha1(client.replies.read(MIB)).digest() for _ in range(pieces)}

    assert digests == {hashlib.sha1(piece).digest()}
    assert SANITIZED or peak_memory(active.sidecar.pid) < 100 * MIB


def peak_memory(pid: int) -> int:
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


def test_clients_that_do_not_read_hold_nobody_up(gateway_cluster: GatewayCluster) -> None:
    active = gateway_cluster.nodes[0]
    client = active.service.client()
    value = os.urandom(8 * MIB)
    client.set("large", value)

    with undisturbed(gateway_cluster, active), ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(wire(active.service.entrance)).send("GET large")
        gateway_cluster.wait_until(lambda: metric(active, "tanist_gateway_held_bytes") > MIB,
                                   "replies are held")
        assert client.get("large") == value
        assert metric(active, "tanist_gateway_held_bytes") < 65 * MIB

    gateway_cluster.wait_until(lambda: metric(active, "tanist_gateway_held_bytes") < 1000, "all is dropped")


def test_an_idle_client_costs_little(gateway_cluster: GatewayCluster) -> None:
    active = gateway_cluster.nodes[0]
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    count = min(10_000, (most - 1000) // 2)
    active.service.command("CONFIG", "SET", "maxclients", count + 100)
    before = psutil.Process(active.sidecar.pid).memory_info().rss

    with undisturbed(gateway_cluster, active), ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(active.service.entrance, DEADLINE_SECONDS))
                   for _ in range(count)]
        for client in clients:
            client.sendall(b"PING\r\n")
        assert {client.recv(100) for client in clients} == {b"+PONG\r\n"}
        cost = (psutil.Process(active.sidecar.pid).memory_info().rss - before) / count

    print(f"Each of {count} idle clients cost {cost:.0f} bytes.")
    assert SANITIZED or cost < 8192


@pytest.mark.parametrize("limit", ["descriptors", "maxclients"])
def test_a_client_past_the_limit_gets_redis_own_error(
    make_cluster: Callable[..., GatewayCluster], limit: str,
) -> None:
    cluster = make_cluster(GatewayService)
    active = cluster.nodes[0]
    if limit == "descriptors":
        active.launcher += ["prlimit", "--nofile=700"]
    else:
        active.service.options["maxclients"] = "100"
    wait_until_protected(cluster.start(), active)

    with undisturbed(cluster, active), ExitStack() as stack:
        clients = [stack.enter_context(wire(active.service.entrance))]
        while (reply := clients[-1].ask("PING")) == "+PONG" and len(clients) < 300:
            clients.append(stack.enter_context(wire(active.service.entrance)))
        assert reply == "-ERR max number of clients reached"
        assert clients[0].ask("SET still served") == "+OK"
        with wire(active.service.sentinel) as sentinel:
            assert sentinel.ask("PING") == "+PONG"


def test_a_remote_client_gets_no_rights_of_a_local_one(
    make_cluster: Callable[..., GatewayCluster], namespaces: Namespaces,
) -> None:
    cluster = make_cluster(GatewayService, network=namespaces)
    active = cluster.nodes[0]
    for node in cluster.nodes:
        port = node.service.address.port
        node.service.options.update({"enable-debug-command": "local", "bind": "0.0.0.0"})
        node.configure({"service": {"address": f"127.0.0.1:{port}"}})
    wait_until_protected(cluster.start(), active)

    with pytest.raises(redis.ResponseError, match="not allowed"):
        active.service.client().execute_command("DEBUG", "SLEEP", 0)

    active.service.command("CONFIG", "SET", "protected-mode", "yes")
    with wire(active.service.entrance) as client:
        assert client.read().startswith("-DENIED")


def test_a_gateway_on_a_wildcard_lets_nobody_past_bind(
    make_cluster: Callable[..., GatewayCluster], namespaces: Namespaces,
) -> None:
    cluster = make_cluster(GatewayService, network=namespaces)
    active = cluster.nodes[0]
    port = active.service.entrance.port
    active.configure({"service": {"gateway": f"0.0.0.0:{port}"}})
    ip(namespaces, active.name, "address add 10.0.0.200/24 dev eth0")
    wait_until_protected(cluster.start(), active)
    assert active.service.client().ping()
    with pytest.raises(redis.ConnectionError):
        redis.Redis("10.0.0.200", port).ping()


def test_a_reload_that_drops_a_port_leaves_it_its_password(
    make_cluster: Callable[..., GatewayCluster], tmp_path: Path,
) -> None:
    (tmp_path / "password").write_text("sesame")
    cluster = make_cluster(GatewayService)
    node = cluster.nodes[0]
    node.configure({"service": {"sentinel_password_file": str(tmp_path / "password")}})
    cluster.start()
    del node.settings["service"]["sentinel"], node.settings["service"]["sentinel_password_file"]
    node.configure({"node": {"priority": 7}})
    node.sidecar.signal(signal.SIGHUP)
    cluster.wait_until(lambda: node.status()["priority"] == 7, "it has reloaded")
    with wire(node.service.sentinel) as client:
        assert client.ask("PING").startswith("-NOAUTH")


def test_a_port_that_is_taken_stops_the_start(make_cluster: Callable[..., GatewayCluster]) -> None:
    node = make_cluster(GatewayService).nodes[0]
    with socket.create_server(node.service.entrance):
        result = node.run("run")
    assert result.returncode == 1 and "service.gateway" in result.stderr


def test_the_doctor_objects_to_a_standby_whose_gateway_cannot_work(gateway_cluster: GatewayCluster) -> None:
    standby = gateway_cluster.nodes[1]
    standby.service.command("CONFIG", "SET", "requirepass", "unknown")
    with redis.Redis(*standby.service.address, password="unknown") as client:
        client.client_kill_filter(_type="normal")

    assert "NOAUTH" in wait_for_finding(gateway_cluster, standby, "gateway_unusable", "warning")["text"]
