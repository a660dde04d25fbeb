"""Build the Cython extensions. The package's metadata is in pyproject.toml.

`cyx/*.pyx` are built once. `cyx/kernels/*.pyx` are built for each instruction set and precision,
as `mxops._cyx.<name>_<isa>_<precision>`; the 8-bit kernels have no precision, and a build for VNNI.
While developing, MXOPS_BUILD_ONLY takes a regular expression for the modules to build,
MXOPS_STRICT_BUILD makes narrowing conversions errors, and MXOPS_EMULATE_VNNI adds a build in which
plain C stands in for VNNI.
"""

import os
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path("cyx")
STAGE = Path("build", "cyx")
PACKAGE = STAGE / "mxops" / "_cyx"
STRICT = bool(os.environ.get("MXOPS_STRICT_BUILD"))
JOBS = os.cpu_count() or 1

AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
INSTRUCTION_SETS = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS |= {"avx2": AVX2, "avx512": AVX512}
INTEGER_SETS = dict(INSTRUCTION_SETS)
if "avx512" in INSTRUCTION_SETS:
    INTEGER_SETS["vnni"] = [*AVX512, "-mavx512vnni"]
if os.environ.get("MXOPS_EMULATE_VNNI"):
    INTEGER_SETS["emulated"] = ["-DEMULATED_VNNI", "-Wno-psabi"]
REAL_BYTES = {"float32": 4, "float64": 8}

FLAGS = [
    "-O3",
    "-g0",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-fno-wrapv",
    "-fno-strict-aliasing",
]
# Register tiles are loops that must unroll in full. Vectors are explicit, so GCC's vectoriser and
# its rewriting of short loops as library calls would only cost build time and speed.
GCC_FLAGS = [
    "--param=max-completely-peeled-insns=4000",
    "--param=max-completely-peel-times=64",
    "-fno-tree-vectorize",
    "-fno-tree-loop-distribute-patterns",
]
STRICT_FLAGS = ["-Werror=conversion", "-Wno-sign-conversion", "-Wno-float-conversion"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
    "binding": False,
}


def stage(name, text):
    """Write a source under its package's path, where cimport finds it, unless it is unchanged."""
    target = PACKAGE / name
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists() or target.read_text() != text:
        target.write_text(text)
    return str(target)


def extension(name, source, flags=()):
    return Extension(
        f"mxops._cyx.{name}",
        [stage(f"{name}.pyx", source.read_text())],
        include_dirs=[str(SOURCES), np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        extra_compile_args=[*FLAGS, *flags, *(STRICT_FLAGS if STRICT else [])],
        depends=[str(header) for header in SOURCES.glob("*.h")],
    )


def extensions():
    for declarations in SOURCES.glob("*.pxd"):
        stage(declarations.name, declarations.read_text())
    integer = SOURCES / "kernels" / "integer.pyx"
    for isa, flags in INTEGER_SETS.items():
        yield extension(f"integer_{isa}", integer, flags)
    for source in sorted(set(SOURCES.glob("kernels/*.pyx")) - {integer}):
        for isa, flags in INSTRUCTION_SETS.items():
            for precision, size in REAL_BYTES.items():
                name = f"{source.stem}_{isa}_{precision}"
                yield extension(name, source, [*flags, f"-DREAL_BYTES={size}"])
    for source in sorted(SOURCES.glob("*.pyx")):
        yield extension(source.stem, source)


class BuildExtensions(build_ext):
    def build_extensions(self):
        self.parallel = JOBS
        if "clang" not in self.compiler_version():
            for module in self.extensions:
                module.extra_compile_args += GCC_FLAGS
        super().build_extensions()

    def compiler_version(self):
        command = [*self.compiler.compiler_so, "--version"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    wanted = re.compile(os.environ.get("MXOPS_BUILD_ONLY", ""))
    setup(
        ext_modules=cythonize(
            [module for module in extensions() if wanted.search(module.name)],
            include_path=[str(STAGE), str(SOURCES / "kernels")],
            compiler_directives=DIRECTIVES,
            nthreads=JOBS,
        ),
        cmdclass={"build_ext": BuildExtensions},
    )
