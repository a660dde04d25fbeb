import gzip
import hashlib
import io
import tarfile

import numpy as np
import pytest

import mxops as mx
from mxops.gluon.data import DataLoader, vision
from mxops.gluon.data.vision import transforms as T

PICTURE = np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8)


def served(folder, name, content):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)
    return name, hashlib.sha1(content).hexdigest()


def idx_file(values):
    return gzip.compress(
        bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes() + values.tobytes()
    )


@pytest.mark.parametrize("kind", [vision.MNIST, vision.FashionMNIST])
def test_mnist_is_downloaded_once(kind, repository, tmp_path, monkeypatch, rng):
    pictures, labels = rng.integers(256, size=(3, 28, 28), dtype=np.uint8), np.uint8([4, 0, 9])
    folder = repository / "gluon/dataset" / kind._namespace
    for part, values in (("_test_data", pictures), ("_test_label", labels)):
        monkeypatch.setattr(kind, part, served(folder, getattr(kind, part)[0], idx_file(values)))
    picture, label = kind(tmp_path / "cache", train=False)[2]
    np.testing.assert_array_equal(picture.asnumpy(), pictures[2, ..., None], strict=True)
    assert (label, label.dtype) == (9, np.int32)
    folder.rename(tmp_path / "gone")
    assert kind(tmp_path / "cache", False, lambda x, y: y + 1)[0] == 5
    with pytest.raises(OSError, match="cache/train-images-idx3-ubyte"):
        kind(tmp_path / "cache")


@pytest.mark.parametrize(
    ("kind", "options", "labels", "label"),
    [
        (vision.CIFAR10, {}, [7], 7),
        (vision.CIFAR100, {}, [7, 80], 7),
        (vision.CIFAR100, {"fine_label": True}, [7, 80], 80),
    ],
)
def test_cifar_is_taken_out_of_its_archive(
    kind, options, labels, label, repository, tmp_path, monkeypatch, rng
):
    planes = rng.integers(256, size=(3, 32, 32), dtype=np.uint8)
    batch = served(tmp_path, kind._test_data[0][0], (bytes(labels) + planes.tobytes()) * 2)
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        tar.add(tmp_path / batch[0], batch[0])
    folder = repository / "gluon/dataset" / kind._namespace
    monkeypatch.setattr(kind, "_test_data", [batch])
    monkeypatch.setattr(kind, "_archive_file", served(folder, "all.tar.gz", archive.getvalue()))
    dataset = kind(tmp_path / "cache", train=False, **options)
    assert (len(dataset), dataset[1][1]) == (2, label)
    np.testing.assert_array_equal(dataset[1][0].asnumpy(), planes.transpose(1, 2, 0))


