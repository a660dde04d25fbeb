"""Running a function on real MXNet, which needs an old NumPy and so has its own environment.

`$PEERS/mx1` has 1.9.1 and `$PEERS/mx2` has 2.0. As a script, this is the peer's side.
"""

import inspect
import io
import os
import pickle
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache" / "mxops-peers"))
NATIVE_KERNELS = {
    "MXNET_MKLDNN_ENABLED": "0",
    "MXNET_ONEDNN_ENABLED": "0",
    "MXNET_SUBGRAPH_BACKEND": "NONE",
    "OMP_NUM_THREADS": "1",
}


def _array(data, dtype, shape):
    return np.frombuffer(data, dtype).reshape(shape).copy()


class _Pickler(pickle.Pickler):
    """Writes arrays in a form that any version of NumPy reads."""

    def persistent_id(self, value):
        if isinstance(value, (np.ndarray, np.generic)):
            return value.tobytes(), value.dtype.str, value.shape
        return None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, packed):
        return _array(*packed)


def _dump(value, path):
    with open(path, "wb") as file:
        _Pickler(file).dump(value)


def _load(path):
    return _Unpickler(io.BytesIO(Path(path).read_bytes())).load()


def python_of(peer):
    """Give the peer's interpreter, or None if it is not installed."""
    python = PEERS / peer / "bin" / "python"
    return python if python.exists() else None


def run(peer, function, *args):
    """Give `function(mxnet, *args)`. The function may use no global but `np`."""
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "exchange")
        _dump((textwrap.dedent(inspect.getsource(function)), function.__name__, args), exchange)
        command = [python_of(peer), __file__, exchange]
        subprocess.run(command, env=os.environ | NATIVE_KERNELS, check=True, timeout=600)
        return _load(exchange)


if __name__ == "__main__":
    sys.path.pop(0)
    import mxnet

    source, name, args = _load(sys.argv[1])
    scope = {"np": np}
    exec(f"from __future__ import annotations\n{source}", scope)
    _dump(scope[name](mxnet, *args), sys.argv[1])
