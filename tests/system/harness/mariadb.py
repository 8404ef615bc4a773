"""A real MariaDB server, set up from examples/mariadb, and clients that write to it."""

import itertools
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import pymysql

from .examples import EXAMPLES
from .ports import Address
from .service import Service
from .waiting import DEADLINE_SECONDS, wait_until

EXAMPLE = EXAMPLES / "mariadb"
PASSWORD = r"it's a \ $(secret)"
SMALL = ["--user=root", "--innodb-buffer-pool-size=16M", "--innodb-log-file-size=8M", "--skip-name-resolve"]
WRITE_PAUSE_SECONDS = 0.01
WRITE_TIMEOUT_SECONDS = 2


def make_data_directory(path: Path) -> None:
    subprocess.run(["mariadb-install-db", "--no-defaults", f"--datadir={path}", "--skip-test-db", *SMALL],
                   check=True, capture_output=True)


class MariaDb(Service):
    def install(self, beside_config: Path) -> None:
        """Copies the example's files, with this host's paths and server id."""
        hooks = beside_config / "hooks.sh"
        hooks.write_text((EXAMPLE / "hooks.sh").read_text().replace("/run/mysqld", str(self.directory)))
        hooks.chmod(0o755)
        (beside_config / "replication-password").write_text(PASSWORD + "\n")
        server_id = f"server_id = {self.address.host.split('.')[-1]}"
        options = (EXAMPLE / "90-tanist.cnf").read_text().replace("server_id = 1", server_id)
        (self.directory / "my.cnf").write_text(options)

    def start(self, writable: bool = False, upstream: Address | None = None) -> None:
        here = self.directory
        self._launch(["mariadbd", f"--defaults-file={here}/my.cnf", f"--datadir={here}/data",
                      f"--socket={here}/mysqld.sock", f"--pid-file={here}/mysqld.pid", *SMALL])
        wait_until(self._answers_on_socket, "MariaDB opens its socket, which it does after its port")

    def _answers_on_socket(self) -> bool:
        with suppress(pymysql.OperationalError), self.connect():
            return True
        return False

    def create_accounts(self) -> None:
        script = (EXAMPLE / "accounts.sql").read_text()
        self.query(script.replace("PASSWORD", pymysql.converters.escape_string(PASSWORD)))

    def settings(self) -> dict[str, Any]:
        return {}

    def connect(self) -> pymysql.Connection:
        return pymysql.connect(
            unix_socket=str(self.directory / "mysqld.sock"), user="root", autocommit=True,
            client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS, read_timeout=DEADLINE_SECONDS)

    def query(self, statements: str) -> list[dict[str, Any]]:
        with self.connect() as connection, connection.cursor(pymysql.cursors.DictCursor) as cursor:
            cursor.execute(statements)
            return list(cursor.fetchall())

    def follows(self, upstream: Address) -> bool:
        return any((row["Master_Host"], row["Slave_IO_Running"], row["Slave_SQL_Running"])
                   == (upstream.host, "Yes", "Yes") for row in self.query("SHOW SLAVE STATUS"))

    def ids(self) -> set[int]:
        return {row["id"] for row in self.query("SELECT id FROM shop.ids")}


class Writers:
    """One client for each address, which inserts new ids and reconnects after any failure."""

    def __init__(self, hosts: list[str]) -> None:
        self.acknowledged: dict[str, list[int]] = {host: [] for host in hosts}
        self._numbers = itertools.count()
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._write, args=(host,), daemon=True) for host in hosts]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def all(self) -> set[int]:
        return set().union(*(ids.copy() for ids in self.acknowledged.values()))

    def _write(self, host: str) -> None:
        while not self._stopping.wait(10 * WRITE_PAUSE_SECONDS):
            with suppress(pymysql.Error), pymysql.connect(
                host=host, user="shop", autocommit=True, connect_timeout=WRITE_TIMEOUT_SECONDS,
                read_timeout=WRITE_TIMEOUT_SECONDS,
            ) as connection:
                while not self._stopping.wait(WRITE_PAUSE_SECONDS):
                    number = next(self._numbers)
                    connection.query(f"INSERT INTO shop.ids VALUES ({number})")
                    self.acknowledged[host].append(number)
