#include "program/layout.h"

/* The usual case, which small calls should get through quickly. */
static bool is_flat(const ow_layout *layout, const ow_program *program) {
    OW_EACH_BIT(k, layout->strided) {
        const ow_tensor *operand = layout->operands[k];
        const int64_t expected = ow_has_bit(program->summed, (int64_t)k) ? 1 : layout->count;
        if (ow_count(&operand->shape) != expected || !ow_is_row_major(operand))
            return false;
    }
    return true;
}

static void take_dimensions(ow_layout *layout, const ow_program *program, const ow_shape *domain,
                            uint32_t axes) {
    int32_t next_kept[OW_MAX_OPERANDS];
    OW_EACH_BIT(k, program->summed) {
        next_kept[k] = layout->operands[k]->shape.rank;
    }
    for (int32_t back = 0; back < domain->rank; back++) {
        if (ow_extent_from_end(domain, back) == 1)
            continue;
        const int32_t d = layout->rank++;
        const bool reduced = program->summed && ow_has_bit(axes, back);
        layout->extents[d] = ow_extent_from_end(domain, back);
        layout->reduced |= (uint32_t)reduced << d;
        OW_EACH_BIT(k, layout->strided & ~program->summed) {
            const ow_tensor *operand = layout->operands[k];
            const bool repeats = ow_extent_from_end(&operand->shape, back) == 1;
            layout->strides[d][k] = repeats ? 0 : operand->strides[operand->shape.rank - 1 - back];
        }
        OW_EACH_BIT(k, program->summed) {
            const ow_tensor *sum = layout->operands[k];
            while (!reduced && sum->shape.dims[--next_kept[k]] == 1) {
            }
            layout->strides[d][k] = reduced ? 0 : sum->strides[next_kept[k]];
        }
    }
}

void ow_layout_swap(ow_layout *layout, int32_t a, int32_t b) {
    const int64_t extent = layout->extents[a];
    layout->extents[a] = layout->extents[b];
    layout->extents[b] = extent;
    if (ow_has_bit(layout->reduced, a) != ow_has_bit(layout->reduced, b))
        layout->reduced ^= 1U << a | 1U << b;
    OW_EACH_BIT(k, layout->strided) {
        const int64_t stride = layout->strides[a][k];
        layout->strides[a][k] = layout->strides[b][k];
        layout->strides[b][k] = stride;
    }
}

/* Stored operands have the first say, since scattering costs more than gathering. */
static bool belongs_inside(const ow_layout *layout, const ow_program *program, int32_t d,
                           int32_t other) {
    const uint64_t voters[] = {program->stored, program->loaded};
    for (int32_t round = 0; round < OW_LENGTH(voters); round++) {
        OW_EACH_BIT(k, voters[round] & layout->strided) {
            const int64_t stride = ow_abs(layout->strides[d][k]);
            const int64_t other_stride = ow_abs(layout->strides[other][k]);
            if (stride && other_stride && stride != other_stride)
                return stride < other_stride;
        }
    }
    return false;
}

static bool continues(const ow_layout *layout, int32_t inner, int32_t outer) {
    OW_EACH_BIT(k, layout->strided) {
        if (layout->strides[outer][k] != layout->strides[inner][k] * layout->extents[inner])
            return false;
    }
    return ow_has_bit(layout->reduced, inner) == ow_has_bit(layout->reduced, outer);
}

static void merge_dimensions(ow_layout *layout) {
    int32_t last = 0;
    for (int32_t d = 1; d < layout->rank; d++) {
        if (continues(layout, last, d))
            layout->extents[last] *= layout->extents[d];
        else if (++last != d)
            ow_layout_swap(layout, last, d);
    }
    layout->rank = last + 1;
    layout->reduced &= (1U << layout->rank) - 1;
}

void ow_layout_make(ow_layout *layout, const ow_program *program, const ow_shape *domain,
                    uint32_t axes, const ow_tensor *const *operands) {
    layout->operands = operands;
    layout->count = ow_count(domain);
    layout->strided = program->summed;
    OW_EACH_BIT(k, program->loaded | program->stored) {
        layout->strided |= program->values[k].uniform ? 0 : OW_BIT(k);
    }
    if (layout->count == 1 || is_flat(layout, program)) {
        layout->rank = 1;
        layout->reduced = program->summed != 0;
        layout->extents[0] = layout->count;
        OW_EACH_BIT(k, layout->strided) {
            layout->strides[0][k] = !ow_has_bit(program->summed, (int64_t)k);
        }
        return;
    }
    layout->rank = 0;
    layout->reduced = 0;
    take_dimensions(layout, program, domain, axes);
    for (int32_t d = 1; d < layout->rank; d++)
        for (int32_t at = d; at > 0 && belongs_inside(layout, program, at, at - 1); at--)
            ow_layout_swap(layout, at, at - 1);
    merge_dimensions(layout);
}

int64_t ow_layout_terms(const ow_layout *layout) {
    int64_t terms = 1;
    OW_EACH_BIT(d, layout->reduced) {
        terms *= layout->extents[d];
    }
    return terms;
}
