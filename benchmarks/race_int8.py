"""Race a pretrained ResNet-50 in int8 against float32, ONNX Runtime and OpenVINO.

All are calibrated on the same crops by their extremes, with a scale for each filter, and judged on
crops of other photographs. OpenVINO runs the model that ONNX Runtime quantised. Each engine has a
process of its own, and they take turns. Run `benchmarks/install_peers` first.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from duel import PEERS

MODEL = "timm/resnet50.a1_in1k"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SIDE = 224
CALIBRATION = "astronaut rocket immunohistochemistry camera grass"
JUDGED = "chelsea coffee stereo_motorcycle hubble_deep_field retina coins brick clock"
# With signed weights ONNX Runtime is faster, but its sums saturate on a processor without VNNI.
ENGINES = (
    "mxops-float32",
    "mxops-naive",
    "mxops-entropy",
    "ort-int8",
    "ort-uint8",
    "openvino-int8",
)


def crops(photographs, count):
    from skimage import color, data, transform

    rng, names, batch = np.random.default_rng(0), photographs.split(), []
    for number in range(count):
        photo = getattr(data, names[number % len(names)])()
        photo = photo[0] if isinstance(photo, tuple) else photo
        photo = color.gray2rgb(photo) if photo.ndim == 2 else photo
        side = int(min(photo.shape[:2]) * rng.uniform(0.5, 1))
        top, left = (rng.integers(size - side + 1) for size in photo.shape[:2])
        square = transform.resize(photo[top : top + side, left : left + side], (SIDE, SIDE))
        batch.append(((square - MEAN) / STD).transpose(2, 0, 1))
    return np.array(batch, np.float32)


def resnet50(sym, weights):
    def conv_norm(x, conv, norm, stride=1):
        filters, _, size, _ = weights[f"{conv}.weight"].shape
        window = {"kernel": (size, size), "stride": (stride, stride), "pad": (size // 2,) * 2}
        weight = sym.var(f"{conv}.weight")
        x = sym.Convolution(x, weight, num_filter=filters, no_bias=True, **window)
        names = "weight", "bias", "running_mean", "running_var"
        return sym.BatchNorm(x, *(sym.var(f"{norm}.{n}") for n in names), eps=1e-5, fix_gamma=False)

    x = sym.relu(conv_norm(sym.var("data"), "conv1", "bn1", 2))
    x = sym.Pooling(x, kernel=(3, 3), stride=(2, 2), pad=(1, 1))
    for stage, blocks in enumerate((3, 4, 6, 3), start=1):
        for block in range(blocks):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = sym.relu(conv_norm(x, f"{name}.conv1", f"{name}.bn1"))
            y = sym.relu(conv_norm(y, f"{name}.conv2", f"{name}.bn2", stride))
            if block == 0:
                x = conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = sym.relu(conv_norm(y, f"{name}.conv3", f"{name}.bn3") + x)
    x = sym.flatten(sym.Pooling(x, global_pool=True, pool_type="avg"))
    return sym.FullyConnected(x, sym.var("fc.weight"), sym.var("fc.bias"), num_hidden=1000)


def prepare_mxops(folder, judged):
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    import mxops as mx

    calibration = crops(CALIBRATION, 20)
    np.savez(folder / "crops", calibration=calibration, judged=crops(JUDGED, int(judged)))
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    net = resnet50(mx.sym, weights)
    arguments, states = (
        {name: mx.nd.array(weights[name]) for name in names if name != "data"}
        for names in (net.list_arguments(), net.list_auxiliary_states())
    )
    mx.model.save_checkpoint(str(folder / "float32"), 0, net, arguments, states)
    for mode in "naive", "entropy":
        options = {"calib_mode": mode, "calib_data": np.split(calibration, 5)}
        small = mx.contrib.quantization.quantize_model(net, arguments, states, **options)
        mx.model.save_checkpoint(str(folder / mode), 0, *small)
    shapes, path = [(None, 3, SIDE, SIDE)], folder / "float32.onnx"
    mx.onnx.export_model(
        net,
        arguments | states,
        [calibration[:1].shape],
        onnx_file_path=path,
        dynamic=True,
        dynamic_input_shapes=shapes,
    )


def prepare_onnx(folder):
    from onnxruntime import quantization as q

    class Reader(q.CalibrationDataReader):
        def __init__(self):
            self.batches = iter(np.split(np.load(folder / "crops.npz")["calibration"], 5))

        def get_next(self):
            batch = next(self.batches, None)
            return None if batch is None else {"data": batch}

    q.quant_pre_process(folder / "float32.onnx", folder / "folded.onnx", skip_symbolic_shape=True)
    for name, weights in ("int8", q.QuantType.QInt8), ("uint8", q.QuantType.QUInt8):
        types = {"activation_type": q.QuantType.QUInt8, "weight_type": weights}
        files = folder / "folded.onnx", folder / f"{name}.onnx"
        q.quantize_static(*files, Reader(), per_channel=True, **types)


def load(folder, engine, shape):
    """Give a function from a batch to its logits."""
    (library, model), threads = engine.split("-"), int(os.environ["OMP_NUM_THREADS"])
    if library == "mxops":
        import mxops as mx

        files = folder / f"{model}-symbol.json", "data", folder / f"{model}-0000.params"
        net = mx.gluon.SymbolBlock.imports(*files)
        return lambda x: net(mx.nd.array(x)).asnumpy()
    if library == "ort":
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(folder / f"{model}.onnx", settings)
        return lambda x: session.run(None, {"data": x})[0]
    sys.modules["openvino.tools.ovc"] = None  # its converter front end starts usage telemetry
    import openvino

    core = openvino.Core()
    network = core.read_model(folder / f"{model}.onnx")
    network.reshape(list(shape))
    request = core.compile_model(network, "CPU", {"INFERENCE_NUM_THREADS": threads})
    return lambda x: request({0: x}, share_inputs=True)[0]


def measure(folder, engine, batch):
    """Give the least wall time and processor time for a batch."""
    x = np.load(folder / "crops.npz")["judged"][: int(batch)]
    run, times = load(folder, engine, x.shape), []
    for _ in range(4 + 16 // len(x)):
        start = np.array([time.perf_counter(), time.process_time()])
        run(x)
        times.append([time.perf_counter(), time.process_time()] - start)
    return np.min(times, 0).tolist()


def classify(folder, engine):
    images = np.load(folder / "crops.npz")["judged"][:, None]
    run = load(folder, engine, images[0].shape)
    return np.concatenate([run(x) for x in images]).tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, nargs="*", default=[1, 8])
    parser.add_argument("--crops", type=int, default=160, help="to judge agreement on")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--cpu-time", action="store_true", help="for one thread of a busy machine")
    parser.add_argument("--folder", type=Path, help="keeps the models for the next run")
    args = parser.parse_args()
    scratch = tempfile.TemporaryDirectory()
    folder = args.folder or Path(scratch.name)
    folder.mkdir(exist_ok=True)
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": str(args.threads)}

    def ask(engine, function, *words):
        python = sys.executable if "mxops" in engine else PEERS / "torch" / "bin" / "python"
        command = [python, __file__, "serve", function.__name__, folder, *map(str, words)]
        return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])

    if not (folder / "uint8.onnx").exists():
        ask("mxops", prepare_mxops, args.crops)
        ask("ort", prepare_onnx)
    times = {(engine, batch): [] for batch in args.batches for engine in ENGINES}
    for (engine, batch), seconds in [*times.items()] * args.rounds:
        seconds.append(ask(engine, measure, engine, batch)[args.cpu_time])
    columns = ["Engine", *(f"Batch {n}, ms" for n in args.batches), "Same class", "Error of logits"]
    print(f"| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")
    logits = {engine: np.array(ask(engine, classify, engine)) for engine in ENGINES}
    exact = logits[ENGINES[0]]
    spread = np.linalg.norm(exact - exact.mean(1, keepdims=True))
    for engine, found in logits.items():
        cells = [f"{min(times[engine, batch]) * 1e3:.1f}" for batch in args.batches]
        cells.append(f"{(found.argmax(1) == exact.argmax(1)).sum()} of {len(exact)}")
        print(f"| {engine} | {' | '.join(cells)} | {np.linalg.norm(found - exact) / spread:.3f} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["serve"]:
        print(json.dumps(globals()[sys.argv[2]](Path(sys.argv[3]), *sys.argv[4:])))
    else:
        main()
