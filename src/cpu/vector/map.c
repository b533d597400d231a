/* The loop around a formula. It is inlined into a kernel for each formula and dtype in memory. */
#include "cpu/vector/formulas.h"
#include "cpu/vector/total.h"

enum { MOST_AT_ONCE = 4 };

/* What is constant in each kernel. It goes by value, so that the loops over ports unroll. */
typedef struct form {
    ow_dtype dtype;
    ow_traits traits;
} form;

/* The compiler keeps all this in registers, and drops what a formula does not use. */
typedef struct loop {
    real uniform[OW_MAX_FORMULA_INPUTS];
    const char *from[OW_MAX_FORMULA_INPUTS];
    char *to[OW_MAX_FORMULA_OUTPUTS];
    total totals[OW_MAX_FORMULA_OUTPUTS];
    int64_t ahead; /* in bytes */
} loop;

INLINE ow_dtype dtype_of(form form, uint32_t wide, int port) {
    return ow_has_bit(wide, port) ? LANE_DTYPE : form.dtype;
}

typedef real input_vectors[OW_MAX_FORMULA_INPUTS], output_vectors[OW_MAX_FORMULA_OUTPUTS];

/* These two take one vector of `count` lanes, or else a pair of whole ones. */
INLINE void read_inputs(form form, const loop *loop, input_vectors *in, int64_t at, bool pair,
                        int64_t count, uint32_t spans, bool prefetch) {
    const ow_traits traits = form.traits;
    UNROLLED
    for (int k = 0; k < traits.tensors + traits.coefficients; k++) {
        const ow_dtype dtype = dtype_of(form, traits.wide_inputs, k);
        const int64_t size = stored_size(dtype);
        in[0][k] = in[pair][k] = loop->uniform[k];
        if (!__builtin_expect(ow_has_bit(spans, k), k < traits.tensors))
            continue;
        if (prefetch)
            ow_prefetch(loop->from[k], at * size + loop->ahead);
        if (prefetch && pair && LANES * size == OW_CACHE_LINE)
            ow_prefetch(loop->from[k], at * size + loop->ahead + OW_CACHE_LINE);
        if (pair)
            load_two(dtype, loop->from[k] + at * size, &in[0][k], &in[1][k]);
        else
            in[0][k] = load(dtype, loop->from[k] + at * size, count);
    }
}

INLINE void write_outputs(form form, loop *loop, output_vectors *out, int64_t at, bool pair,
                          int64_t count, uint32_t past_cache) {
    UNROLLED
    for (int k = 0; k < form.traits.outputs; k++) {
        const ow_dtype dtype = dtype_of(form, form.traits.wide_outputs, k);
        const bool squared = ow_has_bit(form.traits.norms, k);
        if (squared || ow_has_bit(form.traits.sums, k)) {
            total_add(&loop->totals[k],
                      __builtin_constant_p(count) ? out[0][k] : first_lanes(out[0][k], count),
                      squared);
            if (pair)
                total_add(&loop->totals[k], out[1][k], squared);
        } else if (pair) {
            store_two(dtype, loop->to[k] + at * stored_size(dtype), out[0][k], out[1][k],
                      ow_has_bit(past_cache, k));
        } else {
            store(dtype, loop->to[k] + at * stored_size(dtype), out[0][k], count,
                  ow_has_bit(past_cache, k));
        }
    }
}

/* Several vectors at once give the processor independent chains of arithmetic to overlap. */
INLINE void apply(formula_function *formula, form form, loop *loop, int64_t at, int64_t vectors,
                  int64_t count, uint32_t spans, bool prefetch, uint32_t past_cache) {
    input_vectors in[MOST_AT_ONCE];
    output_vectors out[MOST_AT_ONCE];
    UNROLLED
    for (int64_t v = 0; v < vectors; v += 2)
        read_inputs(form, loop, in + v, at + v * LANES, vectors > 1, count, spans, prefetch);
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        formula(in[v], out[v]);
    UNROLLED
    for (int64_t v = 0; v < vectors; v += 2)
        write_outputs(form, loop, out + v, at + v * LANES, vectors > 1, count, past_cache);
}

