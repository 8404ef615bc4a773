"""Child processes that log to files and never outlive their test."""

import ctypes
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import Self

import psutil

from .waiting import wait_until

LOG_TAIL_LINES = 60
PR_SET_CHILD_SUBREAPER = 36
SANITIZED = bool(os.environ.get("ASAN_OPTIONS") or os.environ.get("TSAN_OPTIONS"))  # By scripts/sanitize.

_running_pids: set[int] = set()


def wait_until_halted(pid: int) -> None:
    """One thread takes a SIGSTOP, and the others run on until it has had a turn on a processor."""
    def halted() -> bool:
        states = set()
        with suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                with suppress(OSError):
                    states.add((thread / "stat").read_text().rpartition(")")[2].split()[0])
        return not states & {"R", "S"}

    wait_until(halted, f"every thread of process {pid} has stopped")


class Process:
    """Start it from the main thread: the kernel kills it when the thread that started it ends."""

    def __init__(self, argv: Sequence[object], log: Path, env: Mapping[str, str]) -> None:
        self.log = log
        self.exit_expected = False
        with log.open("ab") as output:
            self._popen = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *map(str, argv)], env={**os.environ, **env},
                stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
        self.pid = self._popen.pid
        _running_pids.add(self.pid)
        # Reaps at once, as a service manager would, so that whoever kills it sees it gone.
        self._reaper = threading.Thread(target=self._reap, daemon=True)
        self._reaper.start()

    @property
    def running(self) -> bool:
        return self._reaper.is_alive()

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def signal(self, number: int) -> None:
        self._popen.send_signal(number)

    def freeze(self) -> None:
        self.signal(SIGSTOP)
        wait_until_halted(self.pid)

    def thaw(self) -> None:
        self.signal(SIGCONT)

    def wait(self) -> int:
        self.exit_expected = True
        wait_until(lambda: not self.running, f"{self.log.stem} exits")
        return self._popen.returncode

    def stop(self, number: int = SIGTERM) -> int:
        """Sends a signal, SIGTERM by default, and returns the exit status."""
        self.signal(number)
        return self.wait()

    def kill(self) -> None:
        """kill -9, of this process alone."""
        self.exit_expected = True
        self._popen.kill()
        self._reaper.join()

    def kill_tree(self) -> None:
        """kill -9, with no chance for it or its descendants to react to each other's death."""
        descendants = []
        if self.running:
            self.freeze()
            with suppress(psutil.NoSuchProcess):
                descendants = psutil.Process(self.pid).children(recursive=True)
        for descendant in descendants:
            with suppress(psutil.NoSuchProcess):
                descendant.kill()
        self.kill()

    def assert_no_surprise_exit(self) -> None:
        if not self.running and not self.exit_expected:
            raise AssertionError(f"{self.log.stem} exited unasked with status {self._popen.returncode}")

    def _reap(self) -> None:
        self._popen.wait()
        _running_pids.discard(self.pid)


class Processes:
    """The processes of one test, and the directory that they work in."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._logs = self.subdirectory("logs")
        self._started: list[Process] = []

    def __enter__(self) -> Self:
        # A guard outlives its sidecar on purpose. This makes such orphans our children, not init's.
        if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
            raise OSError(ctypes.get_errno(), "cannot become a subreaper")
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._started):
            process.kill_tree()
        while found := orphans():
            for pid in found:
                os.kill(pid, SIGKILL)
                os.waitpid(pid, 0)

    def subdirectory(self, name: str) -> Path:
        path = self.directory / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def start(self, name: str, argv: Sequence[object], env: Mapping[str, str] | None = None) -> Process:
        """A later process of the same name appends to the same log."""
        self._started.append(Process(argv, self._logs / f"{name}.log", env or {}))
        return self._started[-1]

    def log_tails(self) -> list[tuple[str, str]]:
        return [(str(log), "\n".join(log.read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:]))
                for log in sorted(self._logs.iterdir()) if log.stat().st_size]


def orphans() -> list[int]:
    """Descendants of ours whose parent has died, whether they still run or not."""
    return [child.pid for child in psutil.Process().children() if child.pid not in _running_pids]
