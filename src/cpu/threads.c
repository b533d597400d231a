#include "cpu/threads.h"

#include <opweld/runtime.h>

int32_t ow_threads_for(double bytes, int64_t pieces) {
    const double repaying = bytes / (320 << 10);
    if (repaying < 2 || pieces < 2)
        return 1;
    const int32_t most = (int32_t)ow_min(ow_threads(), pieces);
    return repaying < most ? (int32_t)repaying : most;
}

#ifdef _OPENMP

#include <omp.h>
#include <pthread.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
/* fegetenv would also save the x87 unit, which is slow and not used here. */
typedef unsigned float_mode;
static void get_mode(float_mode *mode) {
    *mode = _mm_getcsr();
}
static void set_mode(const float_mode *mode) {
    _mm_setcsr(*mode);
}
#else
#include <fenv.h>
typedef fenv_t float_mode;
#define get_mode fegetenv
#define set_mode fesetenv
#endif

/* In a forked child, libgomp waits for ever for the threads that its parent had. */
static bool forked;

static void note_fork(void) {
    forked = true;
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(nullptr, nullptr, note_fork);
}

int32_t ow_threads(void) {
    return forked ? 1 : omp_get_max_threads();
}

void ow_set_threads(int32_t count) {
    omp_set_num_threads(count > 1 ? count : 1);
}

void ow_parallel(int32_t threads, void (*work)(void *job, ow_worker worker), void *job) {
    if (threads <= 1) {
        work(job, (ow_worker){0, 1});
        return;
    }
    float_mode callers;
    get_mode(&callers);
    /* The whole team starts even if part will do: libgomp ends the threads that a region leaves
     * out. */
#pragma omp parallel
    {
        const ow_worker worker = {omp_get_thread_num(),
                                  (int32_t)ow_min(threads, omp_get_num_threads())};
        if (worker.index < worker.count) {
            float_mode own;
            get_mode(&own);
            set_mode(&callers);
            work(job, worker);
            set_mode(&own);
        }
    }
}

void ow_barrier(ow_worker worker) {
    if (worker.count > 1) {
#pragma omp barrier
    }
}

#else

int32_t ow_threads(void) {
    return 1;
}

void ow_set_threads(int32_t count) {
    (void)count;
}

void ow_parallel(int32_t threads, void (*work)(void *job, ow_worker worker), void *job) {
    (void)threads;
    work(job, (ow_worker){0, 1});
}

void ow_barrier(ow_worker worker) {
    (void)worker;
}

#endif
