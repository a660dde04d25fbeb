from mxops._cyx.index cimport index_t

ctypedef void (*Task)(const void *context, index_t job, void *scratch) noexcept nogil

# Run `task` for each job in [0, jobs), without the GIL. A thread keeps the same aligned, dirty
# `scratch` for all its jobs, whose first 64 bytes start as zero. `work` estimates the whole call in
# CPU cycles: small calls stay on the calling thread. Raises on Ctrl-C and when memory runs out.
cdef int parallel_for(
    Task task, const void *context, index_t jobs, size_t scratch_bytes, double work
) except -1

cdef int thread_count() noexcept nogil
