from typing import Any

MAX_SLOTS: int
MAX_SOURCES: int

class Program:
    def __init__(
        self, steps: list[Any], constants: list[Any], sinks: list[int], slots: int, cycles: float
    ) -> None: ...
    def run(self, outs: list[Any], inputs: list[Any]) -> None: ...
