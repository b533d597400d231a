/* Runs the links of a chain over one block after another. A jump is shared by all the vectors that
 * are held, so a link costs about what its arithmetic does. */
#ifndef OW_CPU_VECTOR_LINKS_H
#define OW_CPU_VECTOR_LINKS_H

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

INLINE void take(ow_dtype dtype, real *held, const char *from) {
    UNROLLED
    for (int64_t v = 0; v < HELD; v += 2)
        load_two(dtype, from + v * LANES * stored_size(dtype), &held[v], &held[v + 1]);
}

INLINE void widen(ow_dtype dtype, char *cell, const char *from) {
    UNROLLED
    for (int64_t v = 0; v < HELD; v += 2) {
        real first, second;
        load_two(dtype, from + v * LANES * stored_size(dtype), &first, &second);
        set_vector(cell, v, first);
        set_vector(cell, v + 1, second);
    }
}

INLINE void store_pairs(ow_dtype dtype, char *to, const real *held, bool past_cache) {
    UNROLLED
    for (int64_t v = 0; v < HELD; v += 2)
        store_two(dtype, to + v * LANES * stored_size(dtype), held[v], held[v + 1], past_cache);
}

INLINE void store_held(ow_dtype dtype, char *to, const real *held, bool past_cache) {
    if (past_cache)
        store_pairs(dtype, to, held, true);
    else
        store_pairs(dtype, to, held, false);
}

INLINE void add_held(char *cell, const real *held, int64_t count) {
    total sums[2] = {};
    if (count >= BLOCK) {
        EACH_HELD(v) total_add(&sums[v % 2], held[v], false);
    } else {
        EACH_HELD(v) total_add(&sums[v % 2], first_lanes(held[v], count - v * LANES), false);
    }
    total_merge(&sums[0], &sums[1]);
    grand_total grand;
    memcpy(&grand, cell, sizeof grand);
    grand_total_add(&grand, total_lanes(&sums[0]));
    memcpy(cell, &grand, sizeof grand);
}

INLINE void apply(formula_function *formula, ow_traits traits, int form, real *held,
                  char *const *cells, const ow_link *link) {
    const int position = form & OW_HOLDS_SECOND;
    const bool uniform = form & OW_OTHERS_UNIFORM, rounds = form & OW_IN_BF16;
    if (!ow_can_link(traits) || (traits.tensors == 1 && (position || uniform)) ||
        (rounds && (traits.selects || LANE_DTYPE != OW_F32)))
        unreachable();
    const int inputs = traits.tensors + traits.coefficients;
    real in[OW_MAX_FORMULA_INPUTS], out[OW_MAX_FORMULA_OUTPUTS];
    const char *from[OW_MAX_FORMULA_INPUTS];
    UNROLLED
    for (int k = 0; k < inputs; k++) {
        from[k] = k == position ? nullptr : cells[link->cells[k - (k > position)]];
        if (k != position && (uniform || k >= traits.tensors))
            in[k] = load_uniform(from[k]);
    }
    EACH_HELD(v) {
        UNROLLED
        for (int k = 0; k < traits.tensors; k++)
            in[k] = k == position ? held[v] : uniform ? in[k] : vector_of(from[k], v);
        formula(in, out);
        held[v] = out[0];
#if defined(OW_LANE_F32)
        if (rounds)
            held[v] = drop_low_halves(round_bf16_result(out[0]));
#endif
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

/* A processor drops most of a burst of prefetches, so one link asks for only a few lines. */
enum { FETCHED_BYTES = (VECTOR_BYTES == 64 ? 4 : 2) * OW_CACHE_LINE };

/* What the links run on. */
typedef struct course {
    const ow_link *links;
    int first_span, end_span; /* the ports that move on with each block */
    char **cells;
    int64_t *steps;   /* by port: how many bytes it moves on */
    bool *past_cache; /* by port */
} course;

#define STORED_AS(dtype, ...)                                                         \
    case OW_LINK_FOR(OW_LINK_TAKE, OW_##dtype): take(OW_##dtype, held, first); break; \
    case OW_LINK_FOR(OW_LINK_STORE, OW_##dtype):                                      \
        store_held(OW_##dtype, first, held, course->past_cache[link->cells[0]]);      \
        break;

/* The last block is whole too, but nothing beyond `end` is added up. */
static __attribute__((noinline)) void run_links(const course *course, int64_t at, int64_t end) {
    char **cells = course->cells;
    real held[HELD];
    EACH_HELD(v) held[v] = splat(0);
    for (const ow_link *link = course->links;; link++) {
        char *first = cells[link->cells[0]];
        switch (link->action) {
        case OW_LINK_END:
            for (int k = course->first_span; k < course->end_span; k++)
                cells[k] += course->steps[k];
            at += BLOCK;
            if (at >= end)
                return;
            link = course->links - 1;
            break;
        case OW_LINK_FETCH:
            UNROLLED
            for (int64_t line = 0; line < FETCHED_BYTES; line += OW_CACHE_LINE)
                ow_prefetch(first, link->cells[1] + line);
            break;
        case OW_LINK_TAKE_UNIFORM: EACH_HELD(v) held[v] = load_uniform(first); break;
        case OW_LINK_PUT: EACH_HELD(v) set_vector(first, v, held[v]); break;
        case OW_LINK_SUM: add_held(first, held, end - at); break;
        case OW_LINK_SPREAD: {
            const real x = load_uniform(cells[link->cells[1]]);
            EACH_HELD(v) set_vector(first, v, x);
            break;
        }
#if defined(OW_LANE_F32)
        case OW_LINK_FOR(OW_LINK_WIDEN, OW_F16): widen(OW_F16, first, cells[link->cells[1]]); break;
        case OW_LINK_FOR(OW_LINK_WIDEN, OW_BF16):
            widen(OW_BF16, first, cells[link->cells[1]]);
            break;
        case OW_LINK_FOR(OW_LINK_ROUND, OW_F16):
            EACH_HELD(v) held[v] = round_to_f16(held[v]);
            break;
        case OW_LINK_FOR(OW_LINK_ROUND, OW_BF16):
            EACH_HELD(v) held[v] = round_to_bf16(held[v]);
            break;
#endif
            EACH_STORAGE(STORED_AS, )
#include "formula_list.h"
        default: unreachable();
        }
    }
}

#endif
