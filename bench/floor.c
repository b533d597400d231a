/* The floor: a plain streaming loop that moves a job's bytes and does next to no arithmetic. */
#include <stdint.h>

enum { MOST_STREAMS = 8, BLOCK = 16 };
typedef uint32_t line __attribute__((vector_size(BLOCK * sizeof(uint32_t)), aligned(4)));

#if defined(__x86_64__)
#define FOR_EACH_ISA __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FOR_EACH_ISA
#endif

typedef struct streams {
    const line *reads[MOST_STREAMS];
    line *writes[MOST_STREAMS]; /* one that is also read is updated in place */
    int32_t read_count, write_count;
} streams;

/* The counts are constants where this is inlined, so the streams' loops disappear. */
static inline __attribute__((always_inline)) uint32_t move(streams all, int32_t read_count,
                                                           int32_t write_count, int64_t begin,
                                                           int64_t end) {
    line seen = {};
    for (int64_t at = begin; at < end; at++) {
        line mixed = all.reads[0][at];
        for (int32_t k = 1; k < read_count; k++)
            mixed ^= all.reads[k][at];
        for (int32_t k = 0; k < write_count; k++)
            all.writes[k][at] = mixed;
        seen |= mixed;
    }
    uint32_t any = 0;
    for (int k = 0; k < BLOCK; k++)
        any |= seen[k];
    return any;
}

#define CASE(reads, writes) \
    case (reads) * MOST_STREAMS + (writes): return move(*all, reads, writes, begin, end)

FOR_EACH_ISA static uint32_t move_share(const streams *all, int64_t begin, int64_t end) {
    switch (all->read_count * MOST_STREAMS + all->write_count) {
        CASE(1, 0);
        CASE(2, 1);
        CASE(2, 2);
        CASE(3, 1);
        CASE(4, 1);
        CASE(4, 3);
        CASE(5, 4);
    default: return move(*all, all->read_count, all->write_count, begin, end);
    }
}

__attribute__((visibility("default"))) uint32_t stream(const streams *all, int64_t bytes,
                                                       int32_t threads) {
    const int64_t lines = bytes / (int64_t)sizeof(line);
    uint32_t any = 0;
#pragma omp parallel for reduction(| : any)
    for (int32_t share = 0; share < threads; share++)
        any |= move_share(all, lines * share / threads, lines * (share + 1) / threads);
    return any;
}
