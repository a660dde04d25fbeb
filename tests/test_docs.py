"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

import mxops as mx
from mxops._core.primitive import vjp
from mxops._ops.convolution import _Filtering

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

# A page that is not here prints nothing.
PRINTED = {
    "README.md": ["(8, 16, 15, 15) [1800. 1800. 1800.]"],
    "arrays.md": ["[14. 77.] 4.0"],
    "autograd.md": ["[2. 4. 6.]", "[ 36. 288. 972.]", "[1. 0. 0.]"],
    "complex.md": ["[6.+8.j 0.+2.j]", "(2, 129, 16) True"],
    "data.md": ["[((4, 3, 32, 32), 0), ((4, 3, 32, 32), 2)]"],
    "files.md": ["(2, 3)", "[2. 4.]"],
    "gpu.md": ["16.0"],
    "large-tensors.md": ["[0. 7.]"],
    "module.md": ["[1.]"],
    "operators.md": ["(8, 16, 32, 32) (8, 4, 64, 64)"],
    "porting.md": ["[('accuracy', 1.0)]"],
    "symbols.md": ["['x', 'fc_weight', 'fc_bias'] [(4, 3), (2, 3), (2,)]", "[4. 4.]"],
    "tools.md": ["[3. 3.]"],
}
NEEDS = {"convert.md": "onnx", "data.md": "cv2", "datasets.md": "cv2"}


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page].read_text(), re.DOTALL))


@pytest.fixture
def names(page, tmp_path, monkeypatch):
    """The names and files that a page's examples take for granted."""
    if page in NEEDS:
        pytest.importorskip(NEEDS[page])
    monkeypatch.chdir(tmp_path)
    names = {}
    if page == "architecture.md":
        names.update(_Filtering=_Filtering, vjp=vjp)
    elif page == "gluon.md":
        names.update(mx=mx, gluon=mx.gluon, data=mx.nd.ones((2, 3)), labels=mx.nd.zeros(2))
    elif page == "convert.md":
        names.update(mx=mx)
        net = mx.sym.Convolution(mx.sym.var("data"), kernel=1, num_filter=1, name="conv")
        weights = {"conv_weight": mx.nd.ones((1, 3, 1, 1)), "conv_bias": mx.nd.ones(1)}
        mx.model.save_checkpoint("net", 0, net, weights, {})
    yield names
    if page == "convert.md":
        for value in names.values():
            mx.convert.unregister(value)


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)])
def test_examples(page, names, capsys):
    exec(code_of(page), names)
    lines = capsys.readouterr().out.splitlines()
    printed = [line for line in lines if line and not line.startswith("<NDArray")]
    assert printed == PRINTED.get(page, [])


def test_links_lead_to_files():
    for path in PAGES.values():
        for target in re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", path.read_text()):
            assert (path.parent / target).exists(), (path.name, target)


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", PAGES["README.md"].read_text())
    assert {"README.md", *listed} == set(PAGES)
