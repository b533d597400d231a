#include "cpu/walk.h"

#include <string.h>

/* What one thread has. */
typedef struct walker {
    const ow_sweep *sweep;
    int64_t at[OW_MAX_RANK];      /* the panel's corner */
    int64_t extents[OW_MAX_RANK]; /* the panel's, which are less at an edge */
    char *stages[OW_MAX_OPERANDS];
    const char *staged_from[OW_MAX_OPERANDS];
    ow_sum_box span;
    bool is_measured; /* `span` is that of these extents */
    double *totals;   /* [sum][total and padding] */
    ow_rows rows;
    ow_frame frame;
} walker;

static int64_t totals_pitch(const ow_sweep *sweep) {
    return ow_round_up(sweep->tiling.totals + OW_TOTALS_PADDING, 8);
}

static int64_t stage_pitch(const ow_sweep *sweep) {
    return ow_tile_pitch(sweep->tiling.span, sweep->code->widest);
}

static int64_t stage_rows(const ow_tiling *tiling) {
    return tiling->panel_rank > tiling->span_rank && !tiling->by_rows ? tiling->panel[1] : 1;
}

static void move_to(walker *walker, uint64_t d, int64_t at) {
    const ow_sweep *sweep = walker->sweep;
    const int64_t extent = ow_min(sweep->tiling.panel[d], sweep->layout->extents[d] - at);
    if (extent > walker->extents[d]) /* the stages hold too little now */
        memset((void *)walker->staged_from, 0, sizeof walker->staged_from);
    walker->is_measured &= extent == walker->extents[d];
    walker->at[d] = at;
    walker->extents[d] = extent;
}

/* Goes to panel number `index` along the dimensions `dims`. */
static void seek(walker *walker, uint32_t dims, int64_t index) {
    const ow_sweep *sweep = walker->sweep;
    OW_EACH_BIT(d, dims) {
        const int64_t panels =
            ow_max(ow_divide_up(sweep->layout->extents[d], sweep->tiling.panel[d]), 1);
        move_to(walker, d, index % panels * sweep->tiling.panel[d]);
        index /= panels;
    }
}

static void advance(walker *walker, uint32_t dims) {
    const ow_sweep *sweep = walker->sweep;
    OW_EACH_BIT(d, dims) {
        const int64_t next = walker->at[d] + sweep->tiling.panel[d];
        move_to(walker, d, next < sweep->layout->extents[d] ? next : 0);
        if (walker->at[d])
            return;
    }
}

static char *corner_of(const walker *walker, uint64_t operand) {
    const ow_layout *layout = walker->sweep->layout;
    int64_t offset = 0;
    for (int32_t d = 0; d < layout->rank; d++)
        offset += walker->at[d] * layout->strides[d][operand];
    return (char *)layout->operands[operand]->data +
           offset * ow_operand_size(walker->sweep, operand);
}

static void move_stage(walker *walker, uint64_t operand, bool scatter) {
    const ow_sweep *sweep = walker->sweep;
    const ow_tiling *tiling = &sweep->tiling;
    const int64_t size = ow_operand_size(sweep, operand);
    ow_box memory, stage;
    memory.data = corner_of(walker, operand);
    stage.data = walker->stages[operand];
    /* A broadcast operand often gives the same panel again. */
    if (!scatter && walker->staged_from[operand] == memory.data)
        return;
    walker->staged_from[operand] = memory.data;
    int64_t stride = size;
    for (int32_t d = 0; d < tiling->panel_rank; stride *= walker->extents[d++]) {
        memory.strides[d] = sweep->layout->strides[d][operand] * size;
        stage.strides[d] = d < tiling->span_rank ? stride : stage_pitch(sweep);
    }
    sweep->code->kernels->copy(scatter ? &memory : &stage, scatter ? &stage : &memory,
                               walker->extents, tiling->panel_rank, size);
}

static void measure_span(walker *walker) {
    const ow_sweep *sweep = walker->sweep;
    const uint32_t reduced = sweep->layout->reduced;
    ow_sum_box *span = &walker->span;
    *span = (ow_sum_box){1, 1, 1};
    for (int32_t d = 0; d < sweep->tiling.span_rank; d++)
        *(ow_has_bit(reduced, d)      ? &span->terms
          : reduced & ((1U << d) - 1) ? &span->outer
                                      : &span->inner) *= walker->extents[d];
    span->term_stride = span->inner;
    span->outer_stride = span->terms * span->inner;
    if (sweep->tiling.rows_apart)
        *(reduced & 1 ? &span->outer_stride : &span->term_stride) =
            sweep->layout->strides[1][sweep->code->sums[0].terms];
    span->is_mean = sweep->tiling.sums_at_once && sweep->code->sums[0].kind == OW_MEAN;
    walker->is_measured = true;
}

