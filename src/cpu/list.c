/* Each tensor is finished before the next begins, so that its second map runs from the cache. A
 * small tensor goes to one thread. A large one is shared out in chunks, whose sums are added in
 * order, so the result does not depend on the number of threads. */
#include "cpu/list.h"

#include "cpu/frame.h"
#include "cpu/threads.h"

#include <string.h>

enum {
    TILE = 256, /* so short that every pass has prefetches under way */
    CHUNK = 8192,
    SET_UP_COST = 512,        /* of an item, in elements */
    SHARED_FROM = 4,          /* chunks for each thread */
    LARGEST_CARRY = 12 << 20, /* bytes; beyond the cache, recomputing moves less than carrying */
};

typedef enum pass { MEASURE, FIRST, SECOND, FIRST_WITH_CARRY, SECOND_WITH_CARRY, PASS_COUNT } pass;

typedef struct routine {
    const ow_program *program;
    const ow_cpu_code *code;
} routine;

typedef double sums[OW_LIST_MAX_SUMS];

typedef struct loop {
    const ow_list_job *job;
    routine (*routines)[PASS_COUNT];        /* by kind */
    double (*held)[OW_LIST_GROUP_OPERANDS]; /* by group: the settings that have no address */
    int64_t *first_chunk;                   /* by item, and one more */
    sums *chunk_sums;
    char *carry;
    int64_t carry_pitch; /* from one thread's to the next's */

} loop;

/* A thread at work on one item. */
typedef struct visit {
    const loop *loop;
    int32_t index;
    const ow_list_item *item;
    int64_t begin, end; /* its share, in chunks */
    char *carry;
    sums totals;
    double chunk_totals[OW_LIST_MAX_SUMS + OW_TOTALS_PADDING];
    bool owner; /* it is the one that stores what is uniform */
} visit;

static int64_t chunks_of(const ow_list_item *item) {
    return ow_divide_up(item->count, CHUNK);
}

static int64_t carry_size(const ow_list_job *job, const ow_list_item *item) {
    return ow_size_of(job->kinds[item->kind].first_with_carry.values[job->carry].dtype);
}

static bool carries(const ow_list_job *job, const ow_list_item *item) {
    const uint32_t both = OW_LIST_FIRST | OW_LIST_SECOND;
    return (job->passes & both) == both && item->count * carry_size(job, item) <= LARGEST_CARRY;
}

/* In elements. */
static int64_t cost_of(const ow_list_item *item) {
    return item->count + SET_UP_COST;
}

static bool is_shared(const ow_list_item *item, int64_t threads) {
    return threads > 1 && chunks_of(item) >= SHARED_FROM * threads;
}

static void bind_settings(ow_frame *frame, const loop *loop, int32_t group,
                          const ow_program *program) {
    OW_EACH_BIT(k, (program->loaded | program->stored) >> OW_LIST_ITEM_OPERANDS) {
        void *address = loop->job->groups[group].settings[k].address;
        frame->at[OW_LIST_ITEM_OPERANDS + k] = address ? address : (char *)&loop->held[group][k];
    }
}

static void run_chunk(ow_frame *frame, visit *visit, routine routine, uint64_t spans,
                      int64_t chunk) {
    const ow_cpu_code *code = routine.code;
    double *totals = memset(visit->chunk_totals, 0, sizeof visit->chunk_totals);
    for (int32_t s = 0; s < code->sum_count; s++)
        frame->at[code->sums[s].operand] = (char *)&totals[s];
    const int64_t end = ow_min((chunk + 1) * CHUNK, visit->item->count);
    const int64_t length = code->passes > 1 || code->tile_count > 0 ? TILE : CHUNK;
    for (int64_t at = chunk * CHUNK; at < end; at += length) {
        OW_EACH_BIT(k, spans) {
            const int64_t size = ow_size_of(routine.program->values[k].dtype);
            frame->at[k] = (int32_t)k == visit->loop->job->carry
                               ? visit->carry + (at - visit->begin * CHUNK) * size
                               : (char *)visit->item->data[k] + at * size;
        }
        const ow_sum_box span = ow_one_sum(ow_min(length, end - at));
        ow_frame_call(frame, code, code->body, span.terms);
        ow_frame_add_terms(frame, code, &span);
    }
    if (code->sum_count > 0)
        memcpy(visit->loop->chunk_sums[visit->loop->first_chunk[visit->index] + chunk], totals,
               sizeof(sums));
}

