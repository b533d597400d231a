#include "ops/formula.h"

const ow_formula ow_formulas[OW_FORMULA_COUNT] = {
    [OW_NO_FORMULA] = {"convert", {.tensors = 1, .outputs = 1}},
#define OW_FORMULA(name, ...) [ow_formula_##name] = {#name, {__VA_ARGS__}},
#define OW_INTEGER_FORMULA OW_FORMULA
#define OW_PREPARE OW_FORMULA
#include "formula_list.h"
};
