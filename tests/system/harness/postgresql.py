"""A real PostgreSQL server. A test may start it by hand; after that its sidecar does."""

import ctypes
import hashlib
import os
import re
import select
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from signal import SIGKILL, SIGSTOP
from typing import Any

import psutil
import psycopg2
import pytest

from .network import Network
from .ports import Address
from .processes import Processes, wait_until_halted
from .service import Service
from .waiting import DEADLINE_SECONDS, wait_until

DEBIAN = Path("/usr/lib/postgresql")
NEWEST_VERSION = max((int(server.parts[-3]) for server in DEBIAN.glob("[1-9][0-9]/bin/postgres")), default=0)
PROGRAMS = Path(os.environ.get("TANIST_TEST_POSTGRESQL", DEBIAN / str(NEWEST_VERSION) / "bin"))
PASSWORD = r"it's a \ $(secret): Xq7"
ROOT = os.geteuid() == 0
AS_OWNER = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"] if ROOT else []
# Killing processes leaves the page cache, so fsync would only cost time.
SMALL = """
fsync = off
shared_buffers = 8MB
max_connections = 30
dynamic_shared_memory_type = mmap
hot_standby_feedback = on
log_min_error_statement = panic
"""
ACCESS = "".join(f"{rule} scram-sha-256\n" for rule in ("local all all", "host all,replication all all"))
SESSION_OPTIONS = r"-c default_transaction_isolation=read\ committed -c lock_timeout=0"
IPC_RMID = 0
# Deleting a data directory from a disk can take seconds.
MEMORY = Path("/dev/shm")
ROOM_BYTES = 2 << 30


def major_version() -> int:
    """0 where there is no PostgreSQL."""
    if not PROGRAMS.exists():
        return 0
    printed = subprocess.run([PROGRAMS / "pg_controldata", "--version"], capture_output=True, text=True)
    return int(re.findall(r"\d+", printed.stdout)[0])


def give_to_owner(path: Path) -> Path:
    if ROOT:
        shutil.chown(path, "postgres", "postgres")
    return path


def run_as_owner(*argv: object, script: str = "") -> str:
    result = subprocess.run(
        [*AS_OWNER, *map(str, argv)], input=script, capture_output=True, text=True, cwd="/",
        env={**os.environ, "PGPASSWORD": PASSWORD, "LC_ALL": "C"}, timeout=DEADLINE_SECONDS)
    assert result.returncode == 0, f"{argv} gave {result.returncode}: {result.stdout}{result.stderr}"
    return result.stdout


@contextmanager
def reachable_directory(in_memory: bool = True) -> Iterator[Path]:
    """PostgreSQL refuses to run as root, and other users cannot enter pytest's own directories."""
    roomy = in_memory and MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > ROOM_BYTES
    with tempfile.TemporaryDirectory(prefix="tanist-pg-", dir=MEMORY if roomy else None) as name:
        if not PROGRAMS.exists() or subprocess.run([*AS_OWNER, "test", "-x", Path(name).parent]).returncode:
            pytest.skip("needs Debian's postgresql, and a temporary directory that its user can enter")
        yield give_to_owner(Path(name))


def make_template(directory: Path, segment_mib: int = 1) -> Path:
    data = directory / "template"
    (directory / "password").write_text(PASSWORD)
    run_as_owner(PROGRAMS / "initdb", "--no-sync", f"--wal-segsize={segment_mib}", "--username=postgres",
                 "--auth=scram-sha-256", "--pwfile", directory / "password", data)
    if major_version() >= 18:  # Which turns them on by default.
        run_as_owner(PROGRAMS / "pg_checksums", "--disable", "--no-sync", data)
    (data / "pg_hba.conf").write_text(ACCESS)
    with (data / "postgresql.conf").open("a") as settings:
        settings.write(f"{SMALL}wal_log_hints = on\nunix_socket_directories = '{directory}'\n")
    run_as_owner(PROGRAMS / "postgres", "--single", "-D", data, "postgres",
                 script="CREATE TABLE ids (id text)")
    return data


def connect(address: Address, timeout: float = DEADLINE_SECONDS, password: str = PASSWORD,
            **options: Any) -> Any:
    connection = psycopg2.connect(
        host=address.host, port=address.port, user="postgres", password=password,
        connect_timeout=int(timeout), tcp_user_timeout=int(timeout * 1000), **options)
    if "connection_factory" not in options:
        connection.autocommit = True
    return connection


class Session:
    """It gives up on an answer in time, and never cancels: that would acknowledge a commit that waits."""

    def __init__(self, address: Address, password: str = PASSWORD) -> None:
        self._connection = psycopg2.connect(host=address.host, port=address.port, user="postgres",
                                            password=password, async_=True, options=SESSION_OPTIONS)
        self._wait()
        self._cursor = self._connection.cursor()
        self.pid: int = self._connection.get_backend_pid()

    def send(self, statement: str) -> None:
        self._cursor.execute(statement)

    def answered(self) -> bool:
        return bool(self._connection.poll() == psycopg2.extensions.POLL_OK)

    def query(self, statement: str) -> list[Any]:
        """The first column."""
        self.send(statement)
        self._wait()
        return [row[0] for row in self._cursor] if self._cursor.description else []

    def close(self) -> None:
        self._connection.close()

    def _wait(self) -> None:
        deadline = time.monotonic() + DEADLINE_SECONDS
        while (state := self._connection.poll()) != psycopg2.extensions.POLL_OK:
            wanted = [self._connection]
            readers, writers = (wanted, []) if state == psycopg2.extensions.POLL_READ else ([], wanted)
            if not any(select.select(readers, writers, [], max(0, deadline - time.monotonic()))):
                raise psycopg2.OperationalError("PostgreSQL gave no answer in time")


