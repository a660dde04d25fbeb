"""Error classes, by name."""

from mxops.base import MXNetError, register_error

__all__ = ["InternalError", "MXNetError", "register", "register_error"]

register = register_error


@register
class InternalError(MXNetError):
    """The library, not its caller, is at fault."""
