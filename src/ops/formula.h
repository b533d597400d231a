/* What the host knows of each formula. The formulas are the *.formula.h files in the folders here.
 *
 * A formula is C arithmetic from `in[]` to `out[]` on the type `real`, under one of three headings:
 *
 *   OW_FORMULA(name, traits)          f32 and f64 lanes; it stands inside `#if OW_FLOATING`
 *   OW_INTEGER_FORMULA(name, traits)  those, and i32 lanes that wrap
 *   OW_PREPARE(name, traits)          f64 only, for coefficients; inside `#if OW_FLOATING`
 *
 * Besides the operators, each back end supplies:
 *
 *   truth, where(truth, a, b)   what a comparison gives (combine with & and |), and selection
 *   splat(x)                    a constant
 *   is_set(x)                   whether a coefficient is non-zero, as a plain bool to branch on
 *   fma, fabs                   in every kind of lane
 *   minimum, maximum            these propagate NaN
 *   sqrt, exp, expm1, log, pow, tanh, copysign
 *   exp_tail(x)                 exp(x) - 1 - x for |x| <= 0.35, to within an ulp of x
 *   round_to_f16, round_to_bf16 the nearest value of that dtype
 *   OW_HELPER                   what goes before a function that formulas share
 */
#ifndef OW_OPS_FORMULA_H
#define OW_OPS_FORMULA_H

#include <stdint.h>

enum { OW_MAX_FORMULA_INPUTS = 16, OW_MAX_FORMULA_OUTPUTS = 8 };

/* `tensors`, `coefficients` and the wide bits say what is usual, for speed: any operand may have
 * any extent and dtype. */
typedef struct ow_traits {
    uint8_t tensors;      /* inputs that usually have many elements; they come first */
    uint8_t coefficients; /* inputs that usually have one */
    uint8_t outputs;
    uint32_t wide_inputs; /* bits: those that are f32 where the others have 16 bits */
    uint32_t wide_outputs;
    uint32_t sums;  /* bits: outputs whose one use is a sum of all their elements */
    uint32_t norms; /* bits: outputs whose one use is a sum of all their squares */
    uint32_t flags; /* bits: at most two coefficients that are only given to is_set */
    uint8_t effort; /* roughly what it takes beyond a plain formula, counted in those */
    bool selects;   /* it gives an input, its negative or a small whole number, so it needs no
                       rounding */
} ow_traits;

typedef enum ow_formula_id {
    OW_NO_FORMULA = 0,
#define OW_FORMULA(name, ...) ow_formula_##name,
#define OW_INTEGER_FORMULA OW_FORMULA
#define OW_PREPARE OW_FORMULA
#include "formula_list.h"
#undef OW_FORMULA
#undef OW_INTEGER_FORMULA
#undef OW_PREPARE
    OW_FORMULA_COUNT
} ow_formula_id;

typedef struct ow_formula {
    const char *name;
    ow_traits traits;
} ow_formula;

extern const ow_formula ow_formulas[OW_FORMULA_COUNT];

#endif
