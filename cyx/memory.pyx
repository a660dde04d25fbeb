"""A bounded pool of aligned buffers. Touching fresh pages can cost more than a kernel does.

The GIL guards the pool.
"""

cimport cython
cimport numpy as cnp
from cpython.ref cimport Py_INCREF, PyTypeObject
from libc.stdlib cimport free
from libc.string cimport memmove
from posix.mman cimport MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE
from posix.mman cimport madvise, mmap, munmap
from posix.stdlib cimport posix_memalign

cnp.import_array()

cdef extern from *:
    """
    #include <sys/mman.h>
    #ifndef MADV_HUGEPAGE
    #define MADV_HUGEPAGE MADV_NORMAL
    #endif
    """
    int MADV_HUGEPAGE
    int MADV_FREE

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        PyTypeObject *, cnp.dtype, int, cnp.npy_intp *, cnp.npy_intp *, void *, int, void *
    )

cdef enum:
    SMALLEST_POOLED = 4096
    HUGE_PAGE = 2 << 20
    SMALLEST_MAPPED = 1 << 20
    SMALLEST_RECLAIMABLE = 32 << 20  # the system may take these back while they lie idle
    MOST_UNRECLAIMABLE = 256 << 20  # idle bytes in smaller buffers, before the oldest are offered too
    WATCH_INTERVAL = 64 << 20  # bytes obtained between two looks at the system's free memory
    LARGE = 256 << 20  # too large to add to memory use while other buffers lie idle
    MAX_IDLE = 512
    MAX_AXES = 32

cdef struct Idle:
    void *data
    size_t size
    bint reclaimable

cdef Idle idle[MAX_IDLE]  # oldest first
cdef int idle_count = 0
cdef size_t idle_bytes = 0
cdef size_t idle_limit = 0
cdef size_t unreclaimable_bytes = 0
cdef size_t leased_bytes = 0
cdef size_t leased_limit = <size_t>1 << 62
cdef size_t unwatched_bytes = 0
cdef object available_memory = None


cdef size_t size_class(size_t size) noexcept:
    """Round up by an eighth at most, so that similar requests share buffers."""
    cdef size_t grain = 512
    while grain * 16 <= min(size, <size_t>LARGE):
        grain *= 2
    return (size + grain - 1) // grain * grain


cdef void *obtain(size_t size) noexcept:
    cdef void *data = NULL
    if size < SMALLEST_MAPPED:
        return NULL if posix_memalign(&data, 64, size) else data
    data = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    if data == MAP_FAILED:
        return NULL
    cdef size_t lead = (-<size_t>data) % HUGE_PAGE
    cdef char *start = <char *>data + lead
    if lead:
        munmap(data, lead)
    munmap(start + size, HUGE_PAGE - lead)
    madvise(start, size, MADV_HUGEPAGE)
    return start


cdef void release(void *data, size_t size) noexcept:
    if size < SMALLEST_MAPPED:
        free(data)
    else:
        munmap(data, size)


cdef void *withdraw(int slot) noexcept:
    global idle_count, idle_bytes, unreclaimable_bytes
    cdef void *data = idle[slot].data
    if not idle[slot].reclaimable:
        unreclaimable_bytes -= idle[slot].size
    idle_bytes -= idle[slot].size
    idle_count -= 1
    memmove(idle + slot, idle + slot + 1, (idle_count - slot) * sizeof(Idle))
    return data


cdef void trim(size_t limit) noexcept:
    cdef size_t size
    while idle_bytes > limit or idle_count == MAX_IDLE:
        size = idle[0].size
        release(withdraw(0), size)


cdef void offer_to_system(int slot) noexcept:
    """Let the system take an idle buffer's pages if it runs short."""
    global unreclaimable_bytes
    if idle[slot].size >= SMALLEST_MAPPED and not idle[slot].reclaimable:
        madvise(idle[slot].data, idle[slot].size, MADV_FREE)
        idle[slot].reclaimable = True
        unreclaimable_bytes -= idle[slot].size


