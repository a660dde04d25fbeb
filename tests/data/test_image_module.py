"""mx.image: functions, augmenters and iterators."""

import numpy as np
import pytest

import mxops as mx
from mxops import image

cv2 = pytest.importorskip("cv2")


def assert_alike(ours, theirs, atol):
    assert list(ours) == list(theirs)
    for name in ours:
        if isinstance(ours[name], np.ndarray):
            assert ours[name].dtype == theirs[name].dtype, name
            np.testing.assert_allclose(1.0 * ours[name], theirs[name], 0, atol, err_msg=name)
        else:
            assert ours[name] == theirs[name], name


def test_functions_follow_mxnet(mxnet, album):
    def results(mx, path):
        import random

        random.seed(0), np.random.seed(0)
        im, x = mx.image, mx.image.imread(path)
        planes = x.astype("float32").transpose((2, 0, 1))
        batch, angles = mx.nd.stack(planes, planes), mx.nd.array([-70, 200])
        found = [x, im.imread(path, 0), im.imread(path, to_rgb=False), im.resize_short(x, 11, 9)]
        found += [im.imresize(x, 30, 9, interp) for interp in range(5)]
        found += [im.copyMakeBorder(x, 1, 2, 3, 4, type=kind, value=7) for kind in range(5)]
        found += [im.fixed_crop(x, 1, 2, 9, 8, (5, 5)), im.scale_down((640, 480), (720, 120))]
        for size in (9, 8), (80, 30):
            found += [*im.random_crop(x, size), *im.center_crop(x, size)]
            found += im.random_size_crop(x, size, 0.2, (0.5, 2), 10)
        for zoom in {}, {"zoom_in": True}, {"zoom_out": True}:
            found += [im.imrotate(planes, 30, **zoom), im.imrotate(batch, angles, **zoom)]
        found.append(im.random_rotate(batch, (-40, 40)))
        return {i: y if isinstance(y, tuple) else y.asnumpy() for i, y in enumerate(found)}

    path = str(album / "1.png")
    assert_alike(results(mx, path), mxnet(results, path), 1)


def test_seeded_iterators_follow_mxnet(mxnet, album):
    def results(mx, folder):
        import random

        def records(name):
            return {"path_imgrec": f"{folder}/{name}.rec", "path_imgidx": f"{folder}/{name}.idx"}

        changes = dict.fromkeys(["brightness", "contrast", "saturation", "hue", "rand_gray"], 0.3)
        changes.update(
            pca_noise=0.1, mean=np.ones(3), std=np.full(3, 9), rand_mirror=1, rand_crop=1
        )
        listed = {"path_imglist": f"{folder}/a.lst", "path_root": folder, "label_width": 2}
        plain, det = mx.image.ImageIter, mx.image.ImageDetIter
        cases = [
            (plain, {"path_imgrec": f"{folder}/a.rec", "last_batch_handle": "roll_over"}),
            (plain, dict(records("a"), shuffle=True, rand_resize=True, resize=24, **changes)),
            (plain, dict(listed, num_parts=2, part_index=1, dtype="int32")),
            (plain, {"imglist": [[1, "1.png"], [2, "2.png"]] * 2, "path_root": folder}),
            (det, dict(records("det"), last_batch_handle="discard")),
            (det, dict(records("det"), shuffle=True, rand_pad=0.5, **changes)),
        ]
        found = {}
        for case, (cls, options) in enumerate(cases):
            random.seed(case), np.random.seed(case)
            it = cls(3, (3, 12, 16), inter_method=0, **options)
            found[f"{case}"] = str([it.provide_data, it.provide_label])
            found[f"{case} steps"] = str([step.dumps() for step in it.auglist])
            for epoch in range(3):
                for i, batch in enumerate(it):
                    found[f"{case} {epoch} {i} pad"] = batch.pad
                    found[f"{case} {epoch} {i} label"] = batch.label[0].asnumpy()
                    found[f"{case} {epoch} {i} data"] = batch.data[0].asnumpy()
                it.reset()
        return found

    assert_alike(results(mx, str(album)), mxnet(results, str(album)), 1e-3)


