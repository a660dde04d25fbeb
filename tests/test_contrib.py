"""The small adapters in `mx.contrib`."""

import numpy as np
import pytest

import mxops as mx


def test_a_loader_feeds_a_module():
    dataset = mx.gluon.data.ArrayDataset(np.ones((5, 2)), np.arange(5))
    batches = mx.contrib.io.DataLoaderIter(mx.gluon.data.DataLoader(dataset, 3))
    assert batches.provide_data[0].shape == (3, 2)
    for _ in range(2):
        found = [(batch.label[0].tolist(), batch.pad) for batch in batches]
        assert found == [([0, 1, 2], 0), ([3, 4, 0], 1)]
        batches.reset()


def test_metrics_reach_tensorboard(tmp_path):
    pytest.importorskip("tensorboardX")
    metric = mx.metric.MSE()
    metric.update([mx.nd.ones(1)], [mx.nd.zeros(1)])
    callback = mx.contrib.tensorboard.LogMetricsCallback(str(tmp_path), "train")
    callback(mx.model.BatchEndParam(epoch=0, nbatch=0, eval_metric=metric, locals=None))
    callback.summary_writer.close()
    assert b"train-mse" in next(tmp_path.iterdir()).read_bytes()


def test_the_image_functions_have_their_other_names():
    assert mx.npx.image.imresize is mx.image.imresize is mx.nd._internal._cvimresize
