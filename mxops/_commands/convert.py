"""Convert a checkpoint to an ONNX file, or an ONNX file to a checkpoint."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path
from typing import Any

import mxops

_SUFFIX = "-symbol.json"


def _input(text: str) -> tuple[str | None, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    if not re.fullmatch(r"[1-9]\d*([x,][1-9]\d*)*", sizes):
        raise argparse.ArgumentTypeError(f"expected a shape like data=1x3x224x224, got {text!r}")
    return name or None, tuple(map(int, re.split("[x,]", sizes)))


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help=f"PREFIX{_SUFFIX}, or an ONNX file")
    add("target", metavar="TARGET", help="the ONNX file, or the PREFIX of the checkpoint")
    add(
        "--shape",
        action="append",
        type=_input,
        default=[],
        metavar="[NAME=]1x3x224x224",
        help="an input's shape; give one for each input",
    )
    add("--params", metavar="FILE", help="by default the last PREFIX-NNNN.params")
    add("--dtype", help="of the inputs; by default float32")
    add("--dynamic-batch", action="store_true", help="leave each input's first size open")
    add("--dynamic-image", action="store_true", help="leave the sizes after the second open")
    parser.set_defaults(refuse=parser.error)


def _latest_parameters(args: argparse.Namespace) -> Path:
    source = Path(args.source)
    pattern = re.compile(re.escape(source.name.removesuffix(_SUFFIX)) + r"-(\d+)\.params")
    epochs = {int(m[1]): x for x in source.parent.iterdir() if (m := pattern.fullmatch(x.name))}
    if not epochs:
        args.refuse(f"there are no parameters beside {source}; give --params")
    return epochs[max(epochs)]


def _export(args: argparse.Namespace) -> str:
    names = [name for name, _ in args.shape]
    if not names or any(names) != all(names):
        args.refuse("give --shape for each input, either all with names or all without")

    def arranged(shapes: list[Any]) -> Any:
        return dict(zip(names, shapes, strict=True)) if all(names) else shapes

    def is_open(axis: int) -> Any:
        return args.dynamic_image if axis > 1 else args.dynamic_batch and axis == 0

    shapes = [shape for _, shape in args.shape]
    opened = [[None if is_open(i) else n for i, n in enumerate(shape)] for shape in shapes]
    mxops.onnx.export_model(
        args.source,
        args.params or _latest_parameters(args),
        arranged(shapes),
        args.dtype or "float32",
        args.target,
        dynamic=True,
        dynamic_input_shapes=arranged(opened),
    )
    return str(args.target)


def _import(args: argparse.Namespace) -> str:
    if args.params or args.dtype or args.dynamic_batch or args.dynamic_image:
        args.refuse("an ONNX file takes no option but --shape")
    listed = mxops.onnx.get_model_metadata(args.source)["input_tensor_data"]
    if len(args.shape) > len(listed):
        args.refuse(f"there are {len(args.shape)} shapes for {len(listed)} inputs")
    pairs = zip(args.shape, listed, strict=False)
    shapes = {name or default: shape for (name, shape), (default, _) in pairs}
    symbol, arguments, states = mxops.onnx.import_model(args.source, shapes)
    arrays = {f"arg:{key}": x for key, x in arguments.items()}
    arrays |= {f"aux:{key}": x for key, x in states.items()}
    prefix = args.target.removesuffix(_SUFFIX)
    mxops.nd.save(f"{prefix}-0000.params", arrays)
    symbol.save(prefix + _SUFFIX)
    return f"{prefix}{_SUFFIX} and {prefix}-0000.params"


def main(args: argparse.Namespace) -> int:
    if not Path(args.source).is_file():
        args.refuse(f"there is no file {args.source}")
    try:
        written = (_export if args.source.lower().endswith(".json") else _import)(args)
    except mxops.MXNetError as error:
        print(str(error).removeprefix(f"{error.operator}: "), file=sys.stderr)
        return 1
    print(f"wrote {written}")
    return 0
