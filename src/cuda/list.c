/* Runs a list job with device/list.cuh. The table of addresses is the kernel's parameter, so each
 * queued or captured launch has a copy of its own, and nothing is uploaded. A job too long for one
 * table takes a launch for each. */
#include "cuda/list.h"

#include "cuda/compose.h"
#include "cuda/device/arguments.h"
#include "cuda/list_kernels.h"

#include <string.h>

/* The measure keeps nothing on chip, and longer chunks spread the cost of taking one. */
enum { MEASURE_CHUNK_LENGTH = 32 << 10 };

typedef struct loop {
    const ow_gpu *gpu;
    const ow_queue *queue;
    const ow_list_job *job;
    ow_list_kernels code;
    int32_t *order;      /* the items, group by group */
    int32_t *group_ends; /* in `order` */
    ow_table_header *table;
    int32_t first_group; /* of the table */
} loop;

static ow_table_item *table_item(const loop *loop, int32_t index) {
    return (ow_table_item *)((char *)(loop->table + 1) + (size_t)index * loop->code.item_size);
}

/* An empty item has one too, which stores its sums. */
static int64_t chunks_of(int64_t count, int64_t chunk_length) {
    return ow_max(ow_divide_up(count, chunk_length), 1);
}

static void number_tickets(const loop *loop) {
    ow_table_header *table = loop->table;
    unsigned chunks = 0;
    table->ticket_count = 0;
    for (int32_t k = 0; k < table->item_count; k++) {
        ow_table_item *item = table_item(loop, k);
        const unsigned own = (unsigned)chunks_of(item->count, table->chunk_length);
        const bool comes_twice = table->runs_first && table->runs_second && own > table->most_held;
        item->first_chunk = chunks;
        item->first_ticket = table->ticket_count;
        chunks += own;
        table->ticket_count += own + (comes_twice ? own - table->most_held : 0);
    }
}

/* Sets `refused` if the device will not hold all the blocks that running both maps needs. */
static ow_status launch(const loop *loop, uint32_t passes, bool *refused) {
    ow_table_header *table = loop->table;
    const bool measures = passes == OW_LIST_MEASURE;
    const ow_gpu_kernel *kernel =
        &loop->code.kernels[measures ? OW_MEASURE_KERNEL : OW_UPDATE_KERNEL];
    table->runs_first = measures || (passes & OW_LIST_FIRST);
    table->runs_second = (passes & OW_LIST_SECOND) != 0;
    table->most_held = (unsigned)kernel->resident_blocks;
    table->chunk_length = measures ? MEASURE_CHUNK_LENGTH : loop->code.chunk_length;
    number_tickets(loop);
    const ow_grid grid = {ow_max(ow_min(table->ticket_count, kernel->resident_blocks), 1), 1,
                          measures ? OW_MEASURE_THREADS : OW_LIST_THREADS,
                          measures ? 0 : loop->code.shared_size,
                          table->runs_first && table->runs_second};
    void *stream = loop->queue->stream;
    OW_TRY(OW_CU(cuMemsetD32Async, loop->queue->workspace->scratch.data, 0,
                 OW_FIRST_ITEM_COUNTER + (size_t)table->item_count, stream));
    const ow_cu_result result = ow_gpu_try_launch(kernel, grid, stream, table);
    *refused = grid.cooperative &&
               (result == OW_CU_COOPERATIVE_LAUNCH_TOO_LARGE || result == OW_CU_NOT_SUPPORTED);
    return *refused ? OW_OK : ow_driver_status(result, "kernel launch");
}

static ow_status run_table(const loop *loop, uint32_t passes) {
    bool apart = passes == (OW_LIST_FIRST | OW_LIST_SECOND) && !loop->gpu->launches_cooperatively;
    if (!apart)
        OW_TRY(launch(loop, passes, &apart));
    if (!apart)
        return OW_OK;
    OW_TRY(launch(loop, OW_LIST_FIRST, &apart));
    return launch(loop, OW_LIST_SECOND, &apart);
}

static void put_item(const loop *loop, int32_t index) {
    const ow_list_item *item = &loop->job->items[index];
    ow_table_item *put = table_item(loop, loop->table->item_count++);
    *put = (ow_table_item){.count = item->count,
                           .index = index,
                           .kind = (short)item->kind,
                           .group = (short)(item->group - loop->first_group)};
    ow_word *spans = (ow_word *)(put + 1);
    OW_EACH_BIT(k, loop->code.spans) {
        *spans++ = (uintptr_t)item->data[k];
    }
}

/* `items_end` is the place in `order` that the tables have reached. */
static void put_groups(const loop *loop, int32_t items_end) {
    char *place = (char *)table_item(loop, loop->table->item_count);
    for (int32_t k = 0; k < loop->table->group_count; k++, place += loop->code.group_size) {
        const int32_t group = loop->first_group + k;
        ow_table_group *put = (ow_table_group *)place;
        *put = (ow_table_group){.kind = loop->code.group_kinds[group],
                                .is_complete = loop->group_ends[group] <= items_end};
        ow_word *words = (ow_word *)(put + 1);
        for (int32_t s = 0; s < loop->code.settings; s++) {
            const ow_list_setting *setting = &loop->job->groups[group].settings[s];
            words[s] = (uintptr_t)setting->address;
            if (!setting->address) {
                put->by_value |= OW_BIT(OW_LIST_ITEM_OPERANDS + s);
                memcpy(&words[s], &setting->number, sizeof *words);
            }
        }
    }
}

