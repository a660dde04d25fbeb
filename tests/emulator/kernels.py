"""`RawModule` for the CPU. It checks what CuPy leaves unchecked: arguments, layouts and limits."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
import tempfile
import threading
from pathlib import Path

import numpy as np

from emulator import arrays

HERE = Path(__file__).parent
BUILDS = HERE.parents[1] / "build" / "emulator"
# Offsets into the padding may wrap, as they do on a GPU. A misaligned load would fault there.
FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-gnu-unique", "-U_FORTIFY_SOURCE", "-fwrapv"]
FLAGS += ["-fno-strict-aliasing", "-ffp-contract=off", "-Wno-unknown-pragmas", "-Wl,-Bsymbolic"]
FLAGS += ["-fsanitize=alignment,bounds", "-fsanitize-undefined-trap-on-error"]

reverse = False  # the order of blocks and threads, on which no result may depend
most_blocks = None  # a larger grid runs only its last `last_blocks`
last_blocks = 0
_one_at_a_time = threading.Lock()


def build(source):
    library = BUILDS / f"{hashlib.sha256(f'{FLAGS}{source}'.encode()).hexdigest()[:24]}.so"
    if not library.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILDS) as folder:
            command = [os.environ.get("CXX", "c++"), *FLAGS, "-xc++", "-", "-o", f"{folder}/new"]
            subprocess.run(command, input=source, text=True, check=True)
            Path(folder, "new").replace(library)
    return library


def build_kernels(code):
    names = re.findall(r"^(?:KERNEL\s+(?:__launch_bounds__\(.*?\)\s+)?|[A-Z]+\()(\w+)", code, re.M)
    exports = "".join(f"EXPORT({name})\n" for name in names)
    return build((HERE / "device.h").read_text() + code + exports)


@functools.cache
def _scheduler():
    library = ctypes.CDLL(build((HERE / "scheduler.cpp").read_text()), ctypes.RTLD_GLOBAL)
    library.run_grid.restype = ctypes.c_bool
    return library


def _packed(argument, code):
    """Give an argument's bytes. `code` is its size, or minus that of what it points to."""
    if argument is None and code <= 0:
        return np.zeros(1, np.uintp)
    if isinstance(argument, arrays.ndarray):
        values = arrays.on_current_device(argument)
        assert values.flags.c_contiguous, "raw kernels ignore strides"
        assert code in (0, -values.itemsize), f"a pointer to {-code} bytes got {values.dtype}"
        return np.array([values.ctypes.data], np.uintp)
    assert isinstance(argument, (np.ndarray, np.generic)) and argument.size == 1, repr(argument)
    assert argument.nbytes == code, f"a value of {code} bytes got {argument.nbytes}"
    return np.array(argument)


class RawModule:
    def __init__(self, *, code, options):
        _scheduler()
        self._library = ctypes.CDLL(build_kernels(code))

    def get_function(self, name):
        codes = (ctypes.c_int * 32)()
        count = self._library[f"describe_{name}"](codes)
        return functools.partial(_launch, self._library[f"invoke_{name}"], codes[:count])


def _launch(entry, codes, grid, block, arguments):
    (blocks,), (width, height) = grid, (*block, 1)[:2]
    assert 1 <= blocks < 2**31 and width * height in range(32, 1025, 32), (grid, block)
    values = [_packed(*pair) for pair in zip(arguments, codes, strict=True)]
    addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
    first = blocks - last_blocks if most_blocks and blocks > most_blocks else 0
    with _one_at_a_time:
        met = _scheduler().run_grid(entry, addresses, first, blocks, width, height, reverse)
    assert met, f"the threads of {entry.__name__} part at a barrier or a shuffle"
