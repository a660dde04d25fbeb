"""Every name of MXNet's is there, or says why it is not."""

import csv
import functools
import importlib
import os
import runpy
from pathlib import Path

import oracle
import pytest

import mxops as mx
from mxops._base.missing import MISSING

ROOT = Path(__file__).parents[1]
CENSUS = Path(os.environ.get("SHARED", ROOT.parent / "shared"), "api-census.tsv")


def resolve(path):
    return functools.reduce(getattr, path.split("."), mx)


def is_explained(path):
    try:
        resolve(path)
    except AttributeError as error:
        return isinstance(error, mx.MXNetError)
    return True


@pytest.mark.parametrize("module", MISSING)
def test_a_missing_name_says_why(module):
    for reason, names in MISSING[module].items():
        for name in names.split():
            with pytest.raises(mx.MXNetError, match=f"MXNet has {name}, .*{reason[:20]}"):
                getattr(importlib.import_module(module), name)


def test_sparse_storage_is_refused():
    assert not isinstance(mx.nd.ones(1), mx.nd.sparse.BaseSparseNDArray)
    for attempt in mx.nd.sparse.CSRNDArray, lambda: mx.nd.sparse.csr_matrix:
        with pytest.raises(mx.MXNetError, match="sparse storage is not supported"):
            attempt()


@pytest.mark.skipif(not CENSUS.exists(), reason="the census of public scripts is absent")
def test_the_names_that_scripts_use():
    with CENSUS.open() as file:
        names = [row["name"] for row in csv.DictReader(file, delimiter="\t")]
    assert [name for name in names if not is_explained(name)] == []


@pytest.mark.skipif(not oracle.python_of("mx2"), reason="MXNet is not installed")
def test_the_page_is_current_and_complete():
    script = runpy.run_path(str(ROOT / "docs" / "make_coverage.py"))
    for peer in script["NAMESPACES"]:
        for path, (_, absent) in script["survey"](peer).items():
            assert [name for name in absent if not is_explained(f"{path}.{name}")] == []
    assert script["page"]() == script["PAGE"].read_text()
