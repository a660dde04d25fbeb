"""npy and npz, and the sparse records of every format."""

import contextlib
import io
import os
import struct
import subprocess
import zipfile

import numpy as np
import pytest
from test_params import DTYPES, PEERS

import mxops as mx
from mxops import nd, npx

MATRIX = [[0, 1, 0], [0, 0, 0], [2, 0, 3]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "arrays"


def described(array):
    return np.dtype(array.dtype).name, array.shape, array.tolist()


def npy_bytes(header):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + bytes(8)


def claiming(shape, descr="<f4"):
    return npy_bytes(str({"descr": descr, "fortran_order": False, "shape": shape}))


def zipped(member, compression):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        archive.writestr("x.npy", member)
    return bytearray(buffer.getvalue())


def run_in(peer, script, *paths):
    python = PEERS / peer / "bin" / "python"
    if not python.exists():
        pytest.skip(f"MXNet is not installed in {PEERS / peer}")
    start = "import sys, mxnet as mx; from mxnet import nd, npx; paths = sys.argv[1:]\n"
    subprocess.run([python, "-c", start + script, *paths], check=True)


def test_round_trips(path, device):
    arrays = {name: mx.np.array(MATRIX, dtype=name) for name in [*DTYPES, "c8", "c16"]}
    arrays |= {"a/é": mx.np.ones(()), "empty": mx.np.ones((0, 2))}
    npx.savez(path, arrays["f4"], **arrays)
    loaded = npx.load(path)
    assert list(loaded) == ["arr_0", *arrays] and type(loaded["arr_0"]) is mx.np.ndarray
    for name, array in arrays.items():
        npx.save(path, array)
        assert described(loaded[name]) == described(npx.load(path)) == described(array)
    assert type(nd.load(path)[0]) is nd.NDArray


def test_lists_and_complex_arrays(path):
    for dtype in "f4", "c8":
        x = mx.np.array(MATRIX, dtype=dtype)
        for save in nd.save, npx.save:
            save(path, [x, x])
            assert zipfile.is_zipfile(path) == (dtype == "c8")
            assert list(map(described, npx.load(path))) == [described(x)] * 2
            save(path, {"x": x})
            assert described(nd.load(path)["x"]) == described(x)


def test_numpy_reads_and_writes_the_same(path, rng):
    values = rng.standard_normal((2, 3, 4))
    arrays = {"f": np.asfortranarray(values), "b": values.astype(">f4"), "z": np.zeros(2**21 + 1)}
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)
    npx.savez(path, **npx.load(path))
    with np.load(path) as loaded:
        assert all(np.array_equal(loaded[name], arrays[name]) for name in arrays)


@pytest.mark.parametrize(
    "contents, message",
    [
        (claiming((2**33,)), "cut short"),
        (claiming((0, 2**62, 2**62)), "overflows"),
        (claiming((-1, -2)), "cannot be"),
        (claiming((1,) * 40), "dimensions"),
        (claiming("2"), "cannot have shape"),
        (claiming((1,), "|O"), "only arrays of numbers"),
        (npy_bytes("{'descr': len('')}"), "header is damaged"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "header of 4,294,967,295 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_headers_are_refused(contents, message):
    for form in contents, zipped(contents, zipfile.ZIP_DEFLATED):
        with pytest.raises(ValueError, match=f"load_frombuffer: .*{message}"):
            nd.load_frombuffer(form)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_archive_that_lies_about_sizes(compression, monkeypatch):
    monkeypatch.setattr("mxops._io.streams.allocate", None)
    contents = zipped(claiming((2**28,)), compression)
    for offset in 24, 20:  # the directory's unpacked size, and then its packed size too
        struct.pack_into("<I", contents, contents.rindex(b"PK\1\2") + offset, 2**31)
        with pytest.raises(ValueError, match=r"cut short|claim more"):
            nd.load_frombuffer(contents)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_damage_is_refused_or_harmless(compression):
    contents = zipped(claiming((2,)), compression)
    for place in range(len(contents)):
        with pytest.raises(mx.MXNetError):
            nd.load_frombuffer(contents[:place])
        for value in 0, 1, 255:
            try:
                loaded = nd.load_frombuffer(
                    contents[:place] + bytes([value]) + contents[place + 1 :]
                )
                assert all(x.tolist() == [0, 0] for x in loaded.values())
            except mx.MXNetError as error:
                assert isinstance(error, ValueError)


def test_a_refused_save_keeps_the_old_file(path):
    path.write_bytes(b"old")
    for bad in {"arr_0": mx.np.ones(1)}, {"x": [1]}, {"x\0": mx.np.ones(1)}:
        with pytest.raises(ValueError, match="savez"):
            npx.savez(path, mx.np.ones(1), **bad)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"old"


def test_a_pipe_is_written_and_not_replaced(path):
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        nd.save(path, nd.ones(1))
        assert path.is_fifo() and nd.load_frombuffer(pipe.read())[0].item() == 1


def test_mxnet_reads_and_writes_the_same(path):
    single = path.with_name("one")
    arrays = {name: mx.np.array(MATRIX, name) for name in DTYPES if name != "bfloat16"}
    npx.savez(path, **arrays)
    npx.save(single, arrays["f8"])
    script = f"csr = nd.array({MATRIX}).tostype('csr')\n"
    script += "npx.savez(paths[0], csr=csr, **npx.load(paths[0]))\n"
    run_in("mx2", script + "npx.save(paths[1], npx.load(paths[1]))", path, single)
    loaded = npx.load(path)
    assert loaded.pop("csr").tolist() == npx.load(single).tolist() == MATRIX
    assert list(map(described, map(loaded.get, arrays))) == list(map(described, arrays.values()))


def test_sparse_records_load_as_dense(path):
    script = f"arrays = nd.array({MATRIX}), nd.zeros((2, 1))\n"
    script += "arrays = [x.tostype(s) for s in ('csr', 'row_sparse') for x in arrays]\n"
    script += "nd.waitall(); nd.save(paths[0], arrays)"
    run_in("mx1", script, path)
    assert [x.tolist() for x in nd.load(path)] == [MATRIX, [[0], [0]]] * 2
    for place, value in np.ndindex(path.stat().st_size, 2):
        damaged = bytearray(path.read_bytes())
        damaged[place] = (3, 255)[value]
        with contextlib.suppress(mx.MXNetError):
            nd.load_frombuffer(damaged)


def test_genfromtxt():
    table = mx.np.genfromtxt(["1,2", "3,4"], delimiter=",", dtype="int32")
    assert type(table) is mx.np.ndarray and described(table) == ("int32", (2, 2), [[1, 2], [3, 4]])
