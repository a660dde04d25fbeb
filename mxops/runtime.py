"""What this installation can do, under the names of MXNet's build options."""

from __future__ import annotations

import platform
from typing import ClassVar, NamedTuple

from mxops._backend import cpu
from mxops._base.errors import ArgumentError
from mxops.context import num_gpus

_NEVER = (
    *("CUDNN", "NCCL", "TENSORRT", "CUTENSOR", "CPU_SSE4A", "OPENMP", "SSE", "JEMALLOC"),
    *("BLAS_OPEN", "BLAS_ATLAS", "BLAS_MKL", "BLAS_APPLE", "MKLDNN", "ONEDNN", "OPENCV", "CAFFE"),
    *("DIST_KVSTORE", "CXX14", "SIGNAL_HANDLER", "DEBUG", "TVM_OP"),
)


class Feature(NamedTuple):
    name: str
    enabled: bool

    def __repr__(self) -> str:
        return f"{'✔' if self.enabled else '✖'} {self.name}"


def feature_list() -> list[Feature]:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    has_avx2 = is_x86 and len(cpu.available_isas()) > 1  # every build but the baseline needs it
    groups = [
        (("CUDA", "CUDA_RTC"), num_gpus() > 0),
        (("CPU_SSE", "CPU_SSE2"), is_x86),
        (("CPU_SSE3", "CPU_SSE4_1", "CPU_SSE4_2", "CPU_AVX", "CPU_AVX2", "F16C"), has_avx2),
        (("LAPACK", "PROFILER", "INT64_TENSOR_SIZE"), True),
        (_NEVER, False),
    ]
    return [Feature(name, enabled) for names, enabled in groups for name in names]


class Features(dict[str, Feature]):
    """The features by name. There is one instance."""

    instance: ClassVar[Features | None] = None

    def __new__(cls) -> Features:
        if cls.instance is None:
            cls.instance = super().__new__(cls)
            cls.instance.update((feature.name, feature) for feature in feature_list())
        return cls.instance

    def __repr__(self) -> str:
        return str(list(self.values()))

    def is_enabled(self, feature_name: str) -> bool:
        if feature_name.upper() not in self:
            raise ArgumentError(f"feature_name must be one of {list(self)}, got {feature_name!r}")
        return self[feature_name.upper()].enabled
