"""Running out of memory, and giving it back."""

import pytest

import mxops as mx
from mxops._backend.cpu import machine
from mxops._cyx import memory

MIB = 1 << 20


@pytest.fixture
def available():
    """Set the bytes that the system seems to have left."""
    yield lambda count: memory.watch(lambda: count)
    memory.watch(machine.available_memory)


@pytest.mark.parametrize("empty_cache", [mx.empty_cache, mx.npx.empty_cache, mx.cpu().empty_cache])
def test_empty_cache_frees_idle_buffers(empty_cache):
    mx.nd.ones(MIB)
    assert memory.cached_bytes() >= 4 * MIB
    empty_cache()
    assert memory.cached_bytes() == 0


def test_idle_buffers_go_when_memory_runs_short(available):
    mx.empty_cache()
    mx.nd.ones(MIB)
    available(200 * MIB)
    kept = mx.nd.empty(80 * MIB, dtype="uint8")
    assert kept.size == 80 * MIB and memory.cached_bytes() == 0


def test_more_than_is_available_is_refused_by_name_and_size(available):
    mx.empty_cache()
    available(100 * MIB)
    column, row = mx.np.ones((8192, 1)), mx.np.ones(8192)
    with pytest.raises(MemoryError, match="add: cannot allocate 268,435,456 bytes"):
        column + row
    assert (row + row).sum() == 16384


def test_untouched_buffers_count_too(available):
    available(1 << 60)
    size = machine.usable_memory() * 6 // 10
    first = mx.nd.empty(size, dtype="uint8")
    with pytest.raises(MemoryError, match=f"empty: cannot allocate {size:,} bytes"):
        mx.nd.empty(first.shape, dtype="uint8")


@pytest.mark.parametrize(
    "name, call",
    [
        ("take", lambda: mx.nd.take(mx.nd.ones((1, 2**22)), mx.nd.zeros(2**22))),
        ("random_randint", lambda: mx.nd.random.randint(0, 5, (2**22, 2**22))),
    ],
)
def test_a_vast_result_is_refused_by_name_and_size(name, call):
    with pytest.raises(MemoryError, match=f"{name}: cannot allocate {2**46:,} bytes"):
        call()


@pytest.mark.parametrize(
    "membership, folder, limit, usage, prefix",
    [
        ("0::/job", "job", "memory.max", "memory.current", ""),
        ("4:memory:/job", "memory/job", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ],
)
def test_a_cgroup_bounds_what_is_available(
    membership, folder, limit, usage, prefix, tmp_path, monkeypatch
):
    (tmp_path / folder).mkdir(parents=True)
    files = {
        "membership": membership,
        "meminfo": "MemAvailable: 5 kB\nSwapFree: 1 kB",
        f"{folder}/{limit}": "4000",
        f"{folder}/{usage}": "3000",
        f"{folder}/memory.stat": f"{prefix}active_file 20\n{prefix}inactive_file 500",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "MEMINFO", tmp_path / "meminfo")
    assert (machine.usable_memory(), machine.available_memory()) == (4000, 1520)
    (tmp_path / folder / limit).write_text("max")
    assert machine.available_memory() == 6 * 1024
