"""Timing operators, for a table of totals and a trace that Perfetto or Chrome can show."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator

from mxops._base.attributes import parse_bool, parse_choice, parse_float, require_default
from mxops._frontend.files import PathLike, parse_path
from mxops.profiler._instruments import Counter as Counter
from mxops.profiler._instruments import Domain as Domain
from mxops.profiler._instruments import Event as Event
from mxops.profiler._instruments import Frame as Frame
from mxops.profiler._instruments import Marker as Marker
from mxops.profiler._instruments import Task as Task
from mxops.profiler._recorder import current_scope, recorder

_COLUMNS = {
    "Count": "Total Count",
    "Total": "Time (ms)",
    "Min": "Min Time (ms)",
    "Max": "Max Time (ms)",
    "Avg": "Avg Time (ms)",
}
_Rows = dict[str, dict[str, float]]


def set_config(
    *,
    filename: PathLike = "profile.json",
    profile_all: bool = False,
    profile_imperative: bool = True,
    profile_symbolic: bool = True,
    profile_memory: bool = True,
    profile_api: bool = True,
    aggregate_stats: bool = True,
    continuous_dump: bool = False,
    dump_period: float = 1.0,
    gpu_memory_profile_filename_prefix: str = "gpu_memory_profile",
    profile_process: str = "worker",
) -> None:
    """Choose the trace's file and what goes into it.

    Graphs and arrays run the same operators, so either flag times them all. Totals are always
    kept. There are no C API calls to time, and memory is not traced.
    """
    require_default("profile_process", profile_process, "worker")
    recorder.filename = os.fspath(parse_path(filename))
    flags = profile_all, profile_imperative, profile_symbolic
    recorder.times_operators = any(parse_bool("a profile flag", flag) for flag in flags)
    period = parse_float("dump_period", dump_period)
    recorder.dump_period = period if parse_bool("continuous_dump", continuous_dump) else None
    recorder.switch(recorder.running, recorder.paused)


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """Make the profiler "run" or "stop"."""
    require_default("profile_process", profile_process, "worker")
    recorder.switch(parse_choice("state", state, ("run", "stop")) == "run")


def pause(profile_process: str = "worker") -> None:
    require_default("profile_process", profile_process, "worker")
    recorder.switch(recorder.running, paused=True)


def resume(profile_process: str = "worker") -> None:
    require_default("profile_process", profile_process, "worker")
    recorder.switch(recorder.running)


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Write the trace. If `finished` the profiler stops; otherwise later dumps add to the file."""
    require_default("profile_process", profile_process, "worker")
    if finished:
        recorder.switch(running=False)
    recorder.dump(finished)


def profiler_set_config(mode: str = "symbolic", filename: PathLike = "profile.json") -> None:
    set_config(
        filename=filename, profile_all=parse_choice("mode", mode, ("symbolic", "all")) == "all"
    )


profiler_set_state, dump_profile = set_state, dump


def _table(domain: str, rows: _Rows) -> str:
    width = max(map(len, ("Name", *rows)))
    lines = [domain, "=" * len(domain)]
    lines.append("Name".ljust(width) + "".join(f"{title:>16}" for title in _COLUMNS.values()))
    for name, row in rows.items():
        count, *times = row.values()
        lines.append(f"{name:{width}}{count:16}" + "".join(f"{time:16.4f}" for time in times))
    return "\n".join(lines) + "\n"


def dumps(
    reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False
) -> str:
    """Give the totals of each operator and span, as a "table" or as "json"."""
    parse_choice("format", format, ("table", "json"))
    key = parse_choice("sort_by", sort_by, [column.lower() for column in _COLUMNS])
    descending = not parse_bool("ascending", ascending)
    domains: dict[str, _Rows] = {}
    with recorder.lock:
        entries = recorder.totals.items()
        for (domain, name), totals in sorted(
            entries, key=lambda entry: getattr(entry[1], key), reverse=descending
        ):
            row = {column: getattr(totals, column.lower()) for column in _COLUMNS}
            domains.setdefault(domain, {})[name] = row
        if parse_bool("reset", reset):
            recorder.totals.clear()
    if format == "json":
        units = {"Time": "ms", "Memory": "kB"}
        return json.dumps({"Time": domains, "Memory": {}, "Unit": units}, indent=4)
    return "\n".join(["Profile Statistics:\n", *map(_table, domains, domains.values())])


@contextlib.contextmanager
def scope(name: str = "<unk>:", append_mode: bool = True) -> Iterator[None]:
    """Label the trace's spans within a `with` block, after the outer label if `append_mode`."""
    outer = current_scope.get() if append_mode else ""
    token = current_scope.set(f"{outer}{name.removesuffix(':')}:")
    try:
        yield
    finally:
        current_scope.reset(token)