/* Runs up to the first cache line of the result on its own, so that the rest is aligned. NumPy's
 * large arrays all start 16 bytes into a line. */
void ow_run_aligned(ow_frame *frame, const ow_sweep *sweep, int64_t count) {
    const uint64_t lead =
        (uint64_t)__builtin_ctzll(sweep->program->stored & sweep->layout->strided);
    const uint32_t gap = -(uintptr_t)frame->at[lead] % OW_CACHE_LINE;
    if (gap > 0 && count >= (frame->slots.bypass_cache ? 256 : 2048)) {
        const uint64_t columns = frame->slots.rows ? frame->slots.rows->columns : 0;
        const int64_t head = gap / ow_operand_size(sweep, lead);
        ow_frame_call(frame, sweep->code, sweep->code->body, head);
        OW_EACH_BIT(k, sweep->layout->strided) {
            frame->at[k] += columns & OW_BIT(k) ? 0 : head * ow_operand_size(sweep, k);
        }
        count -= head;
    }
    ow_frame_call(frame, sweep->code, sweep->code->body, count);
}

/* A long program touches memory in only a few of its steps. Fetching a little of the next tile
 * before each step keeps memory busy during the others. */
static void run_fetching_ahead(const ow_frame *frame, const ow_sweep *sweep, int64_t count) {
    const ow_cpu_code *code = sweep->code;
    const int64_t portion = ow_divide_up(count, code->body.count);
    for (int32_t step = 0; step < code->body.count; step++) {
        OW_EACH_BIT(k, sweep->fetch_ahead) {
            const int64_t size = ow_operand_size(sweep, k),
                          end = (count + (step + 1) * portion) * size;
            for (int64_t at = (count + step * portion) * size; at < end; at += OW_CACHE_LINE)
                ow_prefetch(frame->at[k], at);
        }
        ow_frame_call(frame, code, (ow_cpu_calls){code->body.list + step, 1}, count);
    }
}

static void run_body(ow_frame *frame, const ow_sweep *sweep, int64_t count) {
    if (sweep->fetch_ahead && sweep->code->body.count > 1 && !sweep->tiling.is_brief)
        run_fetching_ahead(frame, sweep, count);
    else if (sweep->code->sum_count + sweep->code->tile_count == 0)
        ow_run_aligned(frame, sweep, count);
    else
        ow_frame_call(frame, sweep->code, sweep->code->body, count);
}

/* Totals are doubles, which stay exact for integers only if they are wrapped as they go. */
static void wrap_totals(double *totals, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        totals[k] = (int32_t)(uint32_t)(int64_t)totals[k];
}

static void run_row(walker *walker, const ow_sum_box *span, int64_t row) {
    const ow_sweep *sweep = walker->sweep;
    const ow_cpu_code *code = sweep->code;
    const ow_layout *layout = sweep->layout;
    ow_frame *frame = &walker->frame;
    OW_EACH_BIT(k, layout->strided & ~sweep->program->summed & ~sweep->tiling.staged) {
        frame->at[k] = corner_of(walker, k) +
                       (row ? row * layout->strides[1][k] * ow_operand_size(sweep, k) : 0);
    }
    OW_EACH_BIT(k, sweep->tiling.staged) {
        frame->at[k] = walker->stages[k] + row * stage_pitch(sweep);
    }
    if (code->sum_count == 0) {
        run_body(frame, sweep, span->inner);
        return;
    }
    const int64_t kept = span->outer * span->inner,
                  first = ow_has_bit(layout->reduced, 1) ? 0 : row * kept;
    for (int32_t s = 0; s < code->sum_count; s++)
        frame->at[code->sums[s].operand] =
            (char *)(walker->totals + s * totals_pitch(sweep) + first);
    run_body(frame, sweep, kept * span->terms);
    ow_frame_add_terms(frame, code, span);
    for (int32_t s = 0; s < code->sum_count; s++)
        if (sweep->program->values[code->sums[s].operand].dtype == OW_I32)
            wrap_totals((double *)frame->at[code->sums[s].operand], kept);
}

/* Each row of a panel begins on another page, and no prefetcher follows its stores there. */
static void fetch_for_stores(const walker *walker, int64_t row) {
    const ow_sweep *sweep = walker->sweep;
    OW_EACH_BIT(k, sweep->program->stored & sweep->fetch_ahead) {
        const int64_t size = ow_operand_size(sweep, k);
        const char *start = corner_of(walker, k) + row * sweep->layout->strides[1][k] * size;
        for (int64_t at = 0; at < walker->extents[0] * size; at += OW_CACHE_LINE)
            ow_prefetch(start, at);
    }
}

