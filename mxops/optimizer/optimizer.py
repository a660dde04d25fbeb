"""The optimizers, at the path where MXNet 1 defines them."""

from mxops.optimizer._adaptive import (
    FTML,
    AdaBelief,
    AdaDelta,
    AdaGrad,
    Adam,
    Adamax,
    AdamW,
    Ftrl,
    Nadam,
    RMSProp,
)
from mxops.optimizer._base import Optimizer, create, register
from mxops.optimizer._descent import DCASGD, NAG, SGD, SGLD, Signum, Test, ccSGD
from mxops.optimizer._layerwise import LAMB, LANS, LARS, LBSGD
from mxops.optimizer.updater import Updater, get_updater

__all__ = [
    "DCASGD",
    "FTML",
    "LAMB",
    "LANS",
    "LARS",
    "LBSGD",
    "NAG",
    "SGD",
    "SGLD",
    "AdaBelief",
    "AdaDelta",
    "AdaGrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Ftrl",
    "Nadam",
    "Optimizer",
    "RMSProp",
    "Signum",
    "Test",
    "Updater",
    "ccSGD",
    "create",
    "get_updater",
    "register",
]
