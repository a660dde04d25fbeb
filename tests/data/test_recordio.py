"""RecordIO files and packed records."""

import multiprocessing
import pickle
import struct

import numpy as np
import pytest

import mxops as mx
from mxops import recordio

MAGIC = struct.pack("<I", 0xCED7230A)
PAYLOADS = [b"a", b"", b"four", MAGIC, b"x" + MAGIC, MAGIC * 2 + b"tail" + MAGIC + b"z"]


def write(mx, stem, payloads):
    file = mx.recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "w")
    for key, payload in enumerate(payloads):
        file.write_idx(key, payload)
    file.write_idx(98, mx.recordio.pack((7, 1.5, 2, 3), b"one"))
    file.write_idx(99, mx.recordio.pack((0, [1, 2], 2**40, 0), b"two"))
    file.close()


@pytest.fixture
def reader(tmp_path):
    write(mx, tmp_path / "a", PAYLOADS)
    return recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "r")


def test_files_are_the_same_as_mxnets(mxnet, reader, tmp_path):
    mxnet(write, str(tmp_path / "b"), PAYLOADS)
    for suffix in ("rec", "idx"):
        assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


def test_records_come_back_in_order_and_by_key(reader):
    assert list(iter(reader.read, None))[:-2] == PAYLOADS
    assert [reader.read_idx(key) for key in (5, 0)] == [PAYLOADS[5], PAYLOADS[0]]
    assert recordio.unpack(reader.read_idx(98)) == ((0, 1.5, 2, 3), b"one")
    header, rest = recordio.unpack(reader.read())
    assert (header.flag, header.label.tolist(), header.id, rest) == (2, [1, 2], 2**40, b"two")
    with pytest.raises(KeyError, match="no key 50"):
        reader.read_idx(50)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_reader_can_be_pickled_and_forked(reader):
    assert reader.read() == PAYLOADS[0]
    assert pickle.loads(pickle.dumps(reader)).read_idx(2) == PAYLOADS[2]
    child = multiprocessing.get_context("fork").Process(target=reader.read_idx, args=[5])
    child.start(), child.join()
    assert (child.exitcode, reader.read()) == (0, PAYLOADS[1])


def test_an_index_may_come_from_windows(reader, tmp_path):
    index = tmp_path / "a.idx"
    index.write_bytes(b"\xef\xbb\xbf" + index.read_bytes().replace(b"\n", b"\r\n\r\n"))
    reader.reset()
    assert reader.read_idx(0) == PAYLOADS[0]
    index.write_text("0\t0\nzero\n")
    with pytest.raises(mx.MXNetError, match=r"a\.idx: line 2"):
        reader.reset()


@pytest.mark.parametrize("damage", [lambda raw: raw[:24], lambda raw: raw[:30], bytes.swapcase])
def test_damage_is_named_with_its_place(reader, tmp_path, damage):
    path = tmp_path / "a.rec"
    raw = path.read_bytes()
    path.write_bytes(raw[:20] + damage(raw.replace(b"#", b"a"))[20:])
    with pytest.raises(mx.MXNetError, match=r"a\.rec: record at byte 20"):
        reader.read_idx(2)


def test_pictures_are_packed():
    pytest.importorskip("cv2")
    picture = np.arange(24, dtype="u1").reshape(2, 4, 3)
    record = recordio.pack_img((0, 1, 2, 3), picture, img_fmt=".png")
    np.testing.assert_array_equal(recordio.unpack_img(record)[1], picture)
    assert recordio.unpack_img(record, 0)[1].shape == (2, 4)


def test_misuse(reader, tmp_path):
    writer = recordio.MXRecordIO(tmp_path / "b.rec", "w")
    for call in (
        lambda: reader.write(b""),
        writer.read,
        lambda: writer.write("text"),
        lambda: pickle.dumps(writer),
        lambda: recordio.MXRecordIO(tmp_path / "missing", "r"),
        lambda: recordio.MXRecordIO(tmp_path / "b.rec", "a"),
        lambda: recordio.unpack(b"short"),
        lambda: recordio.pack((0, 0, -1, 0), b""),
    ):
        with pytest.raises(mx.MXNetError):
            call()
