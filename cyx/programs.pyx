"""Running a sequence of NumPy's inner loops over arrays, a cache-sized chunk at a time.

So a chain of elementwise steps reads and writes memory once, on every thread.
"""

cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset
from numpy cimport npy_intp

from mxops._cyx.index cimport ceil_div, index_t, round_up
from mxops._cyx.loops cimport Loop, cast_loop, choose, select_loop
from mxops._cyx.threads cimport parallel_for

cnp.import_array()
cnp.import_ufunc()

cdef extern from *:
    """
    #if defined(__GNUC__) && !defined(__clang__)
    #pragma GCC optimize("tree-vectorize")
    #endif
    """

cpdef enum:
    MAX_SLOTS = 256
    MAX_SOURCES = 96  # inputs and constants
    MAX_OPERANDS = 5
    MAX_AXES = 32

cdef enum:
    CHUNK = 2048  # elements
    JOB = 16 * CHUNK

cdef struct Step:
    Loop loop
    void *data
    int count  # of operands; the last is the result
    int slots[MAX_OPERANDS]
    npy_intp strides[MAX_OPERANDS]

cdef enum Layout:
    DENSE, UNIFORM, STRIDED

# An input, seen with the result's shape. Axes run from the last, and are merged where they can be.
cdef struct Source:
    char *data
    Layout layout
    int itemsize
    int rank
    index_t shape[MAX_AXES]
    index_t strides[MAX_AXES]

cdef struct Sink:
    char *data
    int itemsize
    int slot

# The first slots are the sources'. Each slot has a chunk of scratch memory.
cdef struct Call:
    const Step *steps
    const Source *sources
    const Sink *sinks
    int step_count, source_count, sink_count, slot_count
    index_t size, slot_bytes


cdef inline void copy_run(
    char *out, const char *data, index_t stride, index_t count, int itemsize
) noexcept nogil:
    cdef index_t i
    cdef uint32_t word
    cdef uint64_t double_word
    if stride == itemsize:
        memcpy(out, data, count * itemsize)
    elif stride == 0 and itemsize == 1:
        memset(out, data[0], count)
    elif stride == 0 and itemsize == 4:
        memcpy(&word, data, 4)
        for i in range(count):
            (<uint32_t *>out)[i] = word
    elif stride == 0 and itemsize == 8:
        memcpy(&double_word, data, 8)
        for i in range(count):
            (<uint64_t *>out)[i] = double_word
    else:
        for i in range(count):
            memcpy(out + i * itemsize, data + i * stride, itemsize)


cdef void gather(const Source *source, char *out, index_t start, index_t count) noexcept nogil:
    cdef index_t[MAX_AXES] at
    cdef const char *data = source.data
    cdef index_t run
    cdef int axis
    for axis in range(source.rank):
        start, at[axis] = start // source.shape[axis], start % source.shape[axis]
        data += at[axis] * source.strides[axis]
    while True:
        run = min(count, source.shape[0] - at[0])
        copy_run(out, data, source.strides[0], run, source.itemsize)
        out, count = out + run * source.itemsize, count - run
        if not count:
            return
        data -= at[0] * source.strides[0]
        at[0], axis = 0, 1
        while at[axis] + 1 == source.shape[axis]:
            data -= at[axis] * source.strides[axis]
            at[axis] = 0
            axis += 1
        at[axis] += 1
        data += source.strides[axis]


cdef void run_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef const Source *source
    cdef const Step *step
    cdef char *slots[MAX_SLOTS]
    cdef char *operands[MAX_OPERANDS]
    cdef index_t start = job * JOB, stop = min(start + JOB, call.size)
    cdef npy_intp count
    cdef int i, k
    for i in range(call.slot_count):
        slots[i] = <char *>scratch + i * call.slot_bytes
    while start < stop:
        count = min(stop - start, <index_t>CHUNK)
        for i in range(call.source_count):
            source = call.sources + i
            if source.layout == DENSE:
                slots[i] = source.data + start * source.itemsize
            elif source.layout == STRIDED or start == job * JOB:
                gather(source, slots[i], start, count)
        for i in range(call.step_count):
            step = call.steps + i
            for k in range(step.count):
                operands[k] = slots[step.slots[k]]
            if i == call.step_count - 1:  # nothing reads the sources after it
                operands[step.count - 1] = call.sinks[0].data + start * call.sinks[0].itemsize
            step.loop(operands, &count, <npy_intp *>step.strides, step.data)
        for i in range(1, call.sink_count):
            k = call.sinks[i].itemsize
            memcpy(call.sinks[i].data + start * k, slots[call.sinks[i].slot], count * k)
        start += count


