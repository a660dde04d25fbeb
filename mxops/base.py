"""Where MXNet scripts look for the error class."""

from mxops._base.errors import MXNetError

__all__ = ["MXNetError"]