@pytest.fixture
def folders(tmp_path):
    cv2 = pytest.importorskip("cv2")
    for name in ("dog/a.png", "cat/b.PNG", "cat/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / name), PICTURE[..., ::-1])
    return tmp_path


def test_a_folder_for_each_class(folders):
    (folders / "cat/notes.txt").touch()
    with pytest.warns(UserWarning, match="notes.txt"):
        dataset = vision.ImageFolderDataset(folders)
    assert (dataset.synsets, [label for _, label in dataset]) == (["cat", "dog"], [0, 0, 1])
    np.testing.assert_array_equal(dataset[0][0].asnumpy(), PICTURE)
    with pytest.raises(mx.MXNetError, match="nowhere"):
        vision.ImageFolderDataset(folders / "nowhere")


def test_a_list_of_pictures(folders):
    (folders / "all.lst").write_bytes(b"\xef\xbb\xbf5\t1\t2\tdog/a.png\r\n\r\n")
    for listed in ("all.lst", [[[1, 2], "dog/a.png"]], [[1, 2, "dog/a.png"]]):
        ((picture, labels),) = vision.ImageListDataset(folders, listed, flag=0)
        assert (picture.shape, labels.asnumpy().tolist()) == ((12, 16, 1), [1, 2])
    (folders / "all.lst").write_text("\n5\tdog\tdog/a.png\n")
    with pytest.raises(mx.MXNetError, match=r"all\.lst: line 2"):
        vision.ImageListDataset(folders, "all.lst")


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("thread_pool", [False, True])
def test_workers_share_a_record_file(thread_pool, tmp_path):
    pytest.importorskip("cv2")
    with mx.recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w") as file:
        for i in range(40):
            file.write_idx(i, mx.recordio.pack_img((0, i, i, 0), PICTURE * 0 + i, 1, ".png"))
    dataset = vision.ImageRecordDataset(tmp_path / "a.rec")
    seen = [
        (x.asnumpy().mean(), y.asscalar())
        for x, y in DataLoader(dataset, 1, num_workers=3, thread_pool=thread_pool)
    ]
    assert seen == [(i, i) for i in range(40)]


def transformed(mx, picture):
    T = mx.gluon.data.vision.transforms
    steps = [
        [T.Resize((8, 5))],
        [T.Resize(6, keep_ratio=True)],
        [T.CenterCrop(7)],
        [T.CenterCrop((30, 9))],
        [T.CenterCrop(20, interpolation=9)],
        [T.CropResize(1, 2, 5, 4)],
        [T.CropResize(1, 2, 5, 4, (7, 9), 1)],
        [T.RandomResizedCrop(6, (1, 1), (4 / 3, 4 / 3))],
        [T.ToTensor(), T.Normalize((0.1, 0.2, 0.3), 0.5), T.Cast("float16")],
        [T.ToTensor(), T.Rotate(30, zoom_in=True)],
    ]
    return [T.Compose(step)(mx.nd.array(picture, dtype="uint8")).asnumpy() for step in steps]


def test_transforms_agree_with_mxnet(mxnet):
    pytest.importorskip("cv2")
    for ours, theirs in zip(transformed(mx, PICTURE), mxnet(transformed, PICTURE), strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours * 1.0, theirs, atol=1 if ours.dtype == np.uint8 else 2e-3)


RANDOM = {
    "resized crop": lambda: T.RandomResizedCrop((16, 12)),
    "crop": lambda: T.RandomCrop((16, 12), pad=2),
    "left right": T.RandomFlipLeftRight,
    "top bottom": lambda: T.RandomFlipTopBottom(0.4),
    "brightness": lambda: T.RandomBrightness(0.5),
    "contrast": lambda: T.RandomContrast(0.5),
    "saturation": lambda: T.RandomSaturation(0.5),
    "hue": lambda: T.RandomHue(0.5),
    "jitter": lambda: T.RandomColorJitter(0.2, 0.2, 0.2, 0.1),
    "lighting": lambda: T.RandomLighting(0.5),
    "grey": T.RandomGray,
    "apply": lambda: T.RandomApply([T.RandomHue(0.5)]),
    "hybrid apply": lambda: T.HybridRandomApply(T.HybridCompose([T.RandomHue(0.5)])),
    "rotation": lambda: T.Compose([T.Cast(), T.RandomRotation((-30, 30))]),
}


@pytest.mark.filterwarnings("ignore:All children")
@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("name", RANDOM)
def test_random_transforms_vary(name, hybrid, api):
    transform, picture = RANDOM[name](), api.array(PICTURE, dtype="uint8")
    transform.hybridize(hybrid)
    results = [transform(picture) for _ in range(24)]
    assert {(type(result), result.shape) for result in results} == {(type(picture), PICTURE.shape)}
    assert len({result.asnumpy().tobytes() for result in results}) > 1


@pytest.mark.parametrize("values", [PICTURE, np.stack([PICTURE] * 2)])
def test_a_crop_pads_first(values):
    result = T.RandomCrop((18, 14), pad=1, pad_value=9)(mx.nd.array(values, dtype="uint8"))
    widths = [(0, 0), (1, 1), (1, 1), (0, 0)][-values.ndim :]
    np.testing.assert_array_equal(result.asnumpy(), np.pad(values, widths, constant_values=9))


def test_labels_pass_through():
    pipeline = T.Compose([T.RandomGray(1), T.CenterCrop(2), T.ToTensor()])
    picture, label = pipeline(mx.nd.array(PICTURE), 3)
    grey = PICTURE[5:7, 7:9] @ [0.2989, 0.587, 0.114] / 255
    np.testing.assert_allclose(picture.asnumpy(), [grey] * 3, rtol=1e-5)
    assert label == 3


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: T.Rotate(30)(mx.nd.zeros((3, 4, 4), dtype="uint8")), TypeError),
        (lambda: T.RandomRotation((30, 10)), ValueError),
        (lambda: T.RandomRotation((10, 30), rotate_with_proba=2), ValueError),
        (lambda: T.CenterCrop((1, 2, 3)), ValueError),
        (lambda: T.RandomCrop(2, pad=(1, 2, 3)), ValueError),
    ],
)
def test_bad_transforms(call, error):
    with pytest.raises(error) as caught:
        call()
    assert isinstance(caught.value, mx.MXNetError)
