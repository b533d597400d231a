/* The kernel of a chain. It brings each block in, runs the links, and sends the results out. */
#include "cpu/vector/links.h"

/* A whole block that is aligned and needs no widening is used where it lies. */
INLINE char *fetch(ow_dtype dtype, char *from, char *spare, int64_t count) {
    const int64_t size = stored_size(dtype);
    if (count < BLOCK) {
        const int64_t whole = count / LANES;
        for (int64_t v = 0; v < whole; v++)
            set_vector(spare, v, load(dtype, from + v * LANES * size, LANES));
        set_vector(spare, whole, load(dtype, from + whole * LANES * size, count % LANES));
        for (int64_t v = whole + 1; v < HELD; v++)
            set_vector(spare, v, splat(0));
        return spare;
    }
    if (dtype == LANE_DTYPE && (uintptr_t)from % VECTOR_BYTES == 0)
        return from;
    UNROLLED
    for (int64_t v = 0; v < HELD; v += 2) {
        real first, second;
        load_two(dtype, from + v * LANES * size, &first, &second);
        set_vector(spare, v, first);
        set_vector(spare, v + 1, second);
    }
    return spare;
}

INLINE void deliver_pairs(ow_dtype dtype, char *to, const char *from, bool past_cache) {
    UNROLLED
    for (int64_t v = 0; v < HELD; v += 2)
        store_two(dtype, to + v * LANES * stored_size(dtype), vector_of(from, v),
                  vector_of(from, v + 1), past_cache);
}

INLINE void deliver(ow_dtype dtype, char *to, const char *from, int64_t count, bool past_cache) {
    const int64_t step = LANES * stored_size(dtype);
    if (count < BLOCK) {
        const int64_t whole = count / LANES;
        for (int64_t v = 0; v < whole; v++)
            store(dtype, to + v * step, vector_of(from, v), LANES, false);
        store(dtype, to + whole * step, vector_of(from, whole), count % LANES, false);
    } else if (past_cache && (uintptr_t)to % VECTOR_BYTES == 0) {
        deliver_pairs(dtype, to, from, true);
    } else {
        deliver_pairs(dtype, to, from, false);
    }
}

/* Runs the statement with the port's `dtype` as a constant, and `memory` at its element `at`. */
#define FOR_DTYPE(constant, port, at, ...)                                 \
    if ((port).dtype == OW_##constant) {                                   \
        const ow_dtype dtype = OW_##constant;                              \
        char *memory = slots->at[(port).slot] + (at) * stored_size(dtype); \
        __VA_ARGS__;                                                       \
    }

typedef char block[HELD * VECTOR_BYTES];

/* Where each kind of port begins. Each port but a uniform one has a block of its own. */
typedef struct ports {
    const ow_chain_port *list;
    int inputs, outputs, sums, end;
} ports;

INLINE void run_block(const ow_slots *slots, ports ports, char **cells, block *blocks,
                      const lookahead *lookahead, int64_t at, int64_t count) {
    for (int k = ports.inputs; k < ports.outputs; k++) {
        EACH_STORAGE(FOR_DTYPE, ports.list[k], at,
                     cells[k] = fetch(dtype, memory, blocks[k - ports.inputs], count))
    }
    for (int k = ports.outputs; k < ports.sums; k++) {
        const ow_chain_port port = ports.list[k];
        const bool direct =
            port.dtype == LANE_DTYPE && count >= BLOCK && !bypasses_cache(slots, port.slot);
        cells[k] =
            direct ? slots->at[port.slot] + at * (int64_t)sizeof(lane) : blocks[k - ports.inputs];
    }
    run_links((const ow_link *)(ports.list + ports.end), cells, lookahead, at, count);
    for (int k = ports.outputs; k < ports.sums; k++) {
        if (cells[k] == blocks[k - ports.inputs]) {
            EACH_STORAGE(
                FOR_DTYPE, ports.list[k], at,
                deliver(dtype, memory, cells[k], count, bypasses_cache(slots, ports.list[k].slot)))
        }
    }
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
    lookahead lookahead;
    look_ahead(&lookahead, slots, ports, mode);
    for (int64_t at = 0; at < count; at += BLOCK)
        run_block(slots, ports, cells, blocks, &lookahead, at, count - at);
    for (int k = ports.sums; k < ports.end; k++) {
        grand_total grand;
        memcpy(&grand, blocks[k - ports.inputs], sizeof grand);
        *(double *)slots->at[ports.list[k].slot] += add_lanes(grand_total_lanes(&grand));
    }
}
