"""NVRTC compiles every module for real architectures. That takes CuPy, but no GPU or driver."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from mxops._backend.cuda import modules

pytestmark = pytest.mark.nvrtc


def cubin(nvrtc, module, architecture):
    program = nvrtc.createProgram(module.source(), f"{module.name}.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*modules.OPTIONS, "-ftz=true", f"-arch={architecture}"])
        return nvrtc.getCUBIN(program)
    except nvrtc.NVRTCError:
        pytest.fail(f"{module}: {nvrtc.getProgramLog(program)}")
    finally:
        nvrtc.destroyProgram(program)


@pytest.mark.parametrize(
    ("architecture", "wanted"),
    [
        ("sm_80", lambda module: True),
        ("sm_90", lambda module: True),
        ("sm_75", lambda module: module.name == "product" and module.dtype == "float16"),
    ],
    ids=["sm_80", "sm_90", "without TF32"],
)
def test_every_module_compiles(architecture, wanted):
    pytest.importorskip("cupy")
    from cupy_backends.cuda.libs import nvrtc

    with ThreadPoolExecutor(4) as threads:
        chosen = filter(wanted, modules.catalogue())
        binaries = list(threads.map(lambda module: cubin(nvrtc, module, architecture), chosen))
    assert binaries and all(binary.startswith(b"\x7fELF") for binary in binaries)
