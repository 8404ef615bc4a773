"""Things that befall a Redis server, and what is left of its data afterwards."""

import shutil
import socket
from pathlib import Path

from .network import Network
from .node import Node
from .ports import LOOPBACK, Address
from .processes import Processes
from .redis_data import RedisCluster
from .redis_service import RedisService
from .waiting import DEADLINE_SECONDS, wait_until

AOF = {"appendonly": "yes", "appendfsync": "always"}


def set_options(cluster: RedisCluster, options: dict[str, str]) -> RedisCluster:
    """For the next start of every server."""
    for node in cluster.nodes:
        node.service.options.update(options)
    return cluster


def send(service: RedisService, line: str) -> socket.socket:
    """Sends one command on a connection of its own, and leaves the answer to the caller."""
    connection = socket.create_connection(service.address, DEADLINE_SECONDS)
    connection.sendall(f"{line}\r\n".encode())
    return connection


def answer(connection: socket.socket) -> bytes:
    with connection, connection.makefile("rb") as replies:
        return replies.readline()


def is_detached(node: Node[RedisService]) -> bool:
    return node.service.info().get("master_port") == 0


def wait_for_aof(cluster: RedisCluster) -> None:
    """A replica has no AOF from a full sync until the rewrite that follows it."""
    def written(node: Node[RedisService]) -> bool:
        info = node.service.info()
        return not info["aof_rewrite_in_progress"] and not info["aof_rewrite_scheduled"]

    cluster.wait_until(lambda: all(map(written, cluster.nodes)), "every server has its AOF")


def cut_power(nodes: list[Node[RedisService]]) -> None:
    """Of all at once, so that none reacts to the loss of another."""
    for node in nodes:
        node.sidecar.freeze()
    for node in nodes:
        node.power_off()


def replace_host(node: Node[RedisService]) -> None:
    """Boots an empty one with the same config file, and with Redis set up as the manual says."""
    for directory in (node.state_dir, node.directory / "ensemble", node.service.directory):
        shutil.rmtree(directory, ignore_errors=True)
    node.service.directory.mkdir()
    node.service.start(upstream=Address(LOOPBACK, 0))
    node.start_sidecar()


def load_saved(processes: Processes, saved_path: str) -> RedisService:
    """A server of its own for the copy that a `discard` entry names."""
    path = Path(saved_path)
    rescue = RedisService("rescue", processes, Network())
    shutil.copy(path / "dump.rdb" if path.is_dir() else path, rescue.directory / "dump.rdb")
    rescue.start()
    wait_until(lambda: rescue.info().get("loading") == 0, "the saved copy is loaded")
    return rescue
