"""The devices, environment and streams that a test runs with."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import sys
from collections.abc import Callable, Iterator
from typing import Any

from mxops._base.attributes import parse_int
from mxops._base.devices import Context, current_context, set_current_context
from mxops._base.errors import ArgumentError
from mxops.context import num_gpus
from mxops.util import getenv, setenv

default_context = default_device = current_context
set_default_context = set_current_context


def set_default_device(device: Context) -> None:
    set_current_context(device)


def list_gpus() -> range:
    return range(num_gpus())


def is_cd_run() -> bool:
    """Tell whether this is a job of continuous delivery."""
    return getenv("CD_JOB") == "1"


def is_aarch64_run() -> bool:
    return platform.machine() in ("aarch64", "arm64")


def has_tvm_ops() -> bool:
    return False


def is_op_runnable() -> bool:
    """Every operator runs on every device."""
    return True


@contextlib.contextmanager
def environment(*args: Any) -> Iterator[None]:
    """Set variables for a block or a function: a name and a value, or a dict. None unsets."""
    if len(args) != 2 and not (len(args) == 1 and isinstance(args[0], dict)):
        raise ArgumentError(f"environment takes a name and a value, or a dict, got {args!r}")
    with contextlib.ExitStack() as restore:
        for name, value in [args] if len(args) == 2 else args[0].items():
            restore.callback(setenv, name, getenv(name))
            setenv(name, value)
        yield


@contextlib.contextmanager
def discard_stderr() -> Iterator[None]:
    """Silence the process's standard error, whether Python or a library writes to it."""
    sys.stderr.flush()
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stderr(nowhere):
        original = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)


def retry(n: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a test that depends on chance up to `n` attempts."""
    attempts = parse_int("n", n, minimum=1)

    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(test)
        def attempt(*args: Any, **kwargs: Any) -> Any:
            for _ in range(attempts - 1):
                with contextlib.suppress(AssertionError):
                    return test(*args, **kwargs)
            return test(*args, **kwargs)

        return attempt

    return decorate
