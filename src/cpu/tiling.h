/* How a domain is cut into panels. Kernels run over a span: the first dimensions of a panel, taken
 * as one run. Operands that are not contiguous over a span are staged, a panel at a time.
 *
 * Where there are sums, none of this depends on the number of threads, so neither does their order.
 */
#ifndef OW_CPU_TILING_H
#define OW_CPU_TILING_H

#include "cpu/code.h"
#include "program/layout.h"

typedef struct ow_tiling {
    int64_t panel[OW_MAX_RANK]; /* extents, which are 1 from `panel_rank` on */
    int32_t span_rank;
    int32_t
        panel_rank;  /* one more than `span_rank` if the panel is several spans, for a transpose */
    int64_t span;    /* its length, at most */
    uint64_t staged; /* bits, by operand */
    bool waits_for_memory; /* the operands are too large for the caches of a core */
    /* Memory idles while a tile goes through passes that do not touch it. A brief tile is done
     * within what its kernels prefetch. Others prefetch between their passes. */
    bool is_brief;
    bool by_rows;    /* one call takes a panel's rows where they lie */
    bool rows_apart; /* a bare sum reads the rows of a span where they lie */

    /* A task is one part of the reduced panels that belong to one kept panel. */
    int64_t kept_panels, reduced_panels, parts;
    bool sums_at_once; /* one span is all of a sum's terms, and its kernel stores the results */
    int64_t totals;    /* for each sum, in one kept panel, at most */
} ow_tiling;

/* It may reorder the layout. `band_count` is as in ow_queue. */
void ow_tiling_choose(ow_tiling *tiling, ow_layout *layout, const ow_cpu_code *code,
                      const ow_program *program, int64_t band_count);

#endif