cdef void describe(Source *source, cnp.ndarray array, cnp.ndarray like) noexcept:
    cdef int axis, own, rank = 0
    cdef index_t size, stride
    for axis in range(cnp.PyArray_NDIM(like) - 1, -1, -1):
        own = axis - cnp.PyArray_NDIM(like) + cnp.PyArray_NDIM(array)
        size, stride = cnp.PyArray_DIM(like, axis), 0
        if own >= 0 and cnp.PyArray_DIM(array, own) != 1:
            stride = cnp.PyArray_STRIDE(array, own)
        if rank and stride == source.strides[rank - 1] * source.shape[rank - 1]:
            source.shape[rank - 1] *= size
        elif size != 1:
            source.shape[rank], source.strides[rank] = size, stride
            rank += 1
    if not rank:
        source.shape[0], source.strides[0], rank = 1, 0, 1
    source.data, source.itemsize = cnp.PyArray_BYTES(array), <int>cnp.PyArray_ITEMSIZE(array)
    source.rank, source.layout = rank, STRIDED
    if rank == 1 and source.strides[0] == 0:
        source.layout = UNIFORM
    elif rank == 1 and source.strides[0] == source.itemsize and cnp.PyArray_ISALIGNED(array):
        source.layout = DENSE


cdef bint may_clobber(const Sink *sink, const Source *source, index_t size) noexcept:
    """Tell whether writing one chunk could change what another reads."""
    cdef char *low = source.data
    cdef char *high = source.data + source.itemsize
    cdef int axis
    if source.layout == DENSE and source.data == sink.data and source.itemsize == sink.itemsize:
        return False
    for axis in range(source.rank):
        low += min(source.strides[axis] * (source.shape[axis] - 1), 0)
        high += max(source.strides[axis] * (source.shape[axis] - 1), 0)
    return low < sink.data + size * sink.itemsize and sink.data < high


cdef void copy_loop(char **operands, npy_intp *count, npy_intp *strides, void *data) noexcept nogil:
    if operands[0] != operands[1]:
        memcpy(operands[1], operands[0], count[0] * strides[0])


cdef int bind(Step *step, function, list dtypes) except -1:
    step.loop, step.data = NULL, NULL
    if function == "cast":
        step.loop = copy_loop if dtypes[0] == dtypes[1] else cast_loop(dtypes[0], dtypes[1])
        step.data = <void *><size_t>(dtypes[0].num << 8 | dtypes[1].num)
    elif function == "choose":
        step.loop = choose
    elif function == "select":
        step.loop = select_loop(dtypes[1].itemsize)
    else:
        types = "".join([dtype.char for dtype in dtypes[: len(dtypes) - 1]])
        wanted = f"{types}->{dtypes[len(dtypes) - 1].char}"
        if wanted in function.types:
            index = function.types.index(wanted)
            step.loop = <Loop><void *>(<cnp.ufunc?>function).functions[<int>index]
            if (<cnp.ufunc>function).data != NULL:
                step.data = (<cnp.ufunc>function).data[<int>index]
    if step.loop == NULL:
        raise TypeError(f"there is no loop for {function} on {dtypes}")
    return 0


cdef class Program:
    """Steps on numbered slots, of which the first hold the inputs and then the `constants`.

    A step is a ufunc, "cast", "select" or "choose", with its operands' slots and dtypes. The last
    makes the first output. `sinks` has each output's slot, and `cycles` is the cost of an element.
    """

    cdef Step *steps
    cdef int step_count, slot_count, widest
    cdef list constants, sinks
    cdef double cycles

    def __cinit__(self, list steps, list constants, list sinks, int slot_count, double cycles):
        self.steps = <Step *>PyMem_Malloc(len(steps) * sizeof(Step))
        if self.steps == NULL:
            raise MemoryError
        self.step_count, self.slot_count, self.widest = <int>len(steps), slot_count, 1
        self.constants, self.sinks, self.cycles = constants, sinks, cycles
        cdef Step *step = self.steps
        cdef int k
        for function, slots, dtypes in steps:
            bind(step, function, dtypes)
            step.count = <int>len(slots)
            for k in range(step.count):
                step.slots[k], step.strides[k] = slots[k], dtypes[k].itemsize
                self.widest = max(self.widest, <int>step.strides[k])
            step += 1

    def __dealloc__(self):
        PyMem_Free(self.steps)

    def run(self, list outs, list inputs):
        """Fill contiguous `outs` of one shape from `inputs`, which broadcast to it."""
        cdef Source[MAX_SOURCES] sources
        cdef Sink[MAX_SOURCES] sinks
        cdef cnp.ndarray like = outs[0], array
        cdef Call call
        cdef int i, k
        call.size = cnp.PyArray_SIZE(like)
        if not call.size:
            return
        inputs = inputs + self.constants
        call.source_count, call.sink_count = <int>len(inputs), <int>len(outs)
        for k in range(call.sink_count):
            array = outs[k]
            sinks[k] = Sink(cnp.PyArray_BYTES(array), <int>cnp.PyArray_ITEMSIZE(array), self.sinks[k])
        for i in range(call.source_count):
            describe(sources + i, inputs[i], like)
            for k in range(call.sink_count):
                if may_clobber(sinks + k, sources + i, call.size):
                    inputs[i] = inputs[i].copy()
                    describe(sources + i, inputs[i], like)
        call.steps, call.sources, call.sinks = self.steps, sources, sinks
        call.step_count, call.slot_count = self.step_count, self.slot_count
        call.slot_bytes = round_up(min(call.size, <index_t>CHUNK) * self.widest, 64) + 64
        parallel_for(
            run_job,
            &call,
            ceil_div(call.size, JOB),
            call.slot_count * call.slot_bytes,
            self.cycles * <double>call.size,
        )