def test_decoding_gives_rgb(album):
    path = album / "0.png"
    expected, raw = cv2.imread(str(path))[..., ::-1], path.read_bytes()
    codes = np.frombuffer(raw, "u1")
    for buf in raw, bytearray(raw), codes, mx.nd.array(codes, dtype="uint8"):
        np.testing.assert_array_equal(image.imdecode(buf).asnumpy(), expected)
    assert image.imread(path, 0).shape == (20, 41, 1)


def test_numpy_mode_gives_numpy_arrays(album):
    with mx.np_shape(), mx.np_array():
        picture = image.imread(album / "0.png")
        for step in image.CreateAugmenter((3, 8, 8), 12, 1, 1, 1, True, True, *[0.9] * 6):
            picture = step(picture)
            assert isinstance(picture, mx.np.ndarray)
        assert isinstance(image.imrotate(picture, 10), mx.np.ndarray)
        batch = image.ImageIter(2, (3, 8, 8), path_imgrec=album / "a.rec").next()
        assert isinstance(batch.data[0], mx.np.ndarray)


def test_a_batch_larger_than_the_data_repeats_it(album):
    (batch,) = image.ImageIter(5, (3, 8, 8), imglist=[[1, "1.png"], [2, "2.png"]], path_root=album)
    assert (batch.label[0].asnumpy().tolist(), batch.pad) == ([1, 2, 1, 2, 1], 3)


def test_boxes_move_with_the_picture():
    picture = np.zeros((60, 80, 3), "u1")
    picture[15:45, 8:40] = 255
    steps = image.CreateDetAugmenter((3, 50, 50), 0, 1, 1, 0, True, pad_val=0, inter_method=0)
    for _ in range(10):
        x, label = mx.nd.array(picture), np.array([[0, 0.1, 0.25, 0.5, 0.75]])
        for step in steps:
            x, label = step(x, label)
        rows, columns = np.nonzero(x.asnumpy()[..., 0])
        found = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        np.testing.assert_allclose(label[0, 1:] * 50, found, atol=1.01)


def test_label_shapes_are_shared_and_boxes_drawn(album):
    train, other = (image.ImageDetIter(2, (3, 20, 20), album / "det.rec") for _ in "ab")
    other.reshape(label_shape=(4, 5))
    assert train.sync_label_shape(other) is other
    assert train.next().label[0].shape == (2, 4, 5)
    drawn = list(other.draw_next((255, 0, 0), 1, id2labels={0: "cat"}))
    assert len(drawn) == 10
    assert drawn[0][4, 2].tolist() == [255, 0, 0]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: image.imread("/no/such.jpg"), OSError),
        (lambda: image.imdecode(b""), ValueError),
        (lambda: image.imdecode(b"not a picture"), ValueError),
        (lambda: image.imdecode("text"), ValueError),
        (lambda: image.imresize(mx.nd.ones((2, 2, 3)), 0, 2), ValueError),
        (lambda: image.imresize(mx.nd.ones((2, 2, 3)), 3, 3, 77), ValueError),
        (lambda: image.resize_short(mx.nd.ones((2, 2, 3)), 3, 7), ValueError),
        (lambda: image.imrotate(mx.nd.ones((3, 2, 2), dtype="uint8"), 1), TypeError),
        (lambda: image.imrotate(mx.nd.ones((3, 2, 2)), 1, True, True), ValueError),
        (lambda: image.ImageIter(1, (3, 8, 8)), ValueError),
        (lambda: image.ImageIter(1, (3, 8, 8), imglist=[[0, __file__]]).next(), ValueError),
        (lambda: image.ImageDetIter(1, (3, 8, 8), imglist=[[0, __file__]]), ValueError),
    ],
)
def test_bad_arguments(call, error):
    with pytest.raises(error) as caught:
        call()
    assert isinstance(caught.value, mx.MXNetError)
