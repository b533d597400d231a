/* One thread's walk over its share of the panels: stage, run, scatter, add up. */
#ifndef OW_CPU_WALK_H
#define OW_CPU_WALK_H

#include "cpu/frame.h"
#include "cpu/threads.h"
#include "cpu/tiling.h"

/* What the threads share. */
typedef struct ow_sweep {
    const ow_program *program;
    const ow_cpu_code *code;
    const ow_layout *layout;
    const ow_frame *uniforms;
    int64_t band_count; /* as in ow_queue */
    uint64_t kept_near;
    ow_tiling tiling;
    bool fits_in_cache;
    uint64_t bypass_cache, fetch_ahead; /* bits, by operand */
    double *partials;                   /* [task][sum][total], if sums have several parts */
} ow_sweep;

static inline int64_t ow_operand_size(const ow_sweep *sweep, uint64_t operand) {
    return ow_size_of(sweep->program->values[operand].dtype);
}

/* `job` is an ow_sweep. */
void ow_walk(void *job, ow_worker worker);
/* After the walks, finishes the sums that have several parts. */
void ow_add_parts(const ow_sweep *sweep);
/* Runs a body that has no tiles and no sums over one span. It moves the frame's slots. */
void ow_run_aligned(ow_frame *frame, const ow_sweep *sweep, int64_t count);

#endif
