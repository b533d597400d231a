/* The loop around a formula. It is inlined into a kernel for each formula and dtype in memory. */
#include "cpu/vector/access.h"
#include "cpu/vector/total.h"

#if OW_FLOATING
#include "cpu/vector/transcendental.h"

/* Only f32 lanes ever hold the master of a 16-bit weight. */
#define round_to_f16(x) BY_PRECISION(widen_f16(narrow_f16(x)), x)
#define round_to_bf16(x) BY_PRECISION((real)(round_bf16(x) & 0xffff0000U), x)
#endif

#define OW_HELPER INLINE
#define OW_FORMULA(name, ...) INLINE void formula_##name(const real *in, real *out)
#define OW_INTEGER_FORMULA OW_FORMULA
#define OW_PREPARE OW_FORMULA
#include "formula_bodies.h"
#undef OW_FORMULA
#undef OW_INTEGER_FORMULA
#undef OW_PREPARE

typedef void formula_function(const real *in, real *out);

/* The compiler keeps all this in registers, and drops what a formula does not use. */
typedef struct loop {
    ow_dtype dtype;
    ow_traits traits;
    real in[OW_MAX_FORMULA_INPUTS];
    const char *from[OW_MAX_FORMULA_INPUTS];
    char *to[OW_MAX_FORMULA_OUTPUTS];
    total norms[OW_MAX_FORMULA_OUTPUTS];
} loop;

INLINE ow_dtype dtype_of(const loop *loop, uint32_t wide, int port) {
    return ow_has_bit(wide, port) ? LANE_DTYPE : loop->dtype;
}

/* One vector's worth, or the first `count` lanes of one. */
INLINE void apply(formula_function *formula, loop *loop, int64_t at, int64_t count, uint32_t spans,
                  bool prefetch, uint32_t past_cache) {
    const ow_traits traits = loop->traits;
    UNROLLED for (int k = 0; k < traits.tensors + traits.coefficients; k++) {
        const ow_dtype dtype = dtype_of(loop, traits.wide_inputs, k);
        if (!__builtin_expect(ow_has_bit(spans, k), k < traits.tensors))
            continue;
        if (prefetch)
            prefetch_after(loop->from[k] + at * stored_size(dtype));
        loop->in[k] = load(dtype, loop->from[k] + at * stored_size(dtype), count);
    }
    real out[OW_MAX_FORMULA_OUTPUTS];
    formula(loop->in, out);
    UNROLLED for (int k = 0; k < traits.outputs; k++) {
        const ow_dtype dtype = dtype_of(loop, traits.wide_outputs, k);
        if (ow_has_bit(traits.norms, k))
            total_add(&loop->norms[k], count == LANES ? out[k] : first_lanes(out[k], count), true);
        else
            store(dtype, loop->to[k] + at * stored_size(dtype), out[k], count,
                  ow_has_bit(past_cache, k));
    }
}

/* The outputs whose stores should, and can, go straight to memory. */
INLINE uint32_t outputs_past_cache(const loop *loop, const ow_slots *slots,
                                   const ow_slot *outputs) {
    uint32_t chosen = 0;
    UNROLLED for (int k = 0; k < loop->traits.outputs; k++) {
        const uintptr_t size =
            (uintptr_t)(LANES * stored_size(dtype_of(loop, loop->traits.wide_outputs, k)));
        if (outputs[k] < 64 && ow_has_bit(slots->bypass_cache, outputs[k]) &&
            (uintptr_t)loop->to[k] % size == 0)
            chosen |= 1U << k;
    }
    return chosen;
}

INLINE void map(formula_function *formula, ow_dtype dtype, ow_traits traits, const ow_slots *slots,
                const ow_slot *args, uint32_t mode, int64_t count) {
    const int inputs = traits.tensors + traits.coefficients;
    const uint32_t spans = mode & OW_MODE_SPANS, usual_spans = (1U << traits.tensors) - 1;
    loop loop;
    loop.dtype = dtype;
    loop.traits = traits;
    UNROLLED for (int k = 0; k < inputs; k++) {
        loop.from[k] = slots->at[args[k]];
        loop.in[k] = ow_has_bit(spans, k) ? splat(0) : load_uniform(loop.from[k]);
    }
    UNROLLED for (int k = 0; k < traits.outputs; k++) {
        loop.to[k] = slots->at[args[inputs + k]];
        loop.norms[k] = (total){0};
    }

    const int64_t whole = count & -(int64_t)LANES;
    if (mode == (usual_spans | OW_MODE_PREFETCH)) {
        const uint32_t past_cache =
            traits.norms ? 0 : outputs_past_cache(&loop, slots, args + inputs);
        for (int64_t at = 0; at < whole; at += LANES)
            apply(formula, &loop, at, LANES, usual_spans, true, past_cache);
    } else {
        for (int64_t at = 0; at < whole; at += LANES)
            apply(formula, &loop, at, LANES, spans, (mode & OW_MODE_PREFETCH) != 0, 0);
    }
    if (whole < count)
        apply(formula, &loop, whole, count % LANES, spans, false, 0);

    UNROLLED for (int k = 0; k < traits.outputs; k++) {
        if (ow_has_bit(traits.norms, k))
            *(double *)loop.to[k] += total_value(&loop.norms[k]);
    }
}

/* From here on, the headings of the formulas that these lanes run expand to WANTED. */
#define OW_INTEGER_FORMULA WANTED
#if OW_FLOATING
#define OW_FORMULA WANTED
#else
#define OW_FORMULA(...)
#endif
#if defined(OW_LANE_F64)
#define OW_PREPARE WANTED
#else
#define OW_PREPARE(...)
#endif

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
