/* The loop around a formula. It is inlined into a kernel for each formula and dtype in memory. */
#include "cpu/vector/formulas.h"
#include "cpu/vector/total.h"

enum { MOST_AT_ONCE = VECTOR_BYTES == 64 ? 4 : 2 }; /* as the registers allow */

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
    total norms[OW_MAX_FORMULA_OUTPUTS];
} loop;

INLINE ow_dtype dtype_of(form form, uint32_t wide, int port) {
    return ow_has_bit(wide, port) ? LANE_DTYPE : form.dtype;
}

INLINE void read_inputs(form form, const loop *loop, real *in, int64_t at, int64_t count,
                        uint32_t spans, bool prefetch) {
    const ow_traits traits = form.traits;
    UNROLLED
    for (int k = 0; k < traits.tensors + traits.coefficients; k++) {
        const ow_dtype dtype = dtype_of(form, traits.wide_inputs, k);
        in[k] = loop->uniform[k];
        if (!__builtin_expect(ow_has_bit(spans, k), k < traits.tensors))
            continue;
        if (prefetch)
            prefetch_after(loop->from[k] + at * stored_size(dtype));
        in[k] = load(dtype, loop->from[k] + at * stored_size(dtype), count);
    }
}

INLINE void write_outputs(form form, loop *loop, const real *out, int64_t at, int64_t count,
                          uint32_t past_cache) {
    UNROLLED
    for (int k = 0; k < form.traits.outputs; k++) {
        const ow_dtype dtype = dtype_of(form, form.traits.wide_outputs, k);
        if (ow_has_bit(form.traits.norms, k))
            total_add(&loop->norms[k],
                      __builtin_constant_p(count) ? out[k] : first_lanes(out[k], count), true);
        else
            store(dtype, loop->to[k] + at * stored_size(dtype), out[k], count,
                  ow_has_bit(past_cache, k));
    }
}

/* Several vectors at once give the processor independent chains of arithmetic to overlap. */
INLINE void apply(formula_function *formula, form form, loop *loop, int64_t at, int64_t vectors,
                  int64_t count, uint32_t spans, bool prefetch, uint32_t past_cache) {
    real in[MOST_AT_ONCE][OW_MAX_FORMULA_INPUTS], out[MOST_AT_ONCE][OW_MAX_FORMULA_OUTPUTS];
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        const bool starts_line =
            form.traits.wide_inputs || v * LANES * stored_size(form.dtype) % 64 == 0;
        read_inputs(form, loop, in[v], at + v * LANES, count, spans, prefetch && starts_line);
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        formula(in[v], out[v]);
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        write_outputs(form, loop, out[v], at + v * LANES, count, past_cache);
}

/* The outputs whose stores should, and can, go straight to memory. */
INLINE uint32_t outputs_past_cache(form form, const loop *loop, const ow_slots *slots,
                                   const ow_slot *outputs) {
    uint32_t chosen = 0;
    UNROLLED
    for (int k = 0; k < form.traits.outputs; k++) {
        const uintptr_t size =
            (uintptr_t)(LANES * stored_size(dtype_of(form, form.traits.wide_outputs, k)));
        if (bypasses_cache(slots, outputs[k]) && (uintptr_t)loop->to[k] % size == 0)
            chosen |= 1U << k;
    }
    return chosen;
}

INLINE void map(formula_function *formula, ow_dtype dtype, ow_traits traits, const ow_slots *slots,
                const ow_slot *args, uint32_t mode, int64_t count) {
    const int inputs = traits.tensors + traits.coefficients;
    const uint32_t spans = mode & OW_MODE_SPANS, usual_spans = (1U << traits.tensors) - 1;
    const form form = {dtype, traits};
    loop loop;
    UNROLLED
    for (int k = 0; k < inputs; k++) {
        loop.from[k] = slots->at[args[k]];
        loop.uniform[k] = ow_has_bit(spans, k) ? splat(0) : load_uniform(loop.from[k]);
    }
    UNROLLED
    for (int k = 0; k < traits.outputs; k++) {
        loop.to[k] = slots->at[args[inputs + k]];
        loop.norms[k] = (total){0};
    }

    const int64_t vectors = traits.outputs > 2 ? 2 : MOST_AT_ONCE, stride = vectors * LANES,
                  whole = count & -stride;
    const bool prefetch = (mode & OW_MODE_PREFETCH) != 0;
    if (spans == usual_spans && (prefetch || traits.coefficients > 0)) {
        const uint32_t past_cache =
            traits.norms ? 0 : outputs_past_cache(form, &loop, slots, args + inputs);
        for (int64_t at = 0; at < whole; at += stride)
            apply(formula, form, &loop, at, vectors, LANES, usual_spans, true, past_cache);
    } else if (spans == usual_spans) {
        for (int64_t at = 0; at < whole; at += stride)
            apply(formula, form, &loop, at, vectors, LANES, usual_spans, false, 0);
    } else if (inputs == 2 && spans == 1) { /* a tensor and a number */
        for (int64_t at = 0; at < whole; at += stride)
            apply(formula, form, &loop, at, vectors, LANES, 1, prefetch, 0);
    } else {
        for (int64_t at = 0; at < whole; at += LANES)
            apply(formula, form, &loop, at, 1, LANES, spans, prefetch, 0);
    }
    for (int64_t at = whole; at < count; at += LANES)
        apply(formula, form, &loop, at, 1, ow_min(count - at, LANES), spans, false, 0);

    UNROLLED
    for (int k = 0; k < traits.outputs; k++) {
        if (ow_has_bit(traits.norms, k))
            *(double *)loop.to[k] += total_value(&loop.norms[k]);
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