static void run_rows(walker *walker) {
    const ow_sweep *sweep = walker->sweep;
    ow_frame *frame = &walker->frame;
    OW_EACH_BIT(k, sweep->layout->strided) {
        frame->at[k] = corner_of(walker, k);
    }
    walker->rows.count = walker->extents[1];
    if (walker->rows.count == 1)
        ow_run_aligned(frame, sweep, walker->extents[0]);
    else
        ow_frame_call(frame, sweep->code, sweep->code->body, walker->extents[0]);
}

static void measure_rows(ow_rows *rows, const ow_sweep *sweep) {
    const ow_layout *layout = sweep->layout;
    rows->columns = 0;
    OW_EACH_BIT(k, layout->strided) {
        rows->columns |= layout->strides[0][k] == 0 ? OW_BIT(k) : 0;
        rows->pitches[k] =
            sweep->tiling.panel[1] > 1 ? layout->strides[1][k] * ow_operand_size(sweep, k) : 0;
    }
}

static void run_panel(walker *walker) {
    const ow_sweep *sweep = walker->sweep;
    const ow_tiling *tiling = &sweep->tiling;
    OW_EACH_BIT(k, tiling->staged & sweep->program->loaded) {
        move_stage(walker, k, false);
    }
    if (!walker->is_measured)
        measure_span(walker);
    if (tiling->sums_at_once)
        walker->span.results = corner_of(walker, sweep->code->sums[0].operand);
    const int64_t rows = tiling->panel_rank > tiling->span_rank ? walker->extents[1] : 1;
    for (int64_t row = 0; row < rows; row++) {
        if (row + 1 < rows)
            fetch_for_stores(walker, row + 1);
        run_row(walker, &walker->span, row);
    }
    OW_EACH_BIT(k, tiling->staged & sweep->program->stored) {
        move_stage(walker, k, true);
    }
}

/* Rounds the totals of the current kept panel, and stores them. */
static void store_totals(const walker *walker, const ow_cpu_sum *sum, double *totals) {
    const ow_sweep *sweep = walker->sweep;
    const ow_layout *layout = sweep->layout;
    const ow_dtype dtype = sweep->program->values[sum->operand].dtype;
    const int64_t size = ow_size_of(dtype);
    double rounded[sweep->tiling.totals];
    ow_box from, to;
    from.data = (char *)rounded;
    to.data = corner_of(walker, sum->operand);
    int64_t extents[OW_MAX_RANK], count = 1;
    for (int32_t d = 0; d < sweep->tiling.panel_rank; count *= extents[d++]) {
        extents[d] = ow_has_bit(layout->reduced, d) ? 1 : walker->extents[d];
        from.strides[d] = count * size;
        to.strides[d] = layout->strides[d][sum->operand] * size;
    }
    const double terms = (double)ow_layout_terms(layout);
    for (int64_t k = 0; sum->kind == OW_MEAN && k < count; k++)
        totals[k] /= terms;
    if (dtype == OW_I32)
        wrap_totals(totals, count);
    ow_cpu_convert(sweep->code->kernels, (ow_run){rounded, dtype, 1}, (ow_run){totals, OW_F64, 1},
                   count);
    sweep->code->kernels->copy(&to, &from, extents, sweep->tiling.panel_rank, size);
}

static void run_sum_task(walker *walker, int64_t task) {
    const ow_sweep *sweep = walker->sweep;
    const ow_tiling *tiling = &sweep->tiling;
    const ow_cpu_code *code = sweep->code;
    const int64_t part = task % tiling->parts, pitch = totals_pitch(sweep);
    const int64_t begin = ow_share_start(tiling->reduced_panels, part, tiling->parts);
    const int64_t end = ow_share_start(tiling->reduced_panels, part + 1, tiling->parts);
    memset(walker->totals, 0, (size_t)(code->sum_count * pitch) * sizeof(double));
    seek(walker, sweep->layout->reduced, begin);
    for (int64_t panel = begin; panel < end; panel++, advance(walker, sweep->layout->reduced))
        run_panel(walker);
    for (int32_t s = 0; s < code->sum_count; s++) {
        double *totals = walker->totals + s * pitch;
        if (tiling->parts == 1)
            store_totals(walker, &code->sums[s], totals);
        else
            memcpy(sweep->partials + (task * code->sum_count + s) * tiling->totals, totals,
                   (size_t)tiling->totals * sizeof(double));
    }
}

static uint32_t kept_dims(const ow_layout *layout) {
    return ((1U << layout->rank) - 1) & ~layout->reduced;
}

static void start_walker(walker *walker, const ow_sweep *sweep) {
    walker->sweep = sweep;
    walker->is_measured = false;
    for (int32_t d = 0; d < sweep->layout->rank; d++)
        walker->at[d] = walker->extents[d] = 0;
}

