/* Runs a chain. One jump is shared by all the vectors that are held, so a link costs about what its
 * arithmetic does. */
#include "cpu/chain.h"

#include "cpu/vector/formulas.h"
#include "cpu/vector/total.h"

/* Half of the registers, which leaves the rest for a formula. */
#if defined(OW_ISA_avx512) || defined(OW_ISA_neon)
enum { HELD = 16 };
#elif defined(OW_ISA_avx2)
enum { HELD = 8 };
#else
enum { HELD = 2 };
#endif
enum { BLOCK = HELD * LANES };

#define EACH_HELD(v) \
    UNROLLED         \
    for (int64_t v = 0; (v) < HELD; (v)++)

INLINE real vector_of(const char *cell, int64_t v) {
    return load(LANE_DTYPE, cell + v * VECTOR_BYTES, LANES);
}

INLINE void set_vector(char *cell, int64_t v, real x) {
    store(LANE_DTYPE, cell + v * VECTOR_BYTES, x, LANES, false);
}

INLINE void add_held(char *cell, const real *held, int64_t count) {
    total sums[2] = {0};
    if (count >= BLOCK) {
        EACH_HELD(v) total_add(&sums[v % 2], held[v], false);
    } else {
        EACH_HELD(v) total_add(&sums[v % 2], first_lanes(held[v], count - v * LANES), false);
    }
    total_merge(&sums[0], &sums[1]);
    add_to_doubles(cell, total_lanes(&sums[0]));
}

INLINE void apply(formula_function *formula, ow_traits traits, int form, real *held,
                  char *const *cells, const ow_link *link) {
    const int position = form & OW_HOLDS_SECOND;
    const bool uniform = form & OW_OTHERS_UNIFORM, rounds = form & OW_IN_BF16;
    if (!ow_can_link(traits) || (traits.tensors == 1 && (position || uniform)) ||
        (rounds && (traits.selects || LANE_DTYPE != OW_F32)))
        __builtin_unreachable();
    const int inputs = traits.tensors + traits.coefficients;
    real in[OW_MAX_FORMULA_INPUTS], out[OW_MAX_FORMULA_OUTPUTS];
    const char *from[OW_MAX_FORMULA_INPUTS];
    UNROLLED
    for (int k = 0; k < inputs; k++) {
        from[k] = k == position ? NULL : cells[link->cells[k - (k > position)]];
        if (k != position && (uniform || k >= traits.tensors))
            in[k] = load_uniform(from[k]);
    }
    EACH_HELD(v) {
        UNROLLED
        for (int k = 0; k < traits.tensors; k++)
            in[k] = k == position ? held[v] : uniform ? in[k] : vector_of(from[k], v);
        formula(in, out);
        held[v] =
            rounds ? BY_PRECISION(drop_low_halves(round_bf16_result(out[0])), out[0]) : out[0];
    }
}