static void run_pass(visit *visit, pass pass) {
    const loop *loop = visit->loop;
    const routine routine = loop->routines[visit->item->kind][pass];
    const ow_cpu_code *code = routine.code, *first = loop->routines[visit->item->kind][FIRST].code;
    ow_frame frame;
    double scalars[code->scalar_count + 1];
    alignas(OW_CACHE_LINE) char tiles[code->tile_count * ow_tile_pitch(TILE, code->widest) + 1];
    uint64_t spans = 0;
    OW_EACH_BIT(k, (routine.program->loaded | routine.program->stored) %
                       OW_BIT(OW_LIST_ITEM_OPERANDS)) {
        frame.at[k] = visit->item->data[k];
        spans |= routine.program->values[k].uniform ? 0 : OW_BIT(k);
    }
    /* Its own copy of the sums spares a thread from waiting for the owner to store them. */
    for (int32_t s = 0; (loop->job->passes & OW_LIST_FIRST) && s < first->sum_count; s++)
        frame.at[first->sums[s].operand] = (char *)&visit->totals[s];
    bind_settings(&frame, loop, visit->item->group, routine.program);
    ow_frame_begin(&frame, routine.program, code, scalars);
    frame.slots.ahead = OW_USUAL_AHEAD;
    ow_frame_place_tiles(&frame, code, tiles, TILE);
    /* The second map starts where the first ended, with what is most surely still in the cache. */
    const bool backwards = pass == SECOND || pass == SECOND_WITH_CARRY;
    for (int64_t k = 0; k < visit->end - visit->begin; k++)
        run_chunk(&frame, visit, routine, spans, backwards ? visit->end - 1 - k : visit->begin + k);
    if (visit->owner)
        ow_frame_call(&frame, code, code->after, 1);
}

static void add_chunks(visit *visit, pass pass) {
    const loop *loop = visit->loop;
    const ow_cpu_code *code = loop->routines[visit->item->kind][pass].code;
    for (int32_t s = 0; s < code->sum_count; s++) {
        double total = 0;
        for (int64_t chunk = loop->first_chunk[visit->index];
             chunk < loop->first_chunk[visit->index + 1]; chunk++)
            total += loop->chunk_sums[chunk][s];
        visit->totals[s] = total;
        if (visit->owner)
            memcpy(visit->item->data[code->sums[s].operand], &total, sizeof total);
    }
}

static visit begin_visit(const loop *loop, int32_t index, ow_worker sharer, int32_t thread) {
    const ow_list_item *item = &loop->job->items[index];
    return (visit){.loop = loop,
                   .index = index,
                   .item = item,
                   .begin = ow_share_start(chunks_of(item), sharer.index, sharer.count),
                   .end = ow_share_start(chunks_of(item), sharer.index + 1, sharer.count),
                   .carry = loop->carry + thread * loop->carry_pitch,
                   .owner = sharer.index == 0};
}

static void update_item(const loop *loop, int32_t index, ow_worker sharer, int32_t thread) {
    const ow_list_job *job = loop->job;
    visit visit = begin_visit(loop, index, sharer, thread);
    if (loop->held[visit.item->group][job->skip - OW_LIST_ITEM_OPERANDS] != 0)
        return;
    /* OpenMP may give fewer threads than were planned for, and so larger shares. */
    const int64_t largest_share = ow_divide_up(chunks_of(visit.item), sharer.count) * CHUNK;
    const bool carry = carries(job, visit.item) &&
                       largest_share * carry_size(job, visit.item) <= loop->carry_pitch;
    if (job->passes & OW_LIST_FIRST) {
        run_pass(&visit, carry ? FIRST_WITH_CARRY : FIRST);
        ow_barrier(sharer);
        add_chunks(&visit, FIRST);
    }
    if (job->passes & OW_LIST_SECOND)
        run_pass(&visit, carry ? SECOND_WITH_CARRY : SECOND);
}

static void update_items(void *job, ow_worker worker) {
    const loop *loop = job;
    const ow_list_item *items = loop->job->items;
    int64_t small_cost = 0, cost = 0;
    for (int32_t k = 0; k < loop->job->item_count; k++) {
        if (is_shared(&items[k], worker.count))
            update_item(loop, k, worker, worker.index);
        else
            small_cost += cost_of(&items[k]);
    }
    /* A fixed run of the small items keeps each in the same core's cache from step to step. */
    const int64_t share = small_cost / worker.count + 1;
    for (int32_t k = 0; k < loop->job->item_count; k++) {
        if (is_shared(&items[k], worker.count))
            continue;
        if ((cost + cost_of(&items[k]) / 2) / share == worker.index)
            update_item(loop, k, (ow_worker){0, 1}, worker.index);
        cost += cost_of(&items[k]);
    }
}

/* Each thread takes a run of all the chunks, across items. */
static void measure_items(void *job, ow_worker worker) {
    const loop *loop = job;
    const int64_t chunks = loop->first_chunk[loop->job->item_count];
    const int64_t begin = ow_share_start(chunks, worker.index, worker.count);
    const int64_t end = ow_share_start(chunks, worker.index + 1, worker.count);
    for (int32_t k = loop->job->item_count - 1; k >= 0; k--) {
        visit visit = begin_visit(loop, k, (ow_worker){0, 1}, 0);
        visit.begin = ow_max(visit.begin, begin - loop->first_chunk[k]);
        visit.end = ow_min(visit.end, end - loop->first_chunk[k]);
        if (visit.begin < visit.end)
            run_pass(&visit, MEASURE);
    }
}

