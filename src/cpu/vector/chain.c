/* The kernel of a chain. It sets the cells out, and runs the links over the span. */
#include "cpu/vector/links.h"

typedef char block[HELD * VECTOR_BYTES];

/* Where each kind of port begins. Each cell but a uniform port has a block of its own. */
typedef struct ports {
    const ow_chain_port *list;
    int inputs, outputs, sums, end;
} ports;

/* What is left after the whole blocks goes through copies that are padded to one. */
INLINE void run_rest(course *course, ports ports, block *blocks, int64_t count) {
    char *homes[ports.sums + 1];
    for (int k = ports.inputs; k < ports.sums; k++) {
        homes[k] = course->cells[k];
        course->cells[k] = blocks[k - ports.inputs];
        course->past_cache[k] = false;
        if (k < ports.outputs)
            memcpy(memset(course->cells[k], 0, sizeof(block)), homes[k],
                   (size_t)(count * stored_size(ports.list[k].dtype)));
    }
    course->lookahead.period = INT64_MAX;
    run_links(course, count);
    for (int k = ports.outputs; k < ports.sums; k++)
        memcpy(homes[k], blocks[k - ports.inputs],
               (size_t)(count * stored_size(ports.list[k].dtype)));
}

INLINE void look_ahead(lookahead *lookahead, const ow_slots *slots, ports ports, uint32_t links) {
    uint64_t wanted = slots->fetch_ahead;
    uint32_t lines = 0;
    lookahead->count = lookahead->rounds = 0;
    lookahead->period = INT64_MAX;
    for (int k = ports.inputs; wanted && k < ports.sums; k++) {
        const ow_chain_port port = ports.list[k];
        if (port.slot >= MOST_STREAMS || !ow_has_bit(wanted, port.slot))
            continue;
        const int64_t size = stored_size(port.dtype);
        wanted &= ~OW_BIT(port.slot);
        lookahead->streams[lookahead->count++] = (stream){slots->at[port.slot], size};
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
    for (int k = ports.inputs; k < ports.sums; k++) {
        cells[k] = slots->at[ports.list[k].slot];
        past_cache[k] =
            bypasses_cache(slots, ports.list[k].slot) && (uintptr_t)cells[k] % VECTOR_BYTES == 0;
    }
    course course;
    course.links = (const ow_link *)(ports.list + ports.end), course.ports = ports.list;
    course.first_span = ports.inputs, course.end_span = ports.sums;
    course.cells = cells, course.past_cache = past_cache;
    look_ahead(&course.lookahead, slots, ports, mode);
    if (count >= BLOCK)
        run_links(&course, count & -BLOCK);
    if (count % BLOCK)
        run_rest(&course, ports, blocks, count % BLOCK);
    for (int k = ports.sums; k < ports.end; k++) {
        grand_total grand;
        memcpy(&grand, blocks[k - ports.inputs], sizeof grand);
        *(double *)slots->at[ports.list[k].slot] += add_lanes(grand_total_lanes(&grand));
    }
}
