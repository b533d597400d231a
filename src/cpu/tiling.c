#include "cpu/tiling.h"

#include "cpu/threads.h"

enum {
    L1_BUDGET = 36 << 10,    /* bytes, for a span of everything */
    STAGE_BUDGET = 64 << 10, /* bytes, for transposed panels, or a lone chain's spans */
    CORE_BYTES = 1 << 20,    /* of one operand, in a core's own caches */
    TILE_BYTES = 4096,
    GATHERED_BYTES = 1280, /* so few that every operand has prefetches under way */
    SHORTEST_TILE = 32,
    LONG_SPAN = 16384,      /* where nothing has to stay in L1 */
    SHORT_ROW = 48,         /* repays a turn of the loop over rows, within a kernel */
    LONG_ROW = 128,         /* a row this long repays a kernel call of its own */
    LONGER_ROW = 512,       /* or several calls, or a chain, which works in whole blocks */
    MOST_STAGED_ROWS = 160, /* of all operands: each row is padded, on the stack */
    MOST_TASKS = 256,       /* into which sums are split */
    MANY_PASSES = 6,        /* these need a longer tile to repay their calls */
    SMALLEST_PART = 8192,
};

static int64_t tile_length(const ow_tiling *tiling, const ow_layout *layout,
                           const ow_cpu_code *code) {
    const int64_t spans = code->tile_count + __builtin_popcountll(layout->strided);
    const int64_t budget = code->has_chain && code->passes == 1 ? STAGE_BUDGET : L1_BUDGET;
    int64_t bytes = code->passes == 1  ? 2 * TILE_BYTES
                    : tiling->is_brief ? TILE_BYTES / 4
                                       : TILE_BYTES;
    while (bytes > (int64_t)SHORTEST_TILE * code->widest && bytes * spans > budget)
        bytes /= 2;
    return bytes / code->widest;
}

/* As many rows as fit, and if there is a choice, as many as make a whole number of lines. A chain
 * would sooner have its last block full. */
static int64_t rows_in_span(int64_t row, int64_t rows, int64_t limit, bool for_chain) {
    const int64_t fitting = limit / row;
    int64_t multiple = OW_CACHE_LINE / ow_min(row & -row, OW_CACHE_LINE);
    while (multiple > 1 && multiple > (for_chain ? fitting / 16 : fitting))
        multiple /= 2;
    return ow_max(rows <= fitting ? rows : fitting & -multiple, 1);
}

/* Rows that are left as they are can be stacked for a transpose, which counts for more. */
static int64_t shortest_long_row(const ow_layout *layout, const ow_cpu_code *code) {
    OW_EACH_BIT(k, layout->strided) {
        if (ow_abs(layout->strides[0][k]) > 1)
            return LONG_ROW;
    }
    return code->has_chain || code->passes > 1 ? LONGER_ROW : LONG_ROW;
}

/* Short rows are folded together. Sums want a span that reads kept, then reduced, then kept. */
static void choose_span(ow_tiling *tiling, const ow_layout *layout, const ow_cpu_code *code,
                        int64_t limit) {
    const int64_t long_row = shortest_long_row(layout, code);
    tiling->span = 1;
    tiling->span_rank = 0;
    for (int32_t d = 0; d < layout->rank; d++)
        tiling->panel[d] = 1;
    for (int32_t d = 0; d < layout->rank && tiling->span < long_row; d++) {
        const uint32_t reduced_inside = layout->reduced & ((1U << d) - 1);
        if (ow_has_bit(layout->reduced, d) && reduced_inside && !ow_has_bit(reduced_inside, d - 1))
            break;
        tiling->panel[d] = rows_in_span(tiling->span, layout->extents[d], limit, code->has_chain);
        tiling->span *= tiling->panel[d];
        tiling->span_rank++;
        if (tiling->panel[d] < layout->extents[d])
            break;
    }
    tiling->panel_rank = tiling->span_rank;
}

static uint64_t find_staged(const ow_tiling *tiling, const ow_layout *layout, uint64_t spans) {
    uint64_t staged = 0;
    OW_EACH_BIT(k, spans) {
        int64_t contiguous = 1;
        for (int32_t d = 0; d < tiling->span_rank; contiguous *= tiling->panel[d++])
            if (layout->strides[d][k] != contiguous && tiling->panel[d] > 1)
                staged |= OW_BIT(k);
    }
    return staged;
}

/* An operand that is contiguous along another dimension is staged for many rows at once, so that
 * whole cache lines of it are used. */
