"""Classify a photograph with a pretrained ResNet-18, written with npx calls.

The weights (47 MB) are downloaded from Hugging Face on the first run.
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from skimage import color, data, io, transform

from mxops import np, npx

MODEL = "timm/resnet18.a1_in1k"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CROP = 224
TOLERANCE = 1e-4  # of the largest logit
# The model comes without names for ImageNet's classes. These are the ones near the default photo.
CLASS_NAMES = {
    281: "tabby cat",
    282: "tiger cat",
    283: "Persian cat",
    284: "Siamese cat",
    285: "Egyptian cat",
    287: "lynx",
}


def prepare(photo):
    """Take the central square of a photograph as a normalised batch of one."""
    photo = color.gray2rgb(photo) if photo.ndim == 2 else photo[..., :3]
    side = min(photo.shape[:2])
    top, left = ((size - side) // 2 for size in photo.shape[:2])
    square = transform.resize(photo[top : top + side, left : left + side], (CROP, CROP), order=3)
    return ((square - MEAN) / STD).transpose(2, 0, 1)[None].astype(numpy.float32)


def conv_norm(x, weights, conv, norm, stride=1):
    weight = weights[f"{conv}.weight"]
    filters, _, size, _ = weight.shape
    x = npx.convolution(x, weight, kernel=size, stride=stride, pad=size // 2, num_filter=filters)
    names = "weight", "bias", "running_mean", "running_var"
    return npx.batch_norm(
        x, *(weights[f"{norm}.{name}"] for name in names), eps=1e-5, fix_gamma=False
    )


def residual_block(x, weights, name, stride):
    y = npx.relu(conv_norm(x, weights, f"{name}.conv1", f"{name}.bn1", stride))
    y = conv_norm(y, weights, f"{name}.conv2", f"{name}.bn2")
    if stride > 1:
        x = conv_norm(x, weights, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return npx.relu(x + y)


def resnet18(x, weights):
    x = npx.relu(conv_norm(x, weights, "conv1", "bn1", stride=2))
    x = npx.pooling(x, kernel=3, stride=2, pad=1, pool_type="max")
    for stage, stride in enumerate((1, 2, 2, 2), start=1):
        x = residual_block(x, weights, f"layer{stage}.0", stride)
        x = residual_block(x, weights, f"layer{stage}.1", 1)
    x = npx.pooling(x, global_pool=True, pool_type="avg")
    return npx.fully_connected(x, weights["fc.weight"], weights["fc.bias"], num_hidden=1000)


def pytorch_logits(python, image, checkpoint):
    """Run the same network in PyTorch, which may live in another environment."""
    with tempfile.TemporaryDirectory() as folder:
        inputs, logits = Path(folder, "inputs.npz"), Path(folder, "logits.npy")
        numpy.savez(inputs, image=image, **checkpoint)
        script = Path(__file__).with_name("resnet18_pytorch.py")
        subprocess.run([python, script, inputs, logits], check=True)
        return numpy.load(logits)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", help="an image file; scikit-image's cat by default")
    parser.add_argument(
        "--check",
        nargs="?",
        const=sys.executable,
        metavar="PYTHON",
        help="compare the logits with PyTorch's, run by this Python or the given one",
    )
    args = parser.parse_args()

    image = prepare(io.imread(args.photo) if args.photo else data.chelsea())
    checkpoint = load_file(hf_hub_download(MODEL, "model.safetensors"))
    weights = {name: np.array(values) for name, values in checkpoint.items()}
    batch = np.array(image)
    logits = resnet18(batch, weights)
    seconds = min(timeit.repeat(lambda: resnet18(batch, weights), number=1, repeat=20))
    print(f"classified in {seconds * 1e3:.1f} ms, at best of 20 runs")
    chances = npx.softmax(logits)[0].asnumpy()
    for label in chances.argsort()[:-4:-1]:
        print(f"{chances[label]:6.1%}  ImageNet class {label}  {CLASS_NAMES.get(label, '')}")

    if args.check:
        expected = pytorch_logits(args.check, image, checkpoint)
        error = abs(logits.asnumpy() - expected).max() / abs(expected).max()
        print(f"the logits differ from PyTorch's by {error:.1e} of the largest")
        if not error <= TOLERANCE:
            sys.exit(f"that is more than {TOLERANCE}")


if __name__ == "__main__":
    main()
