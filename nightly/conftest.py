"""Options, a process for each test, and the closing table. See docs/large-tensors.md."""

import functools
import importlib
import sys
from pathlib import Path

import pytest
from isolation import GIB, Budget, run_isolated

import mxops as mx

sys.path.append(str(Path(__file__).parents[1] / "tests" / "operators"))  # the operator table

_COLUMNS = ("elements", "seconds", "peak_gib", "declared_gib")


def device(text):
    kind, _, number = text.partition(":")
    return mx.Context(kind, int(number or 0))


def pytest_addoption(parser):
    group = parser.getgroup("large tensors")
    group.addoption("--device", type=device, default="cpu", help="such as cpu or gpu:1")
    group.addoption("--bits", type=int, default=31, help="cross 2**BITS elements (default: 31)")
    group.addoption("--exhaustive", action="store_true", help="run every row of the operator table")


def pytest_configure(config):
    config.addinivalue_line("markers", "core: crosses 2**31 once for each core operator")
    config.addinivalue_line("markers", "exhaustive: runs only with --exhaustive")
    config.addinivalue_line("markers", "only_on(kind): is left out on other kinds of device")
    if config.getoption("device").device_type == "gpu":
        importlib.import_module(
            "cupy"
        )  # once, and not in each test; it starts CUDA only on first use
    config.option.verbose = config.option.verbose or 1  # name each test as it starts


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        kind = config.getoption("device").device_type
        suits = all(mark.args == (kind,) for mark in item.iter_markers("only_on"))
        return suits and (
            config.getoption("exhaustive") or not item.get_closest_marker("exhaustive")
        )

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.fixture
def budget():
    return Budget()


@pytest.fixture
def boundary(request):
    """The number of elements to cross."""
    return 1 << request.config.getoption("bits")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if Path(__file__).parent not in pyfuncitem.path.parents:
        return None
    if "budget" not in pyfuncitem.funcargs:
        pytest.fail("a nightly test must declare its memory through the `budget` fixture")
    arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    test = functools.partial(pyfuncitem.obj, **arguments)
    outcome = run_isolated(test, arguments["budget"], pyfuncitem.config.getoption("device"))
    if outcome.skipped:
        pytest.skip(outcome.skipped)
    figures = outcome.elements, outcome.seconds, outcome.peak / GIB, outcome.declared / GIB
    pyfuncitem.user_properties += zip(_COLUMNS, (round(x, 2) for x in figures), strict=True)
    if outcome.failure:
        pytest.fail(outcome.failure, pytrace=False)
    return True


def pytest_terminal_summary(terminalreporter):
    reports = [
        report
        for outcome in ("passed", "failed", "skipped")
        for report in terminalreporter.stats.get(outcome, ())
        if report.when == "call"
    ]
    if not reports:
        return
    width = max(len(report.head_line) for report in reports)
    terminalreporter.section("size, time and memory")
    terminalreporter.line(f"{'test':{width}}        elements  seconds  peak GiB  declared")
    for report in sorted(reports, key=lambda report: report.start):
        figures = dict(report.user_properties)
        if report.skipped:
            row = report.longrepr[-1]
        elif figures:
            row = "{:14,}  {:7.1f}  {:8.2f}  {:8.2f}".format(*map(figures.get, _COLUMNS))
        else:
            row = ""
        terminalreporter.line(f"{report.head_line:{width}}  {row}{'  FAILED' * report.failed}")