static void stack_rows_for_transpose(ow_tiling *tiling, ow_layout *layout, int64_t widest) {
    OW_EACH_BIT(k, tiling->staged) {
        for (int32_t d = 1; d < layout->rank && layout->strides[0][k] != 0; d++) {
            const bool too_many_totals = layout->reduced && !(layout->reduced & (1U | 1U << d));
            if (ow_abs(layout->strides[d][k]) != 1 || too_many_totals)
                continue;
            ow_layout_swap(layout, 1, d);
            tiling->panel_rank = 2;
            const int64_t lines = widest < 4 ? 1 : 2, stages = __builtin_popcountll(tiling->staged);
            const int64_t rows = ow_min(lines * OW_CACHE_LINE / widest, MOST_STAGED_ROWS / stages);
            tiling->panel[1] = ow_max(ow_min(layout->extents[1], rows), 1);
            const int64_t column = tiling->panel[1] * widest * stages;
            tiling->span = tiling->panel[0] =
                ow_min(tiling->span, ow_max(STAGE_BUDGET / column & -16, 4));
            return;
        }
    }
}

/* With nothing to compute first, a sum takes many rows at a time, however far apart they are. */
static bool span_bare_sum(ow_tiling *tiling, const ow_layout *layout, const ow_cpu_code *code) {
    enum { MOST_TOTALS = 2048, ROWS_AT_ONCE = 8 };
    const bool along_rows = (layout->reduced & 3) == 1, down_columns = (layout->reduced & 3) == 2;
    if (code->body.count > 0 || code->sum_count != 1 || layout->rank < 2 || layout->count == 0 ||
        !(along_rows || down_columns) || layout->strides[0][code->sums[0].terms] != 1)
        return false;
    const bool narrow = down_columns && layout->extents[0] < LONG_ROW;
    if (narrow && (layout->strides[1][code->sums[0].terms] != layout->extents[0] ||
                   layout->extents[0] * layout->extents[1] < TILE_BYTES))
        return false;
    tiling->panel[0] = ow_min(layout->extents[0], along_rows ? LONG_SPAN : MOST_TOTALS);
    /* Doubles have no wider type to be added in, so their runs are shorter. */
    const int64_t fitting = LONG_SPAN / tiling->panel[0] / (narrow && code->widest > 4 ? 2 : 1);
    tiling->panel[1] = ow_min(layout->extents[1], along_rows ? ow_min(fitting, MOST_TOTALS)
                                                  : narrow   ? fitting & -OW_CACHE_LINE
                                                             : ROWS_AT_ONCE);
    for (int32_t d = 2; d < layout->rank; d++)
        tiling->panel[d] = 1;
    tiling->span_rank = tiling->panel_rank = 2;
    tiling->span = tiling->panel[0] * tiling->panel[1];
    return true;
}

/* A lone kernel needs nothing staged if each operand is contiguous along a row, or constant. Short
 * rows are still folded together, the more gladly if all that is staged is staged once. */
static bool suits_rows(const ow_layout *layout, const ow_cpu_code *code, uint64_t stored) {
    if (!ow_takes_rows(code) || layout->rank < 2 || layout->count == 0)
        return false;
    const int64_t row = layout->extents[0];
    int64_t shortest = row % 64 == 0 ? SHORT_ROW : LONG_ROW;
    OW_EACH_BIT(k, layout->strided) {
        const int64_t along = layout->strides[0][k], down = layout->strides[1][k];
        if (along != 1 && (along != 0 || (stored & OW_BIT(k))))
            return false;
        if (down != 0 && down != along * row)
            shortest = SHORT_ROW;
    }
    return row >= (code->has_chain ? LONGER_ROW : shortest);
}

static bool rows_begin_lines(const ow_layout *layout, const ow_program *program) {
    uint64_t offsets = 0;
    OW_EACH_BIT(k, layout->strided & program->stored) {
        offsets |= (uintptr_t)layout->operands[k]->data |
                   (uint64_t)(layout->strides[1][k] * ow_size_of(program->values[k].dtype));
    }
    return offsets % OW_CACHE_LINE == 0;
}

/* A long row that begins within a line goes by itself, so that it can be aligned. */
static void span_rows(ow_tiling *tiling, const ow_layout *layout, const ow_cpu_code *code,
                      const ow_program *program) {
    const int64_t row = layout->extents[0];
    const bool alone = row * code->widest >= TILE_BYTES && !rows_begin_lines(layout, program);
    for (int32_t d = 2; d < layout->rank; d++)
        tiling->panel[d] = 1;
    tiling->span = tiling->panel[0] = ow_min(row, LONG_SPAN);
    tiling->panel[1] = alone ? 1 : ow_min(layout->extents[1], LONG_SPAN / tiling->span);
    tiling->span_rank = 1;
    tiling->panel_rank = 2;
    tiling->staged = 0;
    tiling->rows_apart = false;
}

