"""The layers of neural networks."""

from mxops.gluon.block import *  # noqa: F403
from mxops.gluon.nn.activations import *  # noqa: F403
from mxops.gluon.nn.basic_layers import *  # noqa: F403
from mxops.gluon.nn.conv_layers import *  # noqa: F403