/* Fills the table from `*next` in `order` and from `*group`, and moves both past what is done. */
static void fill_table(loop *loop, int32_t *next, int32_t *group) {
    const ow_list_kernels *code = &loop->code;
    size_t room = code->table_size - sizeof *loop->table;
    loop->first_group = *group;
    loop->table->item_count = loop->table->group_count = 0;
    while (*group < loop->job->group_count && room >= code->group_size) {
        room -= code->group_size;
        loop->table->group_count++;
        for (; *next < loop->group_ends[*group] && room >= code->item_size; room -= code->item_size)
            put_item(loop, loop->order[(*next)++]);
        if (*next < loop->group_ends[*group])
            break;
        ++*group;
    }
    put_groups(loop, *next);
}

static ow_status run_tables(loop *loop, uint32_t passes) {
    int32_t next = 0, group = 0;
    do {
        fill_table(loop, &next, &group);
        loop->table->total = group == loop->job->group_count ? (uintptr_t)loop->job->total : 0;
        OW_TRY(run_table(loop, passes));
    } while (group < loop->job->group_count);
    return OW_OK;
}

/* A block settles a group again only when it meets another, and a group is recorded as soon as its
 * items are done. */
static ow_status order_by_group(loop *loop, ow_arena *arena) {
    const ow_list_job *job = loop->job;
    OW_TAKE(arena, loop->order, job->item_count);
    OW_TAKE(arena, loop->group_ends, job->group_count + 1);
    for (int32_t k = 0; k < job->item_count; k++)
        loop->group_ends[job->items[k].group + 1]++;
    for (int32_t g = 1; g < job->group_count; g++)
        loop->group_ends[g] += loop->group_ends[g - 1];
    for (int32_t k = 0; k < job->item_count; k++)
        loop->order[loop->group_ends[job->items[k].group]++] = k;
    return OW_OK;
}

static ow_status check_items(const loop *loop) {
    const ow_list_job *job = loop->job;
    for (const ow_list_item *item = job->items; item < job->items + job->item_count; item++) {
        const ow_value *values = job->kinds[item->kind].first.values;
        OW_EACH_BIT(k, loop->code.spans) {
            OW_TRY(ow_check_aligned(item->data[k], (ow_dtype)values[k].dtype));
        }
    }
    return OW_OK;
}

static ow_status begin_table(loop *loop, ow_arena *arena) {
    const ow_list_job *job = loop->job;
    ow_table_header *table = loop->table = ow_arena_take(arena, 1, loop->code.table_size);
    if (!table)
        return OW_ERROR_MEMORY;
    table->job_item_count = job->item_count;
    for (int32_t k = 0; job->item_count > 0 && k < OW_LIST_ITEM_OPERANDS; k++) {
        table->array_starts[k] = (uintptr_t)job->items[0].data[k];
        table->array_pitches[k] =
            (uintptr_t)job->items[job->item_count > 1].data[k] - table->array_starts[k];
    }
    int64_t chunks = 0;
    for (int32_t k = 0; k < job->item_count; k++)
        chunks += chunks_of(job->items[k].count, loop->code.chunk_length);
    const int64_t counters_size = ow_round_up(
        (OW_FIRST_ITEM_COUNTER + job->item_count) * (int64_t)sizeof(unsigned), OW_CACHE_LINE);
    ow_buffer *scratch = &loop->queue->workspace->scratch;
    OW_TRY(
        ow_buffer_reserve(scratch, loop->queue,
                          (size_t)counters_size + (size_t)chunks * OW_TABLE_SUMS * sizeof(double)));
    table->counters = (uintptr_t)scratch->data;
    table->partials = table->counters + (ow_word)counters_size;
    return OW_OK;
}

static ow_status run_loop(loop *loop, ow_arena *arena) {
    const uint32_t maps = loop->job->passes & ~(uint32_t)OW_LIST_MEASURE;
    OW_TRY(ow_list_kernels_find(loop->gpu, loop->job, arena, &loop->code));
    OW_TRY(check_items(loop));
    OW_TRY(order_by_group(loop, arena));
    OW_TRY(begin_table(loop, arena));
    if (loop->job->passes & OW_LIST_MEASURE)
        OW_TRY(run_tables(loop, OW_LIST_MEASURE));
    return maps ? run_tables(loop, maps) : OW_OK;
}

ow_status ow_cuda_run_list(const ow_gpu *gpu, const ow_queue *queue, const ow_list_job *job) {
    ow_arena arena = {};
    const ow_status status = run_loop(&(loop){gpu, queue, job}, &arena);
    ow_arena_release(&arena);
    return status;
}