/* The outputs whose stores should, and can, go straight to memory. */
INLINE uint32_t outputs_past_cache(form form, const loop *loop, const ow_slots *slots,
                                   const ow_slot *outputs) {
    uint32_t chosen = 0;
    UNROLLED
    for (int k = 0; k < form.traits.outputs; k++) {
        if (!bypasses_cache(slots, outputs[k]))
            continue;
        const int64_t pitch = slots->rows ? slots->rows->pitches[outputs[k]] : 0;
        chosen |= (uint32_t)(((uintptr_t)loop->to[k] | (uintptr_t)pitch) % VECTOR_BYTES == 0) << k;
    }
    return chosen;
}

INLINE int flag_port(form form, int flag) {
    return flag ? 31 - __builtin_clz(form.traits.flags) : __builtin_ctz(form.traits.flags);
}

INLINE int flags_of(form form, const loop *loop) {
    return form.traits.flags ? is_set(loop->uniform[flag_port(form, 0)]) +
                                   2 * is_set(loop->uniform[flag_port(form, 1)])
                             : 0;
}

/* With the flags as constants, no branch stands between the vectors, and they can interleave. */
INLINE void run_usual(formula_function *formula, form form, loop *loop, int64_t whole,
                      int64_t vectors, uint32_t past_cache, int flags) {
    if (form.traits.flags) {
        loop->uniform[flag_port(form, 0)] = splat(flags & 1);
        loop->uniform[flag_port(form, 1)] = splat(flags >> 1);
    }
    for (int64_t at = 0; at < whole; at += vectors * LANES)
        apply(formula, form, loop, at, vectors, LANES, (1U << form.traits.tensors) - 1, true,
              past_cache);
}

/* As the registers allow. */
INLINE int64_t vectors_at_once(ow_traits traits) {
    const int most_outputs = VECTOR_BYTES == 64 ? 2 : VECTOR_BYTES == 32;
    return traits.outputs <= most_outputs ? MOST_AT_ONCE : 2;
}

INLINE void run_span(formula_function *formula, form form, loop *loop, int64_t count,
                     uint32_t spans, bool prefetch, uint32_t past_cache) {
    const uint32_t usual_spans = (1U << form.traits.tensors) - 1;
    const int64_t vectors = vectors_at_once(form.traits), stride = vectors * LANES;
    int64_t done = count & -stride;
    if (spans == usual_spans && (prefetch || past_cache || form.traits.coefficients > 0)) {
        switch (flags_of(form, loop)) {
        case 0: run_usual(formula, form, loop, done, vectors, past_cache, 0); break;
        case 1: run_usual(formula, form, loop, done, vectors, past_cache, 1); break;
        case 2: run_usual(formula, form, loop, done, vectors, past_cache, 2); break;
        default: run_usual(formula, form, loop, done, vectors, past_cache, 3);
        }
    } else if (spans == usual_spans) {
        for (int64_t at = 0; at < done; at += stride)
            apply(formula, form, loop, at, vectors, LANES, usual_spans, false, 0);
    } else if (form.traits.tensors > 1 && form.traits.coefficients == 0) {
        for (int64_t at = 0; at < done; at += stride)
            apply(formula, form, loop, at, vectors, LANES, spans, prefetch, past_cache);
    } else {
        done = 0;
    }
    for (; done + LANES <= count; done += LANES)
        apply(formula, form, loop, done, 1, LANES, spans, prefetch, past_cache);
    if (done < count)
        apply(formula, form, loop, done, 1, count - done, spans, false, 0);
}

