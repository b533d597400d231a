#include "cuda/walk.h"

#include "cuda/compose.h"
#include "cuda/device/arguments.h"

static bool is_aligned(const ow_program *program, const ow_layout *layout, uint64_t operand,
                       int64_t width) {
    const int64_t pack_size = width * ow_size_of(program->values[operand].dtype);
    uint64_t low_bits = (uintptr_t)layout->operands[operand]->data & (uint64_t)(pack_size - 1);
    for (int32_t d = 1; d < layout->rank; d++)
        low_bits |= (uint64_t)(layout->strides[d][operand] & (width - 1));
    return low_bits == 0;
}

/* Packs pay only if every operand that runs along them can move in whole ones. Single elements are
 * coalesced too, whatever their alignment. */
static ow_walk_form choose_packs(const ow_program *program, const ow_layout *layout) {
    const ow_walk_form single = {.width = 1};
    ow_walk_form form = {.width = (int32_t)(OW_PACK_BYTES / ow_widest_span(program))};
    const bool may_have_tail = layout->rank == 1 && (!program->summed || layout->reduced);
    if (!may_have_tail && layout->extents[0] % form.width != 0)
        return single;
    OW_EACH_BIT(k, layout->strided & ~program->summed) {
        const int64_t stride = layout->strides[0][k];
        if (stride == 1 && !is_aligned(program, layout, k, form.width))
            return single;
        form.contiguous |= (uint64_t)(stride == 1) << k;
        form.repeated |= (uint64_t)(stride == 0) << k;
    }
    return form.contiguous ? form : single;
}

/* The dimension along which an operand is dense, if the walk would cross it; or 0. */
static int32_t find_transposed(const ow_layout *layout) {
    OW_EACH_BIT(k, layout->strided) {
        for (int32_t d = 1; ow_abs(layout->strides[0][k]) > 1 && d < layout->rank; d++)
            if (ow_abs(layout->strides[d][k]) == 1)
                return d;
    }
    return 0;
}

/* The largest divisor of `extent` up to `most`. */
static int64_t tile_side(int64_t extent, int64_t most) {
    while (extent % most != 0)
        most--;
    return most;
}

/* Splitting two dimensions gives each block a tile. What one warp leaves of the transposed
 * operand's cache lines, its neighbours then use. */
static void tile(ow_walk *walk, int32_t across) {
    enum { TILE_WIDTH = 32, TILE_HEIGHT = 32 };
    ow_walk_dimension *dimensions = walk->dimensions;
    for (int32_t d = walk->form.kept_rank - 1; d >= 0; d--)
        dimensions[d + 2] = dimensions[d];
    walk->form.kept_rank += 2;
    ow_walk_dimension *const split[] = {&dimensions[2], &dimensions[across + 2]};
    const int64_t most[] = {ow_max(TILE_WIDTH / walk->form.width, 8), TILE_HEIGHT};
    for (int32_t k = 0; k < OW_LENGTH(split); k++) {
        dimensions[k] = *split[k];
        dimensions[k].extent = tile_side(split[k]->extent, most[k]);
        split[k]->extent /= dimensions[k].extent;
        split[k]->scale *= dimensions[k].extent;
    }
}

/* Lists the layout's dimensions among the bits of `chosen`, and gives their steps in all. */
static int64_t list_dimensions(ow_walk_dimension *listed, const ow_layout *layout, uint32_t chosen,
                               int64_t width) {
    int64_t steps = 1;
    OW_EACH_BIT(d, chosen) {
        const int64_t scale = d == 0 ? width : 1;
        *listed = (ow_walk_dimension){layout->extents[d] / scale, scale, (int32_t)d};
        steps *= listed++->extent;
    }
    return steps;
}

void ow_walk_choose(ow_walk *walk, const ow_program *program, const ow_layout *layout) {
    ow_walk_form *form = &walk->form;
    *form = choose_packs(program, layout);
    form->packs_are_terms = ow_has_bit(layout->reduced, 0);
    form->reduced_rank = __builtin_popcount(layout->reduced);
    form->kept_rank = layout->rank - form->reduced_rank;
    const uint32_t kept = ((1U << layout->rank) - 1) & ~layout->reduced;
    walk->kept = list_dimensions(walk->dimensions, layout, kept, form->width);
    walk->reduced =
        list_dimensions(walk->dimensions + form->kept_rank, layout, layout->reduced, form->width);
    walk->tail = layout->extents[0] % form->width;
    const int32_t across = program->summed ? 0 : find_transposed(layout);
    if (across)
        tile(walk, across);
}