static void measure(loop *loop, int32_t threads) {
    ow_parallel(threads, measure_items, loop);
    double total = 0;
    for (int32_t k = 0; k < loop->job->item_count; k++) {
        visit visit = begin_visit(loop, k, (ow_worker){0, 1}, 0);
        add_chunks(&visit, MEASURE);
        total += visit.totals[0];
    }
    *loop->job->total = total;
}

static void run_for_group(const loop *loop, int32_t group, const ow_program *program) {
    ow_cpu_code_storage storage;
    ow_cpu_code code;
    ow_cpu_lower(ow_cpu_kernels(), program, &code, &storage);
    ow_frame frame;
    double scalars[code.scalar_count + 1];
    bind_settings(&frame, loop, group, program);
    ow_frame_begin(&frame, program, &code, scalars);
    ow_frame_call(&frame, &code, code.after, 1);
}

static ow_status prepare_routines(loop *loop, ow_arena *arena) {
    const ow_list_job *job = loop->job;
    OW_TAKE(arena, loop->routines, job->kind_count);
    for (int32_t k = 0; k < job->kind_count; k++) {
        const ow_list_kind *kind = &job->kinds[k];
        const ow_program *programs[PASS_COUNT] = {&kind->measure, &kind->first, &kind->second,
                                                  &kind->first_with_carry,
                                                  &kind->second_with_carry};
        for (int32_t pass = 0; pass < PASS_COUNT; pass++) {
            const void *code = nullptr;
            OW_TRY(ow_cpu_prepare(programs[pass], (ow_device){OW_CPU, 0}, arena, &code));
            loop->routines[k][pass] = (routine){programs[pass], code};
        }
    }
    return OW_OK;
}

static ow_status reserve_scratch(loop *loop, const ow_queue *queue, int32_t threads) {
    const ow_list_job *job = loop->job;
    for (int32_t k = 0; k < job->item_count; k++) {
        const ow_list_item *item = &job->items[k];
        const int64_t share = ow_divide_up(chunks_of(item), is_shared(item, threads) ? threads : 1);
        if (carries(job, item))
            loop->carry_pitch = ow_max(loop->carry_pitch, share * CHUNK * carry_size(job, item));
    }
    const int64_t sum_bytes = (loop->first_chunk[job->item_count] + 1) * (int64_t)sizeof(sums);
    ow_buffer *scratch = &queue->workspace->scratch;
    OW_TRY(ow_buffer_reserve(scratch, queue, (size_t)(threads * loop->carry_pitch + sum_bytes)));
    loop->carry = scratch->data;
    loop->chunk_sums = (sums *)(loop->carry + threads * loop->carry_pitch);
    return OW_OK;
}

static ow_status run_loop(const ow_queue *queue, const ow_list_job *job, ow_arena *arena) {
    loop loop = {.job = job};
    OW_TRY(prepare_routines(&loop, arena));
    OW_TAKE(arena, loop.held, job->group_count);
    OW_TAKE(arena, loop.first_chunk, job->item_count + 1);
    double bytes = 0;
    for (int32_t k = 0; k < job->item_count; k++) {
        loop.first_chunk[k + 1] = loop.first_chunk[k] + chunks_of(&job->items[k]);
        bytes += 48 * (double)cost_of(&job->items[k]);
    }
    /* Barriers need the whole team. */
    const int32_t threads = ow_threads_for(bytes, INT64_MAX) > 1 ? ow_threads() : 1;
    OW_TRY(reserve_scratch(&loop, queue, threads));

    if (job->passes & OW_LIST_MEASURE)
        measure(&loop, threads);
    if (job->passes == OW_LIST_MEASURE)
        return OW_OK;
    for (int32_t g = 0; g < job->group_count; g++) {
        for (int32_t k = 0; k < OW_LIST_GROUP_OPERANDS; k++)
            loop.held[g][k] = job->groups[g].settings[k].number;
        run_for_group(&loop, g, job->groups[g].settle);
    }
    ow_parallel(threads, update_items, &loop);
    for (int32_t g = 0; (job->passes & OW_LIST_SECOND) && g < job->group_count; g++)
        run_for_group(&loop, g, job->groups[g].record);
    return OW_OK;
}

ow_status ow_cpu_run_list(const ow_queue *queue, const ow_list_job *job) {
    ow_arena arena = {};
    const ow_status status = run_loop(queue, job, &arena);
    ow_arena_release(&arena);
    return status;
}