INLINE void load_columns(form form, loop *loop, uint32_t columns) {
    UNROLLED
    for (int k = 0; k < form.traits.tensors + form.traits.coefficients; k++) {
        if (ow_has_bit(columns, k))
            loop->uniform[k] =
                load_repeated(dtype_of(form, form.traits.wide_inputs, k), loop->from[k]);
    }
}

INLINE void next_row(form form, loop *loop, const ow_rows *rows, const ow_slot *args,
                     uint32_t spans) {
    const int inputs = form.traits.tensors + form.traits.coefficients;
    UNROLLED
    for (int k = 0; k < inputs; k++)
        loop->from[k] += ow_has_bit(spans, k) ? rows->pitches[args[k]] : 0;
    UNROLLED
    for (int k = 0; k < form.traits.outputs; k++)
        loop->to[k] += rows->pitches[args[inputs + k]];
}

INLINE void map(formula_function *formula, ow_dtype dtype, ow_traits traits, const ow_slots *slots,
                const ow_slot *args, uint32_t mode, int64_t count) {
    const int inputs = traits.tensors + traits.coefficients;
    const bool adds_up = traits.sums | traits.norms;
    const uint32_t spans = mode & OW_MODE_SPANS;
    const ow_rows *rows = adds_up ? nullptr : slots->rows;
    const form form = {dtype, traits};
    loop loop;
    loop.ahead = slots->ahead;
    UNROLLED
    for (int k = 0; k < inputs; k++) {
        loop.from[k] = slots->at[args[k]];
        loop.uniform[k] = ow_has_bit(spans, k) ? splat(0) : load_uniform(loop.from[k]);
    }
    UNROLLED
    for (int k = 0; k < traits.outputs; k++) {
        loop.to[k] = slots->at[args[inputs + k]];
        loop.totals[k] = (total){};
    }

    const bool prefetch = (mode & OW_MODE_PREFETCH) && slots->ahead != 0;
    const uint32_t past_cache = adds_up ? 0 : outputs_past_cache(form, &loop, slots, args + inputs);
    uint32_t columns = 0;
    OW_EACH_BIT(k, rows ? spans : 0) {
        columns |= (uint32_t)ow_has_bit(rows->columns, args[k]) << k;
    }
    const int64_t row_count = rows ? rows->count : 1;
    for (int64_t row = 0; row < row_count; row++) {
        if (row > 0)
            next_row(form, &loop, rows, args, spans);
        if (columns)
            load_columns(form, &loop, columns);
        run_span(formula, form, &loop, count, spans & ~columns, prefetch, past_cache);
    }

    UNROLLED
    for (int k = 0; k < traits.outputs; k++) {
        if (ow_has_bit(traits.sums | traits.norms, k))
            *(double *)loop.to[k] += total_value(&loop.totals[k]);
    }
}

#define KERNEL(dtype, name, ...)                                                             \
    static void name##_##dtype(const ow_slots *slots, const ow_slot *args, uint32_t mode,    \
                               int64_t count) {                                              \
        map(formula_##name, OW_##dtype, (ow_traits){__VA_ARGS__}, slots, args, mode, count); \
    }
#define WANTED(...) EACH_STORAGE(KERNEL, __VA_ARGS__)
#include "formula_list.h"
#undef WANTED

#define WANTED(name, ...) [ow_formula_##name] = JOIN(name, OW_LANE),
const ow_cpu_kernel EXPORTED(JOIN(formulas, OW_LANE))[OW_FORMULA_COUNT] = {
#include "formula_list.h"
};
#undef WANTED

#if defined(OW_LANE_F32)
#define WANTED(name, ...) [ow_formula_##name] = name##_F16,
const ow_cpu_kernel EXPORTED(formulas_F16)[OW_FORMULA_COUNT] = {
#include "formula_list.h"
};
#undef WANTED

#define WANTED(name, ...) [ow_formula_##name] = name##_BF16,
const ow_cpu_kernel EXPORTED(formulas_BF16)[OW_FORMULA_COUNT] = {
#include "formula_list.h"
};
#endif
