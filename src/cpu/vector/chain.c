/* Runs a chain. One jump is shared by all the vectors that are held, so a link costs about what its
 * arithmetic does. */
#include "cpu/chain.h"

#include "cpu/vector/formulas.h"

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

static __attribute__((noinline)) void run_links(const ow_link *link, char *const *cells) {
    real held[HELD];
    EACH_HELD(v) held[v] = splat(0);
    for (;; link++) {
        char *first = cells[link->cells[0]];
        switch (link->action) {
        case OW_LINK_END: return;
        case OW_LINK_TAKE: EACH_HELD(v) held[v] = vector_of(first, v); break;
        case OW_LINK_TAKE_UNIFORM: EACH_HELD(v) held[v] = load_uniform(first); break;
        case OW_LINK_PUT: EACH_HELD(v) set_vector(first, v, held[v]); break;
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
INLINE char *fetch(ow_dtype dtype, char *from, char *spare, int64_t count, bool prefetch) {
    const int64_t size = stored_size(dtype);
    if (count < BLOCK) {
        for (int64_t v = 0; v < HELD; v++)
            set_vector(spare, v,
                       v * LANES < count
                           ? load(dtype, from + v * LANES * size, ow_min(count - v * LANES, LANES))
                           : splat(0));
        return spare;
    }
    if (prefetch) {
        UNROLLED
        for (int64_t at = 0; at < BLOCK * size; at += 64)
            prefetch_after(from + at);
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

/* Runs the statement with `dtype` as a constant. */
#define FOR_DTYPE(constant, value, ...)                           \
    if ((value) == OW_##constant) {                               \
        const ow_dtype dtype = OW_##constant;                     \
        char *memory = slots->at[slot] + at * stored_size(dtype); \
        __VA_ARGS__;                                              \
    }

void EXPORTED(JOIN(chain, OW_LANE))(const ow_slots *slots, const ow_slot *args, uint32_t mode,
                                    int64_t count) {
    const ow_chain *chain = (const ow_chain *)args;
    const ow_chain_port *ports = (const ow_chain_port *)(chain + 1);
    const int first_output = chain->uniforms + chain->inputs, end = first_output + chain->outputs;
    const ow_link *links = (const ow_link *)(ports + end);
    _Alignas(64) char blocks[chain->cells - chain->uniforms][HELD * VECTOR_BYTES];
    char *cells[chain->cells];
    lane uniforms[chain->uniforms + 1];
    for (int k = 0; k < chain->uniforms; k++) {
        memcpy(&uniforms[k], slots->at[ports[k].slot], sizeof(lane));
        if (isnan(uniforms[k])) /* as round_bf16_result needs */
            uniforms[k] = NAN;
        cells[k] = (char *)&uniforms[k];
    }
    for (int k = end; k < chain->cells; k++)
        cells[k] = blocks[k - chain->uniforms];
    (void)mode;

    for (int64_t at = 0; at < count; at += BLOCK) {
        for (int k = chain->uniforms; k < first_output; k++) {
            const ow_slot slot = ports[k].slot;
            EACH_STORAGE(FOR_DTYPE, ports[k].dtype,
                         cells[k] =
                             fetch(dtype, memory, blocks[k - chain->uniforms], count - at, true))
        }
        for (int k = first_output; k < end; k++) {
            const ow_slot slot = ports[k].slot;
            const bool direct =
                ports[k].dtype == LANE_DTYPE && count - at >= BLOCK && !bypasses_cache(slots, slot);
            cells[k] =
                direct ? slots->at[slot] + at * (int64_t)sizeof(lane) : blocks[k - chain->uniforms];
        }
        run_links(links, cells);
        for (int k = first_output; k < end; k++) {
            const ow_slot slot = ports[k].slot;
            if (cells[k] == blocks[k - chain->uniforms]) {
                EACH_STORAGE(
                    FOR_DTYPE, ports[k].dtype,
                    deliver(dtype, memory, cells[k], count - at, bypasses_cache(slots, slot)))
            }
        }
    }
}