#define FORM(form, name, ...)                                                     \
    case OW_LINK_FORMULA(ow_formula_##name, form):                                \
        apply(formula_##name, (ow_traits){__VA_ARGS__}, form, held, cells, link); \
        break;
#define FORMS(first, ...)    \
    FORM(first, __VA_ARGS__) \
    FORM((first) + 1, __VA_ARGS__) FORM((first) + 2, __VA_ARGS__) FORM((first) + 3, __VA_ARGS__)
#define WANTED(...) FORMS(0, __VA_ARGS__) FORMS(4, __VA_ARGS__)

/* Memory stays busy only if it is asked for a little at a time: a processor drops most of a burst.
 * So each link fetches its share of a later block. */
typedef struct stream {
    const char *start;
    int64_t size; /* of an element */
} stream;

enum { MOST_STREAMS = 64 };

typedef struct lookahead {
    stream streams[MOST_STREAMS];
    int64_t count, share;
} lookahead;

static __attribute__((noinline)) void run_links(const ow_link *link, char *const *cells,
                                                const lookahead *lookahead, int64_t at,
                                                int64_t count) {
    const stream *const streams = lookahead->streams, *const end = streams + lookahead->count;
    const int64_t share = lookahead->share;
    real held[HELD];
    EACH_HELD(v) held[v] = splat(0);
    for (int64_t ahead = at + 2 * (int64_t)BLOCK;; link++, ahead += share) {
        for (const stream *each = streams; __builtin_expect(each < end, 0); each++)
            ow_prefetch(each->start, ahead * each->size);
        char *first = cells[link->cells[0]];
        switch (link->action) {
        case OW_LINK_END: return;
        case OW_LINK_TAKE: EACH_HELD(v) held[v] = vector_of(first, v); break;
        case OW_LINK_TAKE_UNIFORM: EACH_HELD(v) held[v] = load_uniform(first); break;
        case OW_LINK_PUT: EACH_HELD(v) set_vector(first, v, held[v]); break;
        case OW_LINK_SUM: add_held(first, held, count); break;
        case OW_LINK_SPREAD: {
            const real x = load_uniform(cells[link->cells[1]]);
            EACH_HELD(v) set_vector(first, v, x);
            break;
        }
#if defined(OW_LANE_F32)
        case OW_LINK_ROUND_F16: EACH_HELD(v) held[v] = round_to_f16(held[v]); break;
        case OW_LINK_ROUND_BF16: EACH_HELD(v) held[v] = round_to_bf16(held[v]); break;
#endif
#include "formula_list.h"
        default: __builtin_unreachable();
        }
    }
}

/* A whole block that is aligned and needs no widening is used where it lies. */
INLINE char *fetch(ow_dtype dtype, char *from, char *spare, int64_t count) {
    const int64_t size = stored_size(dtype);
    if (count < BLOCK) {
        for (int64_t v = 0; v < HELD; v++)
            set_vector(spare, v,
                       v * LANES < count
                           ? load(dtype, from + v * LANES * size, ow_min(count - v * LANES, LANES))
                           : splat(0));
        return spare;
    }
    if (dtype == LANE_DTYPE && (uintptr_t)from % VECTOR_BYTES == 0)
        return from;
    EACH_HELD(v) set_vector(spare, v, load(dtype, from + v * LANES * size, LANES));
    return spare;
}

INLINE void deliver(ow_dtype dtype, char *to, const char *from, int64_t count, bool past_cache) {
    const int64_t step = LANES * stored_size(dtype);
    if (count < BLOCK) {
        for (int64_t v = 0; v * LANES < count; v++)
            store(dtype, to + v * step, vector_of(from, v), ow_min(count - v * LANES, LANES),
                  false);
    } else if (past_cache && (uintptr_t)to % (uintptr_t)step == 0) {
        EACH_HELD(v) store(dtype, to + v * step, vector_of(from, v), LANES, true);
    } else {
        EACH_HELD(v) store(dtype, to + v * step, vector_of(from, v), LANES, false);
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

/* A chain too short to fetch every line has so little to compute that it need not. */
INLINE void look_ahead(lookahead *lookahead, const ow_slots *slots, ports ports, uint32_t links) {
    lookahead->count = 0;
    lookahead->share = slots->fetch_ahead ? (BLOCK + links - 1) / links : 0;
    uint64_t wanted = lookahead->share * (int64_t)sizeof(lane) <= 2 * (int64_t)OW_CACHE_LINE
                          ? slots->fetch_ahead
                          : 0;
    for (int k = ports.inputs; wanted && k < ports.sums; k++) {
        const ow_chain_port port = ports.list[k];
        if (port.slot >= MOST_STREAMS || !ow_has_bit(wanted, port.slot))
            continue;
        wanted &= ~OW_BIT(port.slot);
        lookahead->streams[lookahead->count++] =
            (stream){slots->at[port.slot], stored_size(port.dtype)};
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
        memset(cells[k], 0, sizeof(doubles));
    lookahead lookahead;
    look_ahead(&lookahead, slots, ports, mode);
    for (int64_t at = 0; at < count; at += BLOCK)
        run_block(slots, ports, cells, blocks, &lookahead, at, count - at);
    for (int k = ports.sums; k < ports.end; k++)
        *(double *)slots->at[ports.list[k].slot] += add_lanes(doubles_at(cells[k]));
}
