#include "cpu/sweep.h"

#include "cpu/walk.h"

/* In the whole job, of which this may be one band. */
static int64_t bytes_of(const ow_sweep *sweep, uint64_t operand) {
    const int64_t count = ow_count(&sweep->layout->operands[operand]->shape);
    const int64_t bands = count == sweep->layout->count ? ow_max(sweep->band_count, 1) : 1;
    return count * bands * ow_operand_size(sweep, operand);
}

/* The lines at the ends of a span take ordinary stores, which are slow beside the others. A chain
 * also spends a whole block on reaching the first line. */
static bool has_few_ragged_ends(const ow_sweep *sweep, uint64_t operand) {
    const ow_layout *layout = sweep->layout;
    const int64_t size = ow_operand_size(sweep, operand), bytes = sweep->tiling.span * size;
    uint64_t offsets = (uintptr_t)layout->operands[operand]->data | (uint64_t)bytes;
    for (int32_t d = sweep->tiling.span_rank; d < layout->rank; d++)
        offsets |= (uint64_t)(layout->strides[d][operand] * size);
    const bool can_align =
        sweep->code->passes == 1 && sweep->code->sum_count + sweep->code->tile_count == 0;
    return offsets % OW_CACHE_LINE == 0 ||
           (can_align && bytes >= (sweep->code->has_chain ? 8192 : 2048));
}

/* Bytes beyond which the last cache does not hold a job. A chain's links wait behind any store that
 * misses, so it gives up on the cache sooner. */
static int64_t cache_limit(const ow_sweep *sweep) {
    return sweep->code->has_chain ? 16 << 20 : 30 << 20;
}

static bool fits_in(const ow_sweep *sweep, int64_t room) {
    OW_EACH_BIT(k, sweep->layout->strided) {
        room -= ow_min(bytes_of(sweep, k), room);
    }
    return room > 0;
}

/* A result that will have left the cache by the end is not worth reading in before it is
 * overwritten. One beside a sum gets more benefit of the doubt, as another pass usually follows. */
static uint64_t choose_bypass(const ow_sweep *sweep) {
    const ow_layout *layout = sweep->layout;
    uint64_t chosen = 0;
    OW_EACH_BIT(k, sweep->fits_in_cache ? 0 : sweep->code->write_only & ~sweep->kept_near) {
        bool bypass = (sweep->code->sum_count == 0 || bytes_of(sweep, k) >= cache_limit(sweep)) &&
                      has_few_ragged_ends(sweep, k);
        OW_EACH_BIT(input, bypass ? sweep->program->loaded : 0) {
            bypass &= layout->operands[input]->data != layout->operands[k]->data;
        }
        chosen |= (uint64_t)bypass << k;
    }
    return chosen;
}

/* From the last cache, a short chain is fed faster with no prefetches. */
static uint64_t choose_fetch_ahead(const ow_sweep *sweep) {
    const ow_cpu_code *code = sweep->code;
    const bool is_short_chain = code->has_chain && code->passes == 1 && code->work <= 4;
    if (!sweep->tiling.waits_for_memory || (is_short_chain && fits_in(sweep, 8 << 20)))
        return 0;
    uint64_t chosen = sweep->layout->strided & ~(sweep->program->summed | sweep->tiling.staged |
                                                 sweep->bypass_cache | sweep->kept_near);
    OW_EACH_BIT(k, chosen) {
        if (bytes_of(sweep, k) < 128 << 10) /* it repeats, and so stays near */
            chosen &= ~OW_BIT(k);
    }
    return chosen;
}

static ow_status run_domain(const ow_queue *queue, ow_sweep *sweep, ow_layout *layout,
                            ow_frame *frame) {
    const ow_cpu_code *code = sweep->code;
    ow_tiling *tiling = &sweep->tiling;
    bool contiguous = layout->rank == 1;
    int64_t cost = 4 * (int64_t)(code->work + code->sum_count);
    OW_EACH_BIT(k, layout->strided & ~sweep->program->summed) {
        contiguous &= layout->strides[0][k] == 1;
        cost += ow_operand_size(sweep, k);
    }
    const double bytes = (double)layout->count * (double)cost;
    /* Most small calls are one span, and should not pay for tiling. */
    if (contiguous && code->tile_count + code->sum_count == 0 &&
        ow_threads_for(bytes, INT64_MAX) == 1 && layout->count < 1 << 20) {
        ow_run_aligned(frame, sweep, layout->count);
        return OW_OK;
    }
    ow_tiling_choose(tiling, layout, code, sweep->program, sweep->band_count);
    sweep->fits_in_cache = fits_in(sweep, cache_limit(sweep));
    sweep->bypass_cache = choose_bypass(sweep);
    sweep->fetch_ahead = choose_fetch_ahead(sweep);
    const int64_t tasks = tiling->kept_panels * tiling->parts;
    if (tiling->parts > 1) {
        ow_buffer *scratch = &queue->workspace->scratch;
        OW_TRY(ow_buffer_reserve(
            scratch, queue, (size_t)(tasks * code->sum_count * tiling->totals) * sizeof(double)));
        sweep->partials = scratch->data;
    }
    ow_parallel(sweep->band_count ? 1 : ow_threads_for(bytes, tasks), ow_walk, sweep);
    if (tiling->parts > 1)
        ow_add_parts(sweep);
    return OW_OK;
}

static ow_status run_code(const ow_queue *queue, const ow_program *program, const ow_cpu_code *code,
                          ow_layout *layout) {
    ow_frame frame;
    double scalars[code->scalar_count + 1];
    OW_EACH_BIT(k, program->loaded | program->stored) {
        frame.at[k] = layout->operands[k]->data;
    }
    ow_frame_begin(&frame, program, code, scalars);
    if (code->sum_count > 0 || (code->body.count > 0 && layout->count > 0)) {
        ow_sweep sweep;
        sweep.program = program;
        sweep.code = code;
        sweep.layout = layout;
        sweep.uniforms = &frame;
        sweep.band_count = queue->band_count;
        sweep.kept_near = queue->kept_near;
        OW_TRY(run_domain(queue, &sweep, layout, &frame));
    }
    ow_frame_call(&frame, code, code->after, 1);
    return OW_OK;
}

ow_status ow_cpu_run(const ow_queue *queue, const ow_program *program, const void *prepared,
                     ow_layout *layout) {
    if (prepared)
        return run_code(queue, program, prepared, layout);
    ow_cpu_code_storage storage;
    ow_cpu_code code;
    ow_cpu_lower(ow_cpu_kernels(), program, &code, &storage);
    return run_code(queue, program, &code, layout);
}
