"""Replaces itself with mxops."""

import os

from mxops._alias import CPU_ONLY, install_as_mxnet

install_as_mxnet(cpu=CPU_ONLY in os.environ)
