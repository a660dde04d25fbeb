"""Runs calls from the table on `mx`, which is mxops or real MXNet.

As a script, it runs a file of requests on MXNet: `driver.py REQUESTS REPLIES`. Without arguments,
it times the requests that it reads from its input.
"""

import functools
import os
import pickle
import signal
import sys
import time

import numpy as np

_PATIENCE = 20  # seconds, after which a call that MXNet has not finished ends its process


def function_named(mx, name):
    return functools.reduce(getattr, name.split("."), mx)


def to_array(mx, name, values):
    api = mx.nd if name.startswith("nd.") else mx.np
    return api.array(values, dtype=values.dtype)


def invoke(mx, name, arrays, attributes, takes_list=False):
    """Give the list of results. Random operators draw the same numbers each time."""
    mx.random.seed(0)
    results = function_named(mx, name)(*([arrays] if takes_list else arrays), **attributes)
    return list(results) if isinstance(results, (list, tuple)) else [results]


def head_values(results):
    """Make head gradients that depend on position and that every float dtype holds exactly."""
    waves = (np.cos(np.arange(result.size) * 0.7 + i) for i, result in enumerate(results))
    return [
        (np.round(wave * 16) / 16).reshape(result.shape).astype(result.dtype)
        for wave, result in zip(waves, results, strict=True)
    ]


def evaluate(mx, name, inputs, attributes, variables, training, takes_list):
    """Give the results of a call, and then the gradients of its variables, as NumPy arrays."""
    arrays = [to_array(mx, name, values) for values in inputs]
    for position in variables:
        arrays[position].attach_grad()
    with mx.autograd.record(train_mode=training):
        results = invoke(mx, name, arrays, attributes, takes_list)
    values = [result.asnumpy() for result in results]
    if variables:
        heads = [to_array(mx, name, head) for head in head_values(values)]
        mx.autograd.backward(results, heads, train_mode=training)
    return values, [arrays[position].grad.asnumpy() for position in variables]


def _fastest(step, seconds):
    times = []
    while len(times) < 2 or ((sum(times[1:]) < seconds or len(times) < 4) and times[-1] < 1):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(mx, name, inputs, attributes, variables, training, takes_list, seconds):
    """Give the least time of a call, and of its backward pass if that gives more than zeros."""
    function, arrays = function_named(mx, name), [to_array(mx, name, x) for x in inputs]

    def forward():
        results = function(*([arrays] if takes_list else arrays), **attributes)
        results = list(results) if isinstance(results, (list, tuple)) else [results]
        results[0].wait_to_read()
        return results

    def backward():
        mx.autograd.backward(results, heads, retain_graph=True, train_mode=training)
        mx.nd.waitall()

    with mx.autograd.pause(train_mode=training):
        times = [_fastest(forward, seconds), None]
    try:
        for position in variables:
            arrays[position].attach_grad()
        with mx.autograd.record(train_mode=training):
            results = forward()
        heads = [to_array(mx, name, np.ones(x.shape, x.dtype)) for x in results]
        least = _fastest(backward, seconds) if variables else None
        times[1] = least if any(arrays[i].grad.asnumpy().any() for i in variables) else None
    except (mx.base.MXNetError, ValueError):  # there is no gradient
        pass
    return times


def pack(values):
    """Describe an array in a form that any version of NumPy can unpickle."""
    return values.tobytes(), values.dtype.name, values.shape


def unpack(packed):
    data, dtype, shape = packed
    return np.frombuffer(data, dtype).reshape(shape)


def _serve(requests_path, replies_path):
    import mxnet

    with open(requests_path, "rb") as file:
        requests = pickle.load(file)
    replies = []
    for name, inputs, *options in requests:
        mxnet.npx.reset_np() if name.startswith("nd.") else mxnet.npx.set_np()
        try:
            answer = evaluate(mxnet, name, list(map(unpack, inputs)), *options)
            replies.append([list(map(pack, arrays)) for arrays in answer])
        except Exception as error:
            replies.append(f"{type(error).__name__}: {error}")
    with open(replies_path, "wb") as file:
        pickle.dump(replies, file)


def _serve_times():
    replies = os.fdopen(os.dup(1), "wb", 0)
    os.dup2(2, 1)  # MXNet prints
    import mxnet

    while True:
        name, inputs, *options = pickle.load(sys.stdin.buffer)
        mxnet.npx.reset_np() if name.startswith("nd.") else mxnet.npx.set_np()
        signal.alarm(_PATIENCE)
        try:
            times = measure(mxnet, name, list(map(unpack, inputs)), *options)
        except Exception:
            times = [None, None]
        signal.alarm(0)
        pickle.dump(times, replies)


if __name__ == "__main__":
    _serve(*sys.argv[1:]) if sys.argv[1:] else _serve_times()
