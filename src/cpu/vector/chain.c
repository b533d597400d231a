/* The kernel of a chain. It sets the cells out, and runs the links over the span. */
#include "cpu/vector/links.h"

typedef char block[HELD * VECTOR_BYTES];

/* Where each kind of port begins. Each cell but a uniform port has a block of its own. */
typedef struct ports {
    const ow_chain_port *list;
    int inputs, outputs, sums, end;
} ports;

INLINE void pad(char *to, const char *from, int64_t bytes) {
    EACH_HELD(v) set_vector(to, v, splat(0));
    memcpy(to, from, (size_t)bytes);
}

/* The block that is left over reaches back into the one before, unless there is none or it would be
 * added up twice. Then its inputs are padded. Either way, only the new results are copied out. */
INLINE void run_rest(course *course, ports ports, block *blocks, int64_t end) {
    const int64_t count = end % BLOCK;
    const int64_t back = end > BLOCK && ports.sums == ports.end ? BLOCK - count : 0;
    char *homes[ports.sums + 1];
    for (int k = ports.inputs; k < ports.sums; k++) {
        const int64_t size = course->steps[k] / BLOCK;
        const bool stays = k < ports.outputs && (back > 0 || size == 0);
        homes[k] = course->cells[k];
        course->cells[k] = stays ? homes[k] - back * size : blocks[k - ports.inputs];
        course->past_cache[k] = false;
        if (k < ports.outputs && !stays)
            pad(course->cells[k], homes[k], count * size);
    }
    run_links(course, end - count, end);
    for (int k = ports.outputs; k < ports.sums; k++) {
        const int64_t size = course->steps[k] / BLOCK;
        memcpy(homes[k], blocks[k - ports.inputs] + back * size, (size_t)(count * size));
    }
}

INLINE char *fill_block(char *to, ow_dtype dtype, const char *element) {
    uint16_t half;
    memcpy(&half, element, sizeof half);
    const real x = dtype == LANE_DTYPE ? load_uniform(element)
                                       : (real)(half + (VECTOR_OF(uint16_t, VECTOR_BYTES / 2)){});
    EACH_HELD(v) set_vector(to, v, x);
    return to;
}

/* A column is one block, which stays where it is. */
INLINE void begin_row(course *course, ports ports, block *blocks, const ow_slots *slots,
                      int64_t row) {
    const ow_rows *rows = slots->rows;
    for (int k = ports.inputs; k < ports.sums; k++) {
        const ow_chain_port port = ports.list[k];
        char *start = slots->at[port.slot] + (rows ? row * rows->pitches[port.slot] : 0);
        const bool is_column = rows && ow_has_bit(rows->columns, port.slot);
        course->cells[k] =
            is_column ? fill_block(blocks[k - ports.inputs], port.dtype, start) : start;
        course->steps[k] = is_column ? 0 : BLOCK * stored_size(port.dtype);
        course->past_cache[k] =
            bypasses_cache(slots, port.slot) && (uintptr_t)start % VECTOR_BYTES == 0;
    }
}

/* The links that prefetch one block's worth of each stream, taking the streams in turn. */
INLINE int list_fetches(ow_link *fetches, const ow_slots *slots, ports ports) {
    enum { AHEAD = 2 * OW_USUAL_AHEAD };
    const uint64_t streams = slots->fetch_ahead & ~(slots->rows ? slots->rows->columns : 0);
    int count = 0;
    for (int64_t at = 0; streams && at < (int64_t)sizeof(block); at += FETCHED_BYTES) {
        uint64_t left = streams;
        for (int k = ports.inputs; k < ports.sums; k++) {
            const ow_chain_port port = ports.list[k];
            if (port.slot >= 64 || !ow_has_bit(left, port.slot) ||
                at >= BLOCK * stored_size(port.dtype))
                continue;
            left &= ~OW_BIT(port.slot);
            fetches[count++] = (ow_link){OW_LINK_FETCH, {(ow_slot)k, (ow_slot)(AHEAD + at)}};
        }
    }
    return count;
}

/* Spreads the fetches evenly among the links, so that memory is always busy. */
INLINE void interleave(ow_link *to, const ow_link *links, int link_count, const ow_link *fetches,
                       int fetch_count) {
    for (int k = 0, owed = 0; k < link_count; k++) {
        for (owed += fetch_count; owed > 0; owed -= link_count)
            *to++ = *fetches++;
        *to++ = links[k];
    }
}

void EXPORTED(JOIN(chain, OW_LANE))(const ow_slots *slots, const ow_slot *args, uint32_t mode,
                                    int64_t count) {
    const ow_chain *chain = (const ow_chain *)args;
    ports ports = {(const ow_chain_port *)(chain + 1), chain->uniforms};
    ports.outputs = ports.inputs + chain->inputs;
    ports.sums = ports.outputs + chain->outputs;
    ports.end = ports.sums + chain->sums;
    alignas(64) block blocks[chain->cells - ports.inputs];
    char *cells[chain->cells];
    lane uniforms[ports.inputs + 1];
    for (int k = 0; k < ports.inputs; k++) {
        memcpy(&uniforms[k], slots->at[ports.list[k].slot], sizeof(lane));
        if (isnan(uniforms[k])) /* as round_bf16_result needs */
            uniforms[k] = NAN;
        cells[k] = (char *)&uniforms[k];
    }
    for (int k = ports.sums; k < chain->cells; k++)
        cells[k] = blocks[k - ports.inputs];
    for (int k = ports.sums; k < ports.end; k++)
        memset(blocks[k - ports.inputs], 0, sizeof(grand_total));
    bool past_cache[ports.sums + 1];
    int64_t steps[ports.sums + 1];
    course course;
    course.links = (const ow_link *)(ports.list + ports.end);
    course.first_span = ports.inputs, course.end_span = ports.sums;
    course.cells = cells, course.steps = steps, course.past_cache = past_cache;
    ow_link fetches[(ports.sums - ports.inputs) * ow_divide_up(sizeof(block), FETCHED_BYTES) + 1];
    const int fetch_count = list_fetches(fetches, slots, ports);
    ow_link with_fetches[fetch_count ? (int)mode + fetch_count : 1];
    if (fetch_count) {
        interleave(with_fetches, course.links, (int)mode, fetches, fetch_count);
        course.links = with_fetches;
    }
    for (int64_t row = 0; row < (slots->rows ? slots->rows->count : 1); row++) {
        begin_row(&course, ports, blocks, slots, row);
        if (count >= BLOCK)
            run_links(&course, 0, count & -BLOCK);
        if (count % BLOCK)
            run_rest(&course, ports, blocks, count);
    }
    for (int k = ports.sums; k < ports.end; k++) {
        grand_total grand;
        memcpy(&grand, blocks[k - ports.inputs], sizeof grand);
        *(double *)slots->at[ports.list[k].slot] += add_lanes(grand_total_lanes(&grand));
    }
}