@cython.final
@cython.freelist(16)
cdef class Block:
    """Owns a buffer, and returns it to the pool."""

    def __dealloc__(self):
        global idle_count, idle_bytes, leased_bytes, unreclaimable_bytes
        cdef int slot = 0
        if self.data == NULL:
            return
        leased_bytes -= self.size
        if self.size > idle_limit:
            release(self.data, self.size)
            return
        trim(idle_limit - self.size)
        idle[idle_count] = Idle(self.data, self.size, False)
        idle_count += 1
        idle_bytes += self.size
        unreclaimable_bytes += self.size
        if self.size >= SMALLEST_RECLAIMABLE:
            offer_to_system(idle_count - 1)
        while unreclaimable_bytes > MOST_UNRECLAIMABLE and slot < idle_count:
            offer_to_system(slot)
            slot += 1


cdef int make_room(size_t size) except -1:
    """Refuse what cannot be had. The system would promise it, and kill the process later."""
    global unwatched_bytes
    cdef size_t available
    if leased_bytes + size > leased_limit:
        raise MemoryError(f"cannot allocate {size:,} bytes: {leased_bytes:,} are in use")
    if size >= LARGE:
        trim(0)
    unwatched_bytes += size
    if unwatched_bytes < WATCH_INTERVAL or available_memory is None:
        return 0
    available = available_memory()
    if available < size + LARGE:
        trim(0)
        available = available_memory()
        if available < size + WATCH_INTERVAL and size >= SMALLEST_MAPPED:
            raise MemoryError(f"cannot allocate {size:,} bytes: {available:,} are available")
    unwatched_bytes = 0
    return 0


cdef void *take(size_t size) except NULL:
    cdef void *data
    cdef int slot
    for slot in range(idle_count - 1, -1, -1):  # the newest is the likeliest to be in cache
        if idle[slot].size == size:
            return withdraw(slot)
    make_room(size)
    data = obtain(size)
    if data == NULL:
        trim(0)
        data = obtain(size)
    if data == NULL:
        raise MemoryError(f"cannot allocate {size:,} bytes")
    return data


cdef Block lease(size_t size):
    global leased_bytes
    cdef Block block = Block.__new__(Block)
    block.size = size_class(size)
    block.data = take(block.size)
    leased_bytes += block.size
    return block


def empty(tuple shape, cnp.dtype dtype):
    """Allocate an uninitialised C-contiguous array."""
    cdef cnp.npy_intp dims[MAX_AXES]
    cdef Py_ssize_t axis, rank = len(shape)
    cdef double size = <double>dtype.itemsize
    cdef Block block = None
    if rank > MAX_AXES:
        raise ValueError(f"an array has at most {MAX_AXES} axes, not {rank}")
    for axis in range(rank):
        dims[axis] = shape[axis]
        size *= <double>dims[axis]
    if size >= 2.0 ** 62:
        raise MemoryError(f"cannot allocate {size:.0f} bytes")
    if size >= SMALLEST_POOLED:
        block = lease(<size_t>size)
    Py_INCREF(dtype)  # the array steals a reference
    if block is None:
        return PyArray_NewFromDescr(<PyTypeObject *>cnp.ndarray, dtype, <int>rank, dims, NULL, NULL, 0, NULL)
    array = PyArray_NewFromDescr(
        <PyTypeObject *>cnp.ndarray, dtype, <int>rank, dims, NULL, block.data, cnp.NPY_ARRAY_CARRAY, NULL
    )
    cnp.set_array_base(array, block)
    return array


def empty_cache() -> None:
    """Return every idle buffer to the system."""
    trim(0)


def cached_bytes() -> int:
    return idle_bytes


def set_limits(size_t idle, size_t total) -> None:
    """Bound the bytes kept idle, and those in use."""
    global idle_limit, leased_limit
    idle_limit, leased_limit = idle, total
    trim(idle)


def watch(available) -> None:
    """Set the function that tells how many bytes the system can still give."""
    global available_memory
    available_memory = available
