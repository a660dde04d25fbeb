import json

import pytest

import mxops as mx
from mxops import nd, profiler
from mxops._core.registry import observers


@pytest.fixture
def trace(tmp_path):
    path = tmp_path / "trace.json"
    profiler.set_config(filename=path, profile_all=True, aggregate_stats=True)
    profiler.set_state("run")
    yield lambda: json.loads(path.read_text())["traceEvents"]
    profiler.dump()
    profiler.dumps(reset=True)
    assert not observers


def totals(**options):
    return json.loads(profiler.dumps(format="json", **options))["Time"]


def test_operators_are_counted(trace, device):
    x = nd.ones(3)
    x.attach_grad()
    with mx.autograd.record(), profiler.scope("outer"), profiler.scope("inner"):
        y = nd.sqrt(nd.sqrt(x))
    y.backward()
    profiler.pause()
    nd.sqrt(x)
    profiler.resume()
    rows = totals(sort_by="count", ascending=True)["operator"]
    assert next(iter(rows)) == "ones" and rows["sqrt"]["Count"] == 2
    assert any(name.startswith("_backward") for name in rows)
    assert "sqrt" in profiler.dumps(reset=True) and totals() == {}
    profiler.dump()
    event = next(event for event in trace() if event["name"] == "sqrt")
    assert event["ph"] == "X" and event["dur"] > 0 and event["args"] == {"scope": "outer:inner:"}


def test_instruments_and_partial_dumps(trace):
    profiler.dump(finished=False)
    domain = profiler.Domain("mine")
    for span in domain.new_task("task"), domain.new_frame("frame"), profiler.Event("event"):
        span.start()
        span.stop()
        profiler.dump(finished=False)
    counter = domain.new_counter("counter", 3)
    counter -= 2
    domain.new_marker("marker").mark()
    profiler.dump(finished=False)
    assert "".join(event["ph"] for event in trace()) == "XXXCCi"
    assert totals()["mine"]["counter"]["Min"] == 1


def test_bad_options():
    for call in lambda: profiler.set_state("go"), lambda: profiler.dumps(sort_by="name"):
        with pytest.raises(ValueError, match="must be one of"):
            call()
