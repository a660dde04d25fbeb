"""Training and running symbols, also known as `mx.mod`."""

from mxops.module.base_module import BaseModule
from mxops.module.bucketing_module import BucketingModule
from mxops.module.module import Module
from mxops.module.python_module import PythonLossModule, PythonModule
from mxops.module.sequential_module import SequentialModule

__all__ = [
    "BaseModule",
    "BucketingModule",
    "Module",
    "PythonLossModule",
    "PythonModule",
    "SequentialModule",
]
