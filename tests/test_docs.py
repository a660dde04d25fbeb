"""The manual's examples run."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize(
    "page, printed",
    [
        ("arrays.md", ["[14. 77.] 4.0"]),
        ("autograd.md", ["[2. 4. 6.]", "[ 36. 288. 972.]", "[1. 0. 0.]"]),
        ("../README.md", ["(8, 16, 15, 15) [1800. 1800. 1800.]"]),
        ("files.md", ["(2, 3)", "[2. 4.]"]),
        ("tools.md", ["[3. 3.]"]),
        ("complex.md", ["[6.+8.j 0.+2.j]", "(2, 129, 16) True"]),
        ("porting.md", ["[('accuracy', 1.0)]"]),
        ("symbols.md", ["['x', 'fc_weight', 'fc_bias'] [(4, 3), (2, 3), (2,)]", "[4. 4.]"]),
        ("training.md", []),
        ("data.md", ["[((4, 3, 32, 32), 0), ((4, 3, 32, 32), 2)]"]),
        ("module.md", ["[1.]"]),
        ("gpu.md", ["16.0"]),
        ("large-tensors.md", ["[0. 7.]"]),
        ("operators.md", ["(8, 16, 32, 32) (8, 4, 64, 64)"]),
    ],
)
def test_examples(page, printed, capsys):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    exec("\n".join(blocks), {})
    lines = capsys.readouterr().out.splitlines()
    assert [line for line in lines if line and not line.startswith("<NDArray")] == printed