static void run_tasks(walker *walker, int64_t begin, int64_t end) {
    const ow_sweep *sweep = walker->sweep;
    const int64_t parts = sweep->tiling.parts;
    seek(walker, kept_dims(sweep->layout), begin / parts);
    seek(walker, sweep->layout->reduced, 0);
    for (int64_t task = begin; task < end; task++) {
        if (sweep->code->sum_count && !sweep->tiling.sums_at_once)
            run_sum_task(walker, task);
        else if (sweep->tiling.by_rows)
            run_rows(walker);
        else
            run_panel(walker);
        if (parts == 1 || (task + 1) % parts == 0)
            advance(walker, kept_dims(sweep->layout));
    }
}

static void finish_cache_bypass(void) {
#if defined(__x86_64__)
    __builtin_ia32_sfence(); /* such stores are not ordered with the barrier's otherwise */
#endif
}

/* In a panel of several rows, what follows a span is the next row. Otherwise a few large streams
 * have to reach further, to keep as many lines on their way. */
static int64_t bytes_ahead(const ow_sweep *sweep) {
    const ow_tiling *tiling = &sweep->tiling;
    const uint64_t direct = sweep->layout->strided & sweep->program->loaded & ~tiling->staged;
    if (!direct)
        return 0;
    const uint64_t first = (uint64_t)__builtin_ctzll(direct);
    if (stage_rows(tiling) > 1)
        return sweep->layout->strides[1][first] * ow_operand_size(sweep, first);
    /* From the last cache, a light loop of whole lines is fed faster with no prefetches. */
    if (sweep->fits_in_cache && sweep->code->work == 1 && sweep->code->widest >= 4 &&
        !tiling->staged)
        return 0;
    const bool reaches_far = sweep->code->passes == 1 && __builtin_popcountll(direct) <= 2 &&
                             sweep->layout->count * sweep->code->widest >= 16 << 20;
    return tiling->waits_for_memory ? OW_USUAL_AHEAD * (reaches_far ? 4 : 1) : 0;
}

void ow_walk(void *job, ow_worker worker) {
    const ow_sweep *sweep = job;
    const ow_tiling *tiling = &sweep->tiling;
    const ow_cpu_code *code = sweep->code;
    const int64_t stage_bytes = stage_rows(tiling) * stage_pitch(sweep);
    alignas(OW_CACHE_LINE) char memory[code->tile_count * stage_pitch(sweep) +
                                       __builtin_popcountll(tiling->staged) * stage_bytes + 1];
    alignas(
        OW_CACHE_LINE) double totals[code->sum_count ? code->sum_count * totals_pitch(sweep) : 1];
    walker walker;
    start_walker(&walker, sweep);
    walker.totals = totals;
    walker.frame.slots = (ow_slots){walker.frame.at, sweep->bypass_cache & ~tiling->staged,
                                    sweep->fetch_ahead, bytes_ahead(sweep)};
    if (tiling->by_rows) {
        measure_rows(&walker.rows, sweep);
        walker.frame.slots.rows = &walker.rows;
    }
    OW_EACH_BIT(k, sweep->program->loaded) {
        walker.frame.at[k] = sweep->uniforms->at[k];
    }
    for (int32_t k = OW_FIRST_SCALAR; k < OW_FIRST_SCALAR + code->scalar_count; k++)
        walker.frame.at[k] = sweep->uniforms->at[k];
    char *stage = ow_frame_place_tiles(&walker.frame, code, memory, tiling->span);
    OW_EACH_BIT(k, tiling->staged) {
        walker.stages[k] = stage;
        stage += stage_bytes;
    }

    const int64_t tasks = tiling->kept_panels * tiling->parts;
    run_tasks(&walker, ow_share_start(tasks, worker.index, worker.count),
              ow_share_start(tasks, worker.index + 1, worker.count));
    if (sweep->bypass_cache)
        finish_cache_bypass();
}

/* Into the first row. In pairs, the error grows with only the logarithm of their number. */
static void add_in_pairs(double *rows, int64_t count, int64_t width) {
    for (int64_t gap = 1; gap < count; gap *= 2)
        for (int64_t row = 0; row + gap < count; row += 2 * gap)
            for (int64_t k = 0; k < width; k++)
                rows[row * width + k] += rows[(row + gap) * width + k];
}

void ow_add_parts(const ow_sweep *sweep) {
    const ow_tiling *tiling = &sweep->tiling;
    const int64_t task_size = sweep->code->sum_count * tiling->totals;
    walker walker;
    start_walker(&walker, sweep);
    for (int64_t kept = 0; kept < tiling->kept_panels; kept++) {
        double *totals = sweep->partials + kept * tiling->parts * task_size;
        add_in_pairs(totals, tiling->parts, task_size);
        seek(&walker, kept_dims(sweep->layout), kept);
        for (int32_t s = 0; s < sweep->code->sum_count; s++)
            store_totals(&walker, &sweep->code->sums[s], totals + s * tiling->totals);
    }
}
