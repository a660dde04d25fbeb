import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

import mxops as mx
from mxops import nd

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache" / "mxops-peers"))
DTYPES = ["f2", "f4", "f8", "bfloat16", "bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
ONE_ARRAY = struct.pack("<3Q", 0x112, 0, 1)
# {"w": int8 [1, 2]}
EXAMPLE = bytes.fromhex(
    "1201000000000000 0000000000000000 0100000000000000 c9fa93f9 00000000 01000000"
    "0200000000000000 01000000 00000000 05000000 0102 0100000000000000 0100000000000000 77"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "arrays.params"


def described(array):
    return type(array), array.context, array.dtype, array.shape, array.tolist()


def test_round_trip(path, device, rng):
    arrays = [nd.array(rng.integers(3, size=(2, 3)), dtype=dtype) for dtype in DTYPES]
    arrays += [nd.zeros((0, 3)), mx.np.ones(()).as_nd_ndarray(), nd.arange(2**20 + 5, ctx=mx.cpu())]
    nd.save(path, arrays)
    assert list(map(described, nd.load(path))) == list(map(described, arrays))
    nd.save(str(path), {"é": arrays[0], "": arrays[1]})
    loaded = nd.load_frombuffer(path.read_bytes())
    assert list(loaded) == ["é", ""] and described(loaded[""]) == described(arrays[1])


def test_the_bytes(path):
    nd.save(path, {"w": nd.array([1, 2], dtype="int8")})
    assert path.read_bytes() == EXAMPLE


@pytest.mark.parametrize(
    "head",
    [
        struct.pack("<2I", 1, 2),
        struct.pack("<Iiq", 0xF993FAC8, 1, 2),
        struct.pack("<I2iq", 0xF993FACA, 0, 1, 2),
    ],
)
def test_every_version_loads_without_its_gpu(head):
    (array,) = nd.load_frombuffer(ONE_ARRAY + head + struct.pack("<3i2fQ", 2, 99, 0, 1.5, 2, 0))
    assert array.context == mx.cpu() and array.tolist() == [1.5, 2]


def test_a_missing_array_is_none():
    assert nd.load_frombuffer(ONE_ARRAY + struct.pack("<I2iQ", 0xF993FAC9, 0, 0, 0)) == [None]


def test_damage_is_refused_or_harmless(path):
    for length in range(len(EXAMPLE)):
        path.write_bytes(EXAMPLE[:length])
        with pytest.raises(ValueError, match=r"load: .*arrays\.params: .* at byte"):
            nd.load(path)
    for place, value in np.ndindex(len(EXAMPLE), 3):
        damaged = bytearray(EXAMPLE)
        damaged[place] = (0, 127, 255)[value]
        try:
            assert len(nd.load_frombuffer(damaged)) <= 1
        except mx.MXNetError as error:
            assert not isinstance(error, MemoryError)


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(EXAMPLE)
    with pytest.raises(TypeError, match="save: data must be an mxops array"):
        nd.save(path, [nd.ones(1), np.ones(1)])
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"save: .*arrays\.params: No space"):
        nd.save(path, nd.ones(1))
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == EXAMPLE


@pytest.mark.parametrize("peer", ["mx1", "mx2"])
def test_mxnet_reads_and_writes_the_same(peer, path):
    python = PEERS / peer / "bin" / "python"
    if not python.exists():
        pytest.skip(f"MXNet is not installed in {PEERS / peer}")
    nd.save(path, {dtype: nd.arange(6, dtype=dtype).reshape(2, 3) for dtype in ("f4", "f2", "i8")})
    ours = path.read_bytes()
    script = "import sys, mxnet as mx; mx.npx.reset_np(); f = sys.argv[1]; "
    script += "mx.nd.save(f, mx.nd.load(f))"
    subprocess.run([python, "-c", script, path], check=True)
    assert path.read_bytes() == ours
