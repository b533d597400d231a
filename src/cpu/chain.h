/* A chain runs consecutive steps of a program with their results in registers. It goes over a span
 * a block at a time, holding one value, and each link replaces that value or sets it aside.
 *
 * The arguments of a chain's kernel are an ow_chain, then its ports, then its links. Its mode is
 * the number of links. Links find their operands in cells: cell k is port k, and the cells after
 * the ports are spare blocks. */
#ifndef OW_CPU_CHAIN_H
#define OW_CPU_CHAIN_H

#include "cpu/kernel.h"

enum {
    OW_CHAIN_MOST_INPUTS = 4, /* of a formula */
    /* One for each input and a put; then the formula, rounding, a store and a put. */
    OW_MOST_LINKS_FOR_STEP = OW_CHAIN_MOST_INPUTS + 5,
};

typedef struct ow_chain {
    ow_slot uniforms, inputs, outputs, sums; /* ports, in that order */
    ow_slot cells;
} ow_chain;

/* Its dtype is the compute dtype or, for a span, one that widens to it. Links read and write a span
 * where it lies. */
typedef struct ow_chain_port {
    ow_slot slot, dtype;
} ow_chain_port;

typedef enum ow_link_action {
    OW_LINK_END,
    OW_LINK_TAKE_UNIFORM,
    OW_LINK_PUT,    /* writes what is held to the first cell, which is a spare one */
    OW_LINK_SUM,    /* adds all that is held to the first cell, which is a sum's port */
    OW_LINK_SPREAD, /* fills the first cell with the second, which is uniform */
    OW_LINK_FETCH,  /* prefetches for the first cell; the second number says how far ahead */
    /* Each of these is followed by the same for f16, and for bf16. */
    OW_LINK_TAKE,                      /* holds the first cell */
    OW_LINK_STORE = OW_LINK_TAKE + 3,  /* writes what is held to the first cell, an output's port */
    OW_LINK_WIDEN = OW_LINK_STORE + 3, /* fills the first cell from the second, an input's port */
    OW_LINK_ROUND = OW_LINK_WIDEN + 3,
    OW_LINK_FORMULAS = OW_LINK_ROUND + 3,
} ow_link_action;

#define OW_LINK_FOR(action, dtype) ((action) + ((dtype) == OW_F16) + 2 * ((dtype) == OW_BF16))

/* The held value is a formula's first input, and the cells are the others in order. These bits of
 * its form say otherwise. */
enum {
    OW_HOLDS_SECOND = 1,
    OW_OTHERS_UNIFORM = 2, /* its other tensors; without this they are all blocks */
    OW_IN_BF16 = 4,        /* its blocks hold bf16 values, and its result is rounded to one */
    OW_LINK_FORMS = 8,
};

#define OW_LINK_FORMULA(formula, form) (OW_LINK_FORMULAS + OW_LINK_FORMS * (formula) + (form))

typedef struct ow_link {
    ow_slot action, cells[OW_CHAIN_MOST_INPUTS - 1];
} ow_link;

/* A long formula needs the registers to interleave its vectors, and does better in its own loop. */
static inline __attribute__((always_inline)) bool ow_can_link(ow_traits traits) {
    return traits.outputs == 1 && traits.tensors > 0 && traits.effort == 0 &&
           traits.tensors + traits.coefficients <= OW_CHAIN_MOST_INPUTS;
}

#endif