class Postgresql(Service):
    def __init__(self, node: str, processes: Processes, network: Network, home: Path) -> None:
        super().__init__(node, processes, network)
        self.data = home / node
        self.password = PASSWORD  # That the test itself uses.
        (self.directory / "password").write_text(PASSWORD + "\n")

    def settings(self) -> dict[str, Any]:
        return {"service": {"kind": "postgresql", "data_dir": str(self.data), "bin_dir": str(PROGRAMS),
                            "password_file": str(self.directory / "password")}}

    def copy(self, template: Path) -> None:
        run_as_owner("cp", "-a", template, self.data)
        self.add_setting("listen_addresses", "*" if self._launcher else self.address.host)

    def back_up(self, primary: Address, *options: object) -> None:
        run_as_owner(PROGRAMS / "pg_basebackup", "-R", "-D", self.data, "-h", primary.host,
                     "-p", primary.port, "-U", "postgres", "--checkpoint=fast", "--no-sync", "--no-manifest",
                     *options)

    def add_setting(self, name: str, value: object) -> None:
        with (self.data / "postgresql.conf").open("a") as settings:
            settings.write("{} = '{}'\n".format(name, str(value).replace("'", "''")))

    def start(self, writable: bool = False, upstream: Address | None = None) -> None:
        if upstream:
            self.back_up(upstream)
        if writable:
            (self.data / "standby.signal").unlink(missing_ok=True)
        self._launch([*AS_OWNER, PROGRAMS / "postgres", "-D", self.data, "-p", self.address.port])
        self.process.exit_expected = True
        wait_until(lambda: self.ask("SELECT 1"), f"PostgreSQL on {self.node} takes clients")

    def query(self, statement: str) -> list[Any]:
        """The first column."""
        with closing(self.session()) as session:
            return session.query(statement)

    def session(self) -> Session:
        return Session(self.address, self.password)

    def ask(self, statement: str) -> list[Any]:
        """Like query, but empty when the server does not answer."""
        try:
            return self.query(statement)
        except psycopg2.DatabaseError:
            return []

    def follows(self, upstream: Address) -> bool:
        sender = "SELECT sender_host || ':' || sender_port FROM pg_stat_wal_receiver"
        return self.ask(f"{sender} WHERE status = 'streaming'") == [str(upstream)]

    def backup_label(self) -> str:
        """PostgreSQL's own record of the clone or rewind that it last started from. Empty if none."""
        with suppress(FileNotFoundError):
            return (self.data / "backup_label.old").read_text()
        return ""

    def was_rewound(self) -> bool:
        return "BACKUP METHOD: pg_rewind" in self.backup_label()

    def ids(self) -> set[str]:
        return set(self.ask("SELECT id FROM ids"))

    def running(self, title: str = "") -> list[psutil.Process]:
        """Its live processes with those words in their title, the postmaster first."""
        found = []
        for process in psutil.Process().children(recursive=True):
            # psutil 7 lets the second through for a process that is exiting.
            with suppress(psutil.Error, FileNotFoundError):
                if process.name() == "postgres" and process.cwd() == str(self.data):
                    if title in " ".join(process.cmdline()):
                        found.append(process)
        return found

    def postmaster(self) -> psutil.Process:
        return self.running(str(PROGRAMS))[0]

    def signal(self, number: int, title: str = "") -> None:
        for process in self.running(title):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
                if number == SIGSTOP:
                    wait_until_halted(process.pid)

    def crash(self) -> None:
        self.signal(SIGSTOP, str(PROGRAMS))
        self.signal(SIGKILL)

    def crash_for_good(self) -> None:
        """Its sidecar cannot start it again until the test calls mend."""
        self.add_setting("include", "missing.conf")
        self.crash()

    def mend(self) -> None:
        (self.data / "missing.conf").touch(mode=0o444)  # Nor may a read-only file spoil a rewind.

    def leave_no_trace(self) -> None:
        """A killed server leaves a System V segment and a lock, and root's sidecar a password's folder."""
        digest = hashlib.sha1(bytes(self.data)).hexdigest()[:16]
        shutil.rmtree(f"/run/tanist-postgresql-{digest}", ignore_errors=True)
        with suppress(OSError, IndexError):
            lines = (self.data / "postmaster.pid").read_text().splitlines()
            Path(lines[4], f".s.PGSQL.{lines[3]}.lock").unlink(missing_ok=True)
            ctypes.CDLL(None).shmctl(int(lines[6].split()[1]), IPC_RMID, None)
