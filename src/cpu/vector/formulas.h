/* Each formula as an inline function on `real`. After this file, including formula_list.h expands
 * WANTED(name, traits) for each formula that these lanes run. */
#ifndef OW_CPU_VECTOR_FORMULAS_H
#define OW_CPU_VECTOR_FORMULAS_H

#include "cpu/vector/access.h"

#if OW_FLOATING
#include "cpu/vector/transcendental.h"

/* Only f32 lanes ever hold a 16-bit value. */
#define round_to_f16(x) BY_PRECISION(widen_f16(narrow_f16(x)), x)
#define round_to_bf16(x) BY_PRECISION(drop_low_halves(round_bf16(x)), x)
#endif

typedef void formula_function(const real *in, real *out);

#define OW_HELPER INLINE
#define OW_FORMULA(name, ...) INLINE void formula_##name(const real *in, real *out)
#define OW_INTEGER_FORMULA OW_FORMULA
#define OW_PREPARE OW_FORMULA
#include "formula_bodies.h"
#undef OW_FORMULA
#undef OW_INTEGER_FORMULA
#undef OW_PREPARE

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

#endif
