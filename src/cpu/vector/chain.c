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
                                       : (real)(half + (VECTOR_OF(uint16_t, VECTOR_BYTES / 2)){0});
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
    for (int64_t k = 0; row > 0 && k < course->lookahead.count; k++)
        course->lookahead.streams[k].start += course->lookahead.streams[k].pitch;
}

INLINE void look_ahead(lookahead *lookahead, const ow_slots *slots, ports ports, uint32_t links) {
    const ow_rows *rows = slots->rows;
    uint64_t wanted = slots->fetch_ahead & ~(rows ? rows->columns : 0);
    uint32_t lines = 0;
    lookahead->count = lookahead->rounds = 0;
    lookahead->period = INT64_MAX;
    for (int k = ports.inputs; wanted && k < ports.sums; k++) {
        const ow_chain_port port = ports.list[k];
        if (port.slot >= MOST_STREAMS || !ow_has_bit(wanted, port.slot))
            continue;
        const int64_t size = stored_size(port.dtype);
        wanted &= ~OW_BIT(port.slot);
        lookahead->streams[lookahead->count++] =
            (stream){slots->at[port.slot], size, rows ? rows->pitches[port.slot] : 0};
        lines = (uint32_t)ow_max(lines, ow_divide_up(BLOCK * size, OW_CACHE_LINE));
    }
    if (lines > 0) {
        lookahead->period = ow_max(links / lines, 1);
        lookahead->share = BLOCK / lines;
        lookahead->rounds = ow_divide_up(lines, links);
    }
}

void EXPORTED(JOIN(chain, OW_LANE))(const ow_slots *slots, const ow_slot *args, uint32_t mode,
                                    int64_t count) {
    const ow_chain *chain = (const ow_chain *)args;
    ports ports = {(const ow_chain_port *)(chain + 1), chain->uniforms};
    ports.outputs = ports.inputs + chain->inputs;
    ports.sums = ports.outputs + chain->outputs;
    ports.end = ports.sums + chain->sums;
    _Alignas(64) block blocks[chain->cells - ports.inputs];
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
    look_ahead(&course.lookahead, slots, ports, mode);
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
