"""The errors that mxops raises. Each is an `MXNetError` and the built-in error that fits."""

from __future__ import annotations


class MXNetError(RuntimeError):
    """Base of every error. The code that knows which operator was running fills in `operator`."""

    operator: str | None = None

    def __str__(self) -> str:
        message = super().__str__()
        return f"{self.operator}: {message}" if self.operator else message


class ArgumentError(MXNetError, ValueError):
    """An argument has a value or shape that the operator cannot take."""


class ArgumentTypeError(ArgumentError, TypeError):
    """An argument is missing, unknown, or of the wrong class or dtype."""


class IndexingError(ArgumentError, IndexError):
    """An index or axis is out of range or malformed."""


class ZeroStepError(ArgumentError, ZeroDivisionError):
    """A range has a step of 0."""


class UnsupportedError(ArgumentError, NotImplementedError):
    """MXNet has this, but mxops does not."""


class MissingNameError(UnsupportedError, AttributeError):
    """A module lacks a name that MXNet's has."""


class DeviceError(ArgumentError):
    """Arrays that must be on one device are not."""


class ValuesNeededError(MXNetError):
    """A shape cannot be inferred, because it depends on values."""


class MissingExtraError(MXNetError, ImportError):
    """An optional dependency is not installed."""


class ExchangeError(MXNetError, BufferError):
    """An array cannot be shared with another library."""


class FormatError(MXNetError, ValueError):
    """A file is damaged, or not of the expected format."""


class FileError(MXNetError, OSError):
    """A file cannot be opened, read or written."""


class AllocationError(MXNetError, MemoryError):
    """There is not enough memory for a result."""


class SizeOverflowError(AllocationError, ArgumentError, OverflowError):
    """A size does not fit in 64 bits."""


def blame(operator: str, error: MXNetError | MemoryError) -> MXNetError:
    """Give the error to raise in place of one that escaped from `operator`."""
    named = error if isinstance(error, MXNetError) else AllocationError(str(error) or "no memory")
    named.operator = named.operator or operator
    return named
