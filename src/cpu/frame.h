/* One thread's slots, and running code on them. */
#ifndef OW_CPU_FRAME_H
#define OW_CPU_FRAME_H

#include "cpu/code.h"

typedef struct ow_frame {
    ow_slots slots;
    char *at[OW_FIRST_SCALAR + OW_MAX_SCALARS];
} ow_frame;

static inline void ow_frame_call(const ow_frame *frame, const ow_cpu_code *code, ow_cpu_calls calls,
                                 int64_t count) {
    for (const ow_cpu_call *call = calls.list; call < calls.list + calls.count; call++)
        call->kernel(&frame->slots, code->args + call->args, call->mode, count);
}

/* Computes all that is uniform into `scalars`. The uniform operands' slots are set already. */
static inline void ow_frame_begin(ow_frame *frame, const ow_program *program,
                                  const ow_cpu_code *code, double *scalars) {
    frame->slots = (ow_slots){.at = frame->at};
    for (int32_t k = 0; k < code->scalar_count; k++)
        frame->at[OW_FIRST_SCALAR + k] = (char *)&scalars[k];
    for (int32_t k = 0; k < program->literal_count; k++)
        scalars[k] = program->literals[k].number;
    ow_frame_call(frame, code, code->before, 1);
}

/* The extra line keeps tiles from falling on the same cache sets. */
static inline int64_t ow_tile_pitch(int64_t length, int64_t size) {
    return ow_round_up(length * size, OW_CACHE_LINE) + OW_CACHE_LINE;
}

/* Lays the tiles out from `memory`, and gives their end. */
static inline char *ow_frame_place_tiles(ow_frame *frame, const ow_cpu_code *code, char *memory,
                                         int64_t length) {
    for (int32_t k = 0; k < code->tile_count; k++, memory += ow_tile_pitch(length, code->widest))
        frame->at[OW_FIRST_TILE + k] = memory;
    return memory;
}

/* After the body has run over a span, adds its terms to the totals in the sums' slots. */
static inline void ow_frame_add_terms(const ow_frame *frame, const ow_cpu_code *code,
                                      const ow_sum_box *span) {
    for (const ow_cpu_sum *sum = code->sums; sum < code->sums + code->sum_count; sum++)
        if (sum->kernel)
            sum->kernel((double *)frame->at[sum->operand], frame->at[sum->terms], span,
                        sum->kind == OW_SUM_OF_SQUARES);
}

#endif
