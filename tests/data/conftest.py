import numpy as np
import pytest

from mxops import recordio


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    """A folder with ten smooth pictures of several sizes: as PNG files, and in two record files."""
    cv2 = pytest.importorskip("cv2")
    folder, rng = tmp_path_factory.mktemp("album"), np.random.default_rng(0)
    with (
        recordio.MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", "w") as classes,
        recordio.MXIndexedRecordIO(folder / "det.idx", folder / "det.rec", "w") as boxes,
    ):
        for i in range(10):
            picture = cv2.resize(rng.integers(0, 256, (4, 4, 3), "u1"), (41 - 2 * i, 20 + 3 * i))
            cv2.imwrite(str(folder / f"{i}.png"), picture)
            objects = [i, 0.1, 0.2, 0.6, 0.7, 1, 0.5, 0.4, 0.9, 0.8][: 5 + i % 2 * 5]
            for file, label in ((classes, i), (boxes, [2, 5, *objects])):
                file.write_idx(i, recordio.pack_img((0, label, 100 + i, 0), picture, 3, ".png"))
    (folder / "a.lst").write_text("".join(f"{100 + i}\t{i}\t{-i}\t{i}.png\n" for i in range(10)))
    return folder
