/* The kernels that vector/ compiles once for each instruction set. They take contiguous spans at
 * any alignment, and touch nothing outside them unless their comment says so. */
#ifndef OW_CPU_KERNEL_H
#define OW_CPU_KERNEL_H

#include "core/dtype.h"
#include "core/memory.h"
#include "ops/formula.h"
#include "program/program.h"

/* Past the end of a buffer this is harmless, but a pointer may not go there. */
static inline __attribute__((always_inline)) void ow_prefetch(const char *start, int64_t offset) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch((const char *)((uintptr_t)start + (uintptr_t)offset));
}

enum {
    OW_USUAL_AHEAD = 2048
}; /* bytes: enough to cover the latency of memory, with several streams */

typedef uint16_t ow_slot;

/* The kernel of a formula or a chain can take several rows in one call, each a span. */
typedef struct ow_rows {
    int64_t count;
    uint64_t columns;                 /* bits: slots that have one element for each row */
    int64_t pitches[OW_MAX_OPERANDS]; /* by slot, in bytes */
} ow_rows;

/* Where a kernel finds its operands. */
typedef struct ow_slots {
    char **at;
    uint64_t bypass_cache; /* bits: slots too large to keep, whose stores should go to memory */
    uint64_t fetch_ahead; /* bits: slots that go on beyond the span, and may be far from the core */
    int64_t ahead;        /* how many bytes ahead a formula prefetches, or 0 */
    const ow_rows *rows;  /* or null, for one span */
} ow_slots;

/* The low bits of a formula's mode mark the inputs that are spans. The others have one element, in
 * the compute dtype. */
enum { OW_MODE_SPANS = 0xffff, OW_MODE_PREFETCH = 0x10000 };

/* `args` lists the slots of the inputs, then those of the outputs. */
typedef void (*ow_cpu_kernel)(const ow_slots *slots, const ow_slot *args, uint32_t mode,
                              int64_t count);

/* Terms laid out as [outer][terms][inner], for totals laid out as [outer][inner]. */
typedef struct ow_sum_box {
    int64_t outer, terms, inner;
    int64_t outer_stride, term_stride; /* in elements */
    /* If the box is all of its sums, they may go straight here, in the dtype that is computed in.
     */
    void *results;
    bool is_mean;
} ow_sum_box;

static inline ow_sum_box ow_one_sum(int64_t terms) {
    return (ow_sum_box){1, terms, 1, terms, 1};
}

enum { OW_TOTALS_PADDING = 16 };

/* Adds to the totals, if the box has no `results`. It may add zeros to OW_TOTALS_PADDING more after
 * them. */
typedef void (*ow_sum_kernel)(double *totals, const char *terms, const ow_sum_box *box,
                              bool squares);

enum { OW_ROW_PADDING = 64 };

/* One row of the multilabel loss. The arrays are the kernel's to overwrite. Each has room for
 * `classes` + OW_ROW_PADDING elements of the compute dtype, unless it has a type here. */
typedef struct ow_row {
    void *scores;
    int64_t classes;
    const int32_t *labels, *excluded; /* `excluded` are the classes that give no terms */
    int64_t label_count, excluded_count;
    void *gradient, *thresholds;
    void *sorted; /* twice that room */
    double *totals;
} ow_row;

typedef struct ow_row_kernels {
    double (*sum_terms)(const ow_row *row);
    void (*differentiate)(const ow_row *row, double scale);
} ow_row_kernels;

/* A strided box of elements. Strides are in bytes. */
typedef struct ow_box {
    char *data;
    int64_t strides[OW_MAX_RANK];
} ow_box;

typedef void (*ow_copy_kernel)(const ow_box *to, const ow_box *from, const int64_t *extents,
                               int32_t rank, int64_t size);

/* Every conversion is one of these, or a chain through f32, f64 or i64. */
typedef struct ow_conversions {
    ow_cpu_kernel direct[OW_DTYPE_COUNT][OW_DTYPE_COUNT]; /* [from][to] */
    /* These round to odd, so that a second rounding to fewer bits does no harm. */
    ow_cpu_kernel i64_to_odd_f64, f64_to_odd_f32;
} ow_conversions;

/* The arrays are indexed by the dtype in memory. */
typedef struct ow_isa_kernels {
    const char *name;
    const ow_cpu_kernel *formulas[OW_DTYPE_COUNT]; /* then by formula */
    ow_cpu_kernel chains[OW_DTYPE_COUNT];          /* by compute dtype */
    ow_sum_kernel sums[OW_DTYPE_COUNT];
    const ow_row_kernels *rows[OW_DTYPE_COUNT];
    const ow_conversions *conversions;
    ow_copy_kernel copy;
} ow_isa_kernels;

/* The kernels for this machine and OPWELD_ISA; or nullptr, with a message. */
const ow_isa_kernels *ow_cpu_kernels(void);

#endif
