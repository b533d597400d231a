/* A program lowered to a list of kernel calls, which needs no compiler. Each value lives in a slot,
 * in its own dtype: in an operand's memory, in a tile that stays in L1, or in a scalar. So a value
 * is rounded the same whether its program has one step or many. */
#ifndef OW_CPU_CODE_H
#define OW_CPU_CODE_H

#include "cpu/chain.h"
#include "cpu/convert.h"
#include "program/program.h"

enum {
    /* Everything that might need converting or copying. */
    OW_MAX_USES = OW_MAX_STEP_ARGS + OW_MAX_VALUES + OW_MAX_OPERANDS,
    OW_MAX_CALLS = OW_MAX_STEPS + OW_LONGEST_ROUTE * OW_MAX_USES,
    /* A port and a link for each sum; for each step a header and an end, ports and links. */
    OW_MAX_CHAIN_ARGS = OW_MAX_OPERANDS * 6 +
        OW_MAX_STEPS * (9 + 2 * (OW_CHAIN_MOST_INPUTS + 1) + 4 * OW_MOST_LINKS_FOR_STEP),
    /* Slots: the operands, then the tiles, then the scalars. A sum's slot holds its totals. */
    OW_FIRST_TILE = OW_MAX_OPERANDS,
    OW_FIRST_SCALAR = OW_FIRST_TILE + 2 * OW_MAX_VALUES + 2 * OW_MAX_FORMULA_INPUTS,
    OW_MAX_SCALARS = OW_MAX_CALLS + OW_MAX_VALUES,
};

typedef struct ow_cpu_call {
    ow_cpu_kernel kernel;
    uint32_t mode;
    uint32_t args; /* where its slots begin in the code's `args` */
} ow_cpu_call;

typedef struct ow_cpu_calls {
    ow_cpu_call *list;
    int32_t count;
} ow_cpu_calls;

typedef struct ow_cpu_sum {
    ow_sum_kernel kernel; /* null if the body adds it up itself */
    ow_slot terms;
    uint8_t operand, kind;
    uint8_t lanes; /* the dtype that the terms widen to */
} ow_cpu_sum;

typedef struct ow_cpu_code {
    const ow_isa_kernels *kernels;
    ow_cpu_calls before; /* once: all that is uniform */
    ow_cpu_calls body;   /* for each span */
    ow_cpu_calls after;  /* once: stores of uniform values */
    ow_slot *args;
    ow_cpu_sum *sums;
    int32_t arg_count, sum_count, tile_count, scalar_count; /* the first scalars are the literals */
    int32_t passes; /* over each span: the body's calls, and the sums' kernels */
    int32_t work;   /* the body's, counted in plain formulas */
    int32_t widest; /* the largest element of any span, in bytes */
    bool has_chain, has_formula;
    uint64_t write_only; /* bits: operands that are stored and never read back */
} ow_cpu_code;

static inline bool ow_takes_rows(const ow_cpu_code *code) {
    return (code->has_formula || code->has_chain) && code->passes == 1 &&
           code->tile_count + code->sum_count == 0;
}

typedef struct ow_cpu_code_storage {
    ow_cpu_call before[OW_MAX_CALLS], body[OW_MAX_CALLS], after[OW_MAX_OPERANDS];
    ow_slot args[OW_MAX_USES + 2 * OW_MAX_CALLS + OW_MAX_CHAIN_ARGS];
    ow_cpu_sum sums[OW_MAX_OPERANDS];
} ow_cpu_code_storage;

void ow_cpu_lower(const ow_isa_kernels *kernels, const ow_program *program, ow_cpu_code *code,
                  ow_cpu_code_storage *storage);

/* Lowers into an arena. */
ow_status ow_cpu_prepare(const ow_program *program, ow_device device, ow_arena *arena,
                         const void **code);

#endif
