"""Run a script, a module or a line of code, with mxops in place of MXNet."""

from __future__ import annotations

import argparse
import os
import runpy
import sys
from pathlib import Path
from types import ModuleType

from mxops._alias import install_as_mxnet


def declare(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--cpu] (SCRIPT | -m MODULE | -c CODE) [ARGS ...]"
    parser.add_argument("--cpu", action="store_true", help="take mx.gpu(i) to mean the CPU")
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module")
    parser.add_argument("-c", dest="code", nargs=argparse.REMAINDER, help="run a line of code")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="a file, and its arguments")
    parser.set_defaults(refuse=parser.error)


def main(args: argparse.Namespace) -> int:
    words = [*(args.module or args.code or ()), *args.script]
    if not words:
        args.refuse("give a script, -m MODULE or -c CODE")
    if not (args.module or args.code):
        if not Path(words[0]).exists():
            args.refuse(f"there is no file {words[0]}")
        if sys.path[0] == os.getcwd():  # which `python -m` has put there
            del sys.path[0]
        sys.path.insert(0, str(Path(words[0]).resolve().parent))
    install_as_mxnet(args.cpu)
    sys.argv = words
    if args.module:
        runpy.run_module(words[0], run_name="__main__", alter_sys=True)
    elif args.code:
        sys.argv = ["-c", *words[1:]]
        program = sys.modules["__main__"] = ModuleType("__main__")
        exec(compile(words[0], "<string>", "exec"), vars(program))
    else:
        runpy.run_path(words[0], run_name="__main__")
    return 0
