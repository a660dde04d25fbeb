// Runs a grid one block at a time, with a fibre for each thread. Each warp runs on to its next
// barrier before the next one starts, which is what exposes a missing barrier.
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

struct Dim { unsigned x, y, z; };
Dim threadIdx, blockIdx, blockDim;

namespace {
constexpr int WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 64 << 10;
constexpr int FINISHED = 0, AT_SHUFFLE = -1;  // or the line of a barrier

struct Fibre {
  jmp_buf resume;
  bool exists;
  int stop;
} fibres[MOST_THREADS], *running;

jmp_buf scheduler;
void (*kernel)(void**);
void** arguments;
alignas(16) char offered[WARP * 32], gathered[WARP * 32];

void stop_at(int stop) {
  running->stop = stop;
  if (!_setjmp(running->resume)) _longjmp(scheduler, 1);
}

// Fibres are kept, and switched without the system calls that swapcontext makes.
void serve() {
  for (;;) {
    kernel(arguments);
    stop_at(FINISHED);
  }
}

void resume(int thread) {
  running = fibres + thread;
  threadIdx = {thread % blockDim.x, thread / blockDim.x, 0};
  if (_setjmp(scheduler)) return;
  if (running->exists) _longjmp(running->resume, 1);
  static char stacks[MOST_THREADS][STACK_BYTES];
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[thread];
  context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&context, serve, 0);
  running->exists = true;
  setcontext(&context);
}

bool stopped_together(int first, int count) {
  for (int i = 1; i < count; ++i)
    if (fibres[first + i].stop != fibres[first].stop) return false;
  return true;
}

bool run_warp(int first, bool reverse) {
  do {
    for (int i = 0; i < WARP; ++i) resume(first + (reverse ? WARP - 1 - i : i));
    if (!stopped_together(first, WARP)) return false;
    if (fibres[first].stop == AT_SHUFFLE) memcpy(gathered, offered, sizeof offered);
  } while (fibres[first].stop == AT_SHUFFLE);
  return true;
}

bool run_block(bool reverse) {
  int threads = blockDim.x * blockDim.y;
  do {
    for (int first = 0; first < threads; first += WARP)
      if (!run_warp(reverse ? threads - WARP - first : first, reverse)) return false;
    if (!stopped_together(0, threads)) return false;
  } while (fibres[0].stop != FINISHED);
  return true;
}
}  // namespace

extern "C" void wait_for_block(int line) { stop_at(line); }

extern "C" const void* gather_from_warp(const void* own, size_t size) {
  memcpy(offered + (running - fibres) % WARP * size, own, size);
  stop_at(AT_SHUFFLE);
  return gathered;
}

// Fails if threads that must meet at a barrier or a shuffle do not.
extern "C" bool run_grid(void (*entry)(void**), void** values, unsigned first_block,
                         unsigned blocks, unsigned width, unsigned height, bool reverse) {
  kernel = entry;
  arguments = values;
  blockDim = {width, height, 1};
  for (unsigned i = first_block; i < blocks; ++i) {
    blockIdx.x = reverse ? first_block + blocks - 1 - i : i;
    if (!run_block(reverse)) {
      memset(fibres, 0, sizeof fibres);
      return false;
    }
  }
  return true;
}
