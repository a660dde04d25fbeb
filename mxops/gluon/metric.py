"""`mx.metric` as MXNet 2.0 has it, where some metrics pool samples and not batches."""

from mxops.metric import *  # noqa: F403
from mxops.metric._gluon import *  # type: ignore[assignment]  # noqa: F403
