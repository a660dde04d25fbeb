"""CSVIter, MNISTIter and the iterators over records of pictures."""

import gc
import multiprocessing
import struct
import subprocess
import sys
import threading

import numpy as np
import pytest

import mxops as mx

GEOMETRY = {"rand_crop": 1, "max_rotate_angle": 20, "max_shear_ratio": 0.1, "pad": 2}
COLOURS = {"brightness": 0.3, "contrast": 0.3, "saturation": 0.3, "pca_noise": 0.1, "random_h": 9}


def pictures(album, **options):
    defaults = {"path_imgrec": album / "a.rec", "data_shape": (3, 8, 8), "batch_size": 4}
    return mx.io.ImageRecordIter(**defaults | options)


def labels(iterator):
    found = [(batch.label[0].asnumpy().tolist(), batch.pad) for batch in iterator]
    iterator.reset()
    return found


def test_csv_rounds_into_the_next_epoch(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_bytes(b"\xef\xbb\xbf0\r\n1.0e+00\r\n\r\n2\r\n3,\r\n9007199254740993\r\n")
    iterator = mx.io.CSVIter(
        data_csv=path, label_csv=path, data_shape=1, batch_size=3, dtype="int64"
    )
    assert labels(iterator) == [([0, 1, 2], 0), ([3, 2**53 + 1, 0], 1)]
    assert labels(iterator)[0] == ([1, 2, 3], 0)
    with pytest.raises(mx.MXNetError, match=r"rows\.csv: line 1 must be 3 numbers"):
        mx.io.CSVIter(data_csv=path, data_shape=3, batch_size=1)


def test_mnist(tmp_path):
    files = {"image": tmp_path / "images", "label": tmp_path / "labels", "batch_size": 2}
    files["image"].write_bytes(struct.pack(">4I", 2051, 5, 1, 2) + bytes(range(10)))
    files["label"].write_bytes(struct.pack(">2I", 2049, 5) + bytes(range(5)))
    assert labels(mx.io.MNISTIter(**files, shuffle=False)) == [([0, 1], 0), ([2, 3], 0)]
    batch = mx.io.MNISTIter(**files, flat=True).next()
    assert (batch.data[0][:, 0] * 128).asnumpy().tolist() == batch.label[0].asnumpy().tolist()
    files["image"].write_bytes(files["image"].read_bytes()[:-1])
    with pytest.raises(mx.MXNetError, match=r"images: .* cut short"):
        mx.io.MNISTIter(**files)


def test_libsvm_is_out_of_scope():
    with pytest.raises(NotImplementedError, match="sparse"):
        mx.io.LibSVMIter(data_libsvm="any")


def test_records_follow_mxnet(mxnet, album):
    def results(mx, folder):
        normalized = {
            "mean_r": 1.5,
            "mean_g": 90,
            "mean_b": 3,
            "std_r": 2,
            "std_b": 8,
            "scale": 0.5,
        }
        plain = [
            {},
            dict(normalized, mirror=True),
            dict(normalized, dtype="int8"),
            {"dtype": "uint8", "mirror": True},
            {"data_shape": (1, 9, 9)},
            {"data_shape": (3, 45, 50)},
            {"resize": 17, "inter_method": 9},
            {"pad": 9, "fill_value": 7, "data_shape": (3, 30, 30)},
            {"min_crop_size": 15, "max_crop_size": 15},
            {"rotate": 30, "min_random_scale": 1.5, "max_random_scale": 1.5},
            {"min_aspect_ratio": 2, "max_aspect_ratio": 2, "max_img_size": 25},
            {"num_parts": 2, "part_index": 1},
            {"num_parts": 2, "part_index": 1, "path_imgidx": f"{folder}/a.idx"},
            {"path_imglist": f"{folder}/a.lst", "label_width": 2},
        ]
        boxed = [
            dict(normalized, rand_mirror_prob=1),
            {"label_pad_width": 14, "label_pad_value": -2},
            dict(normalized, resize_mode="fit"),
            {"resize_mode": "shrink", "resize": 10},
        ]
        found = {}
        for name, cases in ("a", plain), ("det", boxed):
            cls = mx.io.ImageRecordIter if name == "a" else mx.io.ImageDetRecordIter
            for case in cases:
                common = {"data_shape": (3, 12, 16), "batch_size": 3, "preprocess_threads": 1}
                it = cls(path_imgrec=f"{folder}/{name}.rec", verbose=False, **{**common, **case})
                seen = found[str(case)] = []
                for _ in range(2):
                    seen += [(b.pad, b.data[0].asnumpy(), b.label[0].asnumpy()) for b in it]
                    it.reset()
        return found

    ours, theirs = results(mx, str(album)), mxnet(results, str(album))
    for case in ours:
        for (pad, data, label), expected in zip(ours[case], theirs[case], strict=True):
            assert (pad, data.dtype) == (expected[0], expected[1].dtype), case
            # Versions of OpenCV round differently.
            assert np.abs(1.0 * data - expected[1]).mean() < 0.5, case
            np.testing.assert_allclose(label, expected[2], atol=1e-6, err_msg=case)


def test_the_last_batch(album):
    rounding, repeating = pictures(album), pictures(album, round_batch=False)
    assert rounding.next().index.tolist() == [100, 101, 102, 103]
    assert labels(rounding)[-1] == ([8, 9, 0, 1], 2)
    assert labels(rounding) == [([2, 3, 4, 5], 0), ([6, 7, 8, 9], 0)]
    assert labels(repeating)[-1] == labels(repeating)[-1] == ([8, 9, 6, 7], 2)


@pytest.mark.parametrize("indexed", [False, True])
def test_shuffled_parts_cover_the_file(album, indexed):
    options = {"path_imgidx": album / "a.idx"} if indexed else {"shuffle_chunk_size": 1}
    options |= {"num_parts": 3, "shuffle": True, "batch_size": 1}
    found = [x for i in range(3) for (x,), _ in labels(pictures(album, part_index=i, **options))]
    assert found != sorted(found) == list(range(10))


@pytest.mark.parametrize("changes", [GEOMETRY, COLOURS, {"max_random_contrast": 0.5}])
def test_the_seed_alone_decides_augmentation(album, changes):
    def first(**options):
        return pictures(album, batch_size=10, **changes, **options).next().data[0].asnumpy()

    assert (first(seed_aug=1) == first(seed_aug=1, preprocess_threads=1)).all()
    assert (first(seed_aug=1) != first(seed_aug=2)).any()


def test_a_missing_mean_picture_is_made(album, tmp_path):
    batch = pictures(album, batch_size=10, mean_img=tmp_path / "mean", scale=2).next()
    np.testing.assert_allclose(batch.data[0].asnumpy().mean(0), 0, atol=1e-3)
    assert mx.nd.load(tmp_path / "mean")["mean_img"].shape == (3, 8, 8)


def test_boxes_move_with_the_picture(album, tmp_path):
    picture = np.zeros((60, 80, 3), "u1")
    picture[15:45, 8:40] = 255
    with mx.recordio.MXRecordIO(tmp_path / "box.rec", "w") as file:
        file.write(mx.recordio.pack_img((0, [2, 5, 0, 0.1, 0.25, 0.5, 0.75], 0, 0), picture))
    batch = mx.io.ImageDetRecordIter(
        **{"path_imgrec": tmp_path / "box.rec", "data_shape": (3, 40, 40), "batch_size": 20},
        **{"rand_mirror_prob": 0.5, "rand_pad_prob": 0.5, "max_pad_scale": 2, "fill_value": 0},
        **{"rand_crop_prob": 0.8, "min_crop_scales": 0.5, "min_crop_overlaps": 0.1},
    ).next()
    for planes, label in zip(batch.data[0].asnumpy(), batch.label[0].asnumpy(), strict=True):
        rows, columns = np.nonzero(planes[0] > 127)
        found = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        np.testing.assert_allclose(label[7:] * 40, found, atol=2)


def test_a_workers_error_names_the_record(album, tmp_path):
    good = mx.recordio.MXRecordIO(album / "a.rec", "r").read()
    with mx.recordio.MXRecordIO(tmp_path / "bad.rec", "w") as file:
        file.write(good)
        offset = file.tell()
        file.write(good[:24] + b"not a picture")
    iterator = pictures(album, path_imgrec=tmp_path / "bad.rec", batch_size=1)
    iterator.next()
    with pytest.raises(mx.MXNetError, match=rf"bad\.rec: record at byte {offset:,}: .* damaged"):
        iterator.next()


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": None},
        {"data_shape": (2, 8, 8)},
        {"label_width": 2},
        {"part_index": 1},
        {"inter_method": 7},
        {"min_crop_size": 99, "max_crop_size": 99},
        {"random_resized_crop": True, "rand_crop": True},
        {"path_imgrec": "/no/such.rec"},
        {"path_imgrec": __file__},
    ],
)
def test_bad_arguments(album, options):
    with pytest.raises(mx.MXNetError):
        pictures(album, **options)


def test_unknown_arguments_are_reported(album, caplog):
    pictures(album, rand_mirorr=True)
    assert "rand_mirorr" in caplog.text


def test_threads_end_with_their_iterator(album):
    gc.collect()
    before = threading.active_count()
    mx.io.PrefetchingIter(pictures(album)).next()
    gc.collect()
    assert threading.active_count() <= before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_iterator_goes_on_after_a_fork(album):
    iterator = pictures(album, batch_size=1)
    child = multiprocessing.get_context("fork").Process(target=labels, args=[iterator], daemon=True)
    child.start(), child.join(30)
    assert child.exitcode == 0


def test_python_exits_in_the_middle_of_an_epoch(album):
    options = f"path_imgrec={str(album / 'a.rec')!r}, data_shape=(3, 99, 99), batch_size=64"
    script = f"import mxops as mx; it = mx.io.PrefetchingIter(mx.io.ImageRecordIter({options}))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
