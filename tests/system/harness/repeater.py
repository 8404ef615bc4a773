"""A step that repeats in the background for the length of a `with` block."""

import threading
from abc import ABC, abstractmethod
from typing import Self


class Repeater(ABC):
    def __init__(self, pause_seconds: float) -> None:
        self._pause_seconds = pause_seconds
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    @abstractmethod
    def _step(self) -> None: ...

    def _repeat(self) -> None:
        while not self._stopping.wait(self._pause_seconds):
            self._step()
