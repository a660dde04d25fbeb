"""The thread pool that runs every kernel. Workers spin briefly, then sleep; fork is safe."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.string cimport memset
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from mxops._cyx.index cimport index_t
from mxops._cyx.memory cimport Block, lease

cdef extern from "threads.h" nogil:
    int64_t atomic_get(const int64_t *p)
    void atomic_set(int64_t *p, int64_t value)
    int64_t atomic_add(int64_t *p, int64_t value)
    void spin_pause()

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t *, void *, void *(*)(void *) noexcept nogil, void *)
    int pthread_detach(pthread_t)
    int pthread_atfork(void *, void *, void (*)() noexcept nogil)
    int pthread_mutex_init(pthread_mutex_t *, void *)
    int pthread_mutex_lock(pthread_mutex_t *)
    int pthread_mutex_trylock(pthread_mutex_t *)
    int pthread_mutex_unlock(pthread_mutex_t *)
    int pthread_cond_init(pthread_cond_t *, void *)
    int pthread_cond_wait(pthread_cond_t *, pthread_mutex_t *)
    int pthread_cond_broadcast(pthread_cond_t *)
    int sched_yield()

cdef enum:
    MAX_THREADS = 256
    CYCLES_PER_THREAD = 12_000  # less work than this does not repay waking a thread
    SPIN_MICROSECONDS = 400
    SIGNAL_MICROSECONDS = 50_000
    SMALL_SCRATCH = 16_384

# A thread's own run of jobs, which keeps its data in one cache. Idle threads take from any run.
cdef struct Share:
    int64_t next
    int64_t end
    char padding[112]

cdef struct Call:
    Task task
    const void *context
    char *scratch
    size_t scratch_bytes
    int threads
    Share *shares

cdef struct Pool:
    pthread_mutex_t owner  # held for a whole call; other callers meanwhile work alone
    pthread_mutex_t bed
    pthread_cond_t alarm
    int workers
    int64_t generation
    int64_t sleeping
    int64_t open  # whether workers may join `call`
    int64_t joined
    Call call
    Share shares[MAX_THREADS]

cdef Pool pool
cdef int wanted_threads = 1


cdef void reset_pool() noexcept nogil:
    memset(&pool, 0, sizeof(pool))
    pthread_mutex_init(&pool.owner, NULL)
    pthread_mutex_init(&pool.bed, NULL)
    pthread_cond_init(&pool.alarm, NULL)


reset_pool()
pthread_atfork(NULL, NULL, reset_pool)  # a child has no workers, and starts its own


cdef int64_t microseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec * 1_000_000 + now.tv_nsec // 1000


cdef void relax() noexcept nogil:
    cdef int _
    for _ in range(32):
        spin_pause()


cdef bint take_jobs(const Call *call, int thread, int64_t deadline) noexcept nogil:
    """Run jobs until none is left, which gives True, or a non-zero deadline has passed."""
    cdef char *scratch = call.scratch + thread * call.scratch_bytes
    cdef Share *share
    cdef int64_t job
    cdef int i
    for i in range(call.threads):
        share = &call.shares[(thread + i) % call.threads]
        while True:
            job = atomic_add(&share.next, 1)
            if job >= share.end:
                break
            call.task(call.context, <index_t>job, scratch)
            if deadline and microseconds() > deadline:
                return False
    return True


cdef void await_call(int64_t seen) noexcept nogil:
    cdef int64_t start = microseconds(), waited = 0
    while waited < SPIN_MICROSECONDS:
        if atomic_get(&pool.generation) != seen:
            return
        relax()
        waited = microseconds() - start
        if waited > SPIN_MICROSECONDS // 8:
            sched_yield()
    pthread_mutex_lock(&pool.bed)
    atomic_add(&pool.sleeping, 1)
    while atomic_get(&pool.generation) == seen:
        pthread_cond_wait(&pool.alarm, &pool.bed)
    atomic_add(&pool.sleeping, -1)
    pthread_mutex_unlock(&pool.bed)


cdef void *serve(void *argument) noexcept nogil:
    cdef int thread = <int><size_t>argument
    cdef int64_t seen = 0
    while True:
        await_call(seen)
        seen = atomic_get(&pool.generation)
        atomic_add(&pool.joined, 1)
        if atomic_get(&pool.open) and thread < pool.call.threads:
            take_jobs(&pool.call, thread, 0)
        atomic_add(&pool.joined, -1)


cdef void open_call(const Call *call) noexcept nogil:
    cdef pthread_t handle
    # Where no thread can be made, the others take its share.
    while pool.workers + 1 < call.threads:
        if pthread_create(&handle, NULL, serve, <void *><size_t>(pool.workers + 1)):
            break
        pthread_detach(handle)
        pool.workers += 1
    pool.call = call[0]
    atomic_set(&pool.open, 1)
    atomic_add(&pool.generation, 1)
    if atomic_get(&pool.sleeping):
        pthread_mutex_lock(&pool.bed)
        pthread_cond_broadcast(&pool.alarm)
        pthread_mutex_unlock(&pool.bed)


cdef void close_call(const Call *call) noexcept nogil:
    """Withdraw any jobs that an interrupt left, and wait for the running ones."""
    cdef int64_t spins = 0
    cdef int i
    for i in range(call.threads):
        atomic_set(&call.shares[i].next, call.shares[i].end)
    atomic_set(&pool.open, 0)
    while atomic_get(&pool.joined):
        spin_pause()
        spins += 1
        if spins > 4000:
            sched_yield()
    pthread_mutex_unlock(&pool.owner)


cdef int parallel_for(
    Task task, const void *context, index_t jobs, size_t scratch_bytes, double work
) except -1:
    cdef char small_scratch[SMALL_SCRATCH + 64]
    cdef Share whole
    cdef Block block
    cdef Call call
    cdef bint done = False
    cdef index_t job
    cdef int i
    call.task, call.context, call.shares = task, context, &whole
    call.threads = <int>max(1.0, min(<double>min(wanted_threads, jobs), work / CYCLES_PER_THREAD))
    call.scratch_bytes = (scratch_bytes + 128) // 128 * 128
    if call.scratch_bytes * call.threads <= SMALL_SCRATCH:
        call.scratch = small_scratch + (-<size_t>small_scratch) % 64
    else:
        block = lease(call.scratch_bytes * call.threads)
        call.scratch = <char *>block.data
    for i in range(call.threads):
        memset(call.scratch + i * call.scratch_bytes, 0, 64)

    if work < CYCLES_PER_THREAD:  # over sooner than the GIL could change hands
        for job in range(jobs):
            task(context, job, call.scratch)
        return 0

    if call.threads > 1 and pthread_mutex_trylock(&pool.owner) == 0:
        call.shares = pool.shares
    else:
        call.threads = 1
    for i in range(call.threads):
        call.shares[i].next = <int64_t>jobs * i // call.threads
        call.shares[i].end = <int64_t>jobs * (i + 1) // call.threads
    if call.threads > 1:
        open_call(&call)
    try:
        while not done:
            with nogil:
                done = take_jobs(&call, 0, microseconds() + SIGNAL_MICROSECONDS)
                if done and call.threads > 1:
                    close_call(&call)
            PyErr_CheckSignals()
    finally:
        if not done and call.threads > 1:
            with nogil:
                close_call(&call)
    return 0


cdef int thread_count() noexcept nogil:
    return wanted_threads


def num_threads() -> int:
    return wanted_threads


def set_num_threads(count: int) -> None:
    global wanted_threads
    wanted_threads = min(count, MAX_THREADS)