/* Equal spans that the threads can share evenly. The order of a sum must not depend on them. */
static int64_t long_span(const ow_layout *layout, const ow_cpu_code *code) {
    const int64_t extent = layout->extents[0];
    const int64_t sharers = layout->rank > 1 ? 1 : code->sum_count ? 4 : ow_threads();
    const int64_t spans = ow_round_up(ow_divide_up(extent, LONG_SPAN), sharers);
    return ow_min(ow_round_up(ow_divide_up(extent, spans), 256), extent);
}

static void count_tasks(ow_tiling *tiling, const ow_layout *layout, bool for_one_thread) {
    tiling->kept_panels = tiling->reduced_panels = tiling->totals = tiling->parts = 1;
    for (int32_t d = 0; d < layout->rank; d++) {
        const bool reduced = ow_has_bit(layout->reduced, d);
        *(reduced ? &tiling->reduced_panels : &tiling->kept_panels) *=
            ow_divide_up(layout->extents[d], tiling->panel[d]);
        tiling->totals *= reduced ? 1 : tiling->panel[d];
    }
    if (for_one_thread || tiling->reduced_panels <= 1 || tiling->kept_panels == 0)
        return;
    const int64_t worthwhile =
        layout->count / tiling->kept_panels / ow_max(SMALLEST_PART, 64 * tiling->totals);
    const int64_t wanted = ow_min(MOST_TASKS / tiling->kept_panels, worthwhile);
    tiling->parts = ow_max(ow_min(wanted, tiling->reduced_panels), 1);
}

static bool can_sum_at_once(const ow_tiling *tiling, const ow_layout *layout,
                            const ow_cpu_code *code, const ow_program *program) {
    const ow_cpu_sum *sum = code->sums;
    enum { FEW_TERMS = 256 }; /* down longer columns, the kernel needs totals to fold rows into */
    const bool along_rows = ow_has_bit(layout->reduced, 0);
    if (code->sum_count != 1 || !sum->kernel ||
        (!along_rows && ow_layout_terms(layout) > FEW_TERMS) || tiling->reduced_panels != 1 ||
        tiling->panel_rank != tiling->span_rank ||
        program->values[sum->operand].dtype != sum->lanes || sum->lanes == OW_I32)
        return false;
    int64_t contiguous = 1;
    for (int32_t d = 0; d < tiling->span_rank; d++) {
        if (ow_has_bit(layout->reduced, d))
            continue;
        if (layout->strides[d][sum->operand] != contiguous)
            return false;
        contiguous *= tiling->panel[d];
    }
    return true;
}

/* Whether an operand comes from memory to be staged, and does not merely repeat. */
static bool gathers(const ow_tiling *tiling, const ow_layout *layout) {
    OW_EACH_BIT(k, tiling->staged) {
        const int64_t stride = ow_abs(layout->strides[0][k]);
        if (ow_count(&layout->operands[k]->shape) == layout->count && stride <= 4)
            return true;
    }
    return false;
}

static void span_any(ow_tiling *tiling, ow_layout *layout, const ow_cpu_code *code,
                     uint64_t spans) {
    choose_span(tiling, layout, code, tile_length(tiling, layout, code));
    tiling->rows_apart = span_bare_sum(tiling, layout, code);
    tiling->staged = tiling->rows_apart ? 0 : find_staged(tiling, layout, spans);
    if (tiling->waits_for_memory && gathers(tiling, layout) &&
        tiling->span > GATHERED_BYTES / code->widest) {
        choose_span(tiling, layout, code, GATHERED_BYTES / code->widest);
        tiling->staged = find_staged(tiling, layout, spans);
    } else if (tiling->span_rank == 1 && tiling->staged) {
        stack_rows_for_transpose(tiling, layout, code->widest);
    } else if (tiling->span_rank == 1 && code->tile_count == 0 && code->passes == 1 &&
               (code->sum_count == 0 || ow_has_bit(layout->reduced, 0)) &&
               layout->extents[0] > tiling->span) {
        tiling->span = tiling->panel[0] = long_span(layout, code);
    }
}

void ow_tiling_choose(ow_tiling *tiling, ow_layout *layout, const ow_cpu_code *code,
                      const ow_program *program, int64_t band_count) {
    tiling->waits_for_memory = layout->count * ow_max(band_count, 1) > CORE_BYTES / code->widest;
    tiling->is_brief = tiling->waits_for_memory && layout->rank == 1 && code->body.count > 1 &&
                       code->passes < MANY_PASSES;
    tiling->by_rows = suits_rows(layout, code, program->stored);
    if (tiling->by_rows)
        span_rows(tiling, layout, code, program);
    else
        span_any(tiling, layout, code, layout->strided & ~program->summed);
    count_tasks(tiling, layout, band_count > 0);
    tiling->sums_at_once = can_sum_at_once(tiling, layout, code, program);
}
