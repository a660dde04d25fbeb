import pytest

import mxops as mx
from mxops.convert import registry


def test_a_users_converter_comes_first_and_passes_on_what_it_refuses():
    @mx.convert.converter("toy::half", validator=lambda n: "it is odd" if n % 2 else None)
    def mine(n): ...

    @registry.builtin("toy::half", validator=lambda n: "it is negative" if n < 0 else None)
    def stock(n): ...

    assert registry.select("toy::half", 2) is mine
    assert registry.select("toy::half", 3) is stock
    with pytest.raises(mx.MXNetError, match="it is odd; it is negative"):
        registry.select("toy::half", -1)
    mx.convert.unregister(mine)
    mx.convert.unregister(stock)
    assert registry.registered("toy") == []


def test_names_must_be_qualified():
    with pytest.raises(ValueError, match="qualified"):
        mx.convert.converter("Conv")


def test_a_report_gathers_every_refusal():
    report = mx.convert.Report()
    for name, place in [("toy::a", "x"), ("toy::b", "y"), ("toy::a", "z")]:
        with report.noting(name, place):
            registry.select(name)
    with pytest.raises(mx.convert.ConversionError, match=r"(?s)toy::a.*at x, z.*toy::b") as caught:
        report.require()
    assert caught.value.report.missing["toy::b"] == {"it has no converter": ["y"]}
