"""List what mxops lacks for a symbol JSON, an ONNX file, or a Python script or folder."""

from __future__ import annotations

import argparse
import json

import mxops


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 if something is missing, and 2 if PATH cannot be checked."
    parser.add_argument("path", metavar="PATH", help="scripts are read, and never run")
    parser.add_argument("--json", action="store_true", help="write the report as JSON")
    parser.add_argument("--to-onnx", action="store_true", help="check a symbol's export too")
    parser.set_defaults(refuse=parser.error)


def main(args: argparse.Namespace) -> int:
    try:
        report = mxops.convert.check(args.path, args.to_onnx)
    except mxops.MXNetError as error:
        args.refuse(str(error).removeprefix(f"{error.operator}: "))
    print(json.dumps(report.as_dict(), indent=2) if args.json else report.text())
    return 0 if report.ok else 1
