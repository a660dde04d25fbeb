"""The command line: `python -m mxops COMMAND`."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import sys

from mxops import _commands


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m mxops")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(_commands.__path__):
        module = importlib.import_module(f"{_commands.__name__}.{found.name}")
        command = commands.add_parser(found.name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(main=module.main)
        module.declare(command)
    args = parser.parse_args()
    return int(args.main(args))


if __name__ == "__main__":
    sys.exit(main())
