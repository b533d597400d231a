#include "core/overlap.h"

/* The bytes that a tensor covers in each `period` bytes, or all of them if it does not repeat. */
static int64_t window_in_period(const ow_tensor *tensor, int64_t period) {
    const int64_t size = ow_size_of(tensor->dtype);
    int64_t window = size;
    for (int32_t d = 0; d < tensor->shape.rank; d++) {
        if (tensor->shape.dims[d] <= 1)
            continue;
        const int64_t stride = ow_abs(tensor->strides[d]) * size;
        if (stride % period != 0)
            window += stride * (tensor->shape.dims[d] - 1);
    }
    return ow_min(window, period);
}

bool ow_interleave(const ow_footprint *a, const ow_footprint *b) {
    const ow_tensor *tensor = a->tensor;
    for (int32_t d = 0; d < tensor->shape.rank; d++) {
        if (tensor->shape.dims[d] <= 1 || tensor->strides[d] == 0)
            continue;
        const int64_t period = ow_abs(tensor->strides[d]) * ow_size_of(tensor->dtype);
        const int64_t shift = ((int64_t)(b->begin - a->begin) % period + period) % period;
        if (shift >= window_in_period(tensor, period) &&
            shift + window_in_period(b->tensor, period) <= period)
            return true;
    }
    return false;
}

bool ow_overlaps_itself(const ow_tensor *tensor) {
    int32_t order[OW_MAX_RANK];
    const int32_t count = ow_dims_by_stride(tensor, order);
    int64_t covered = 1;
    for (int32_t k = 0; k < count; k++) {
        const int64_t stride = ow_abs(tensor->strides[order[k]]);
        if (stride < covered)
            return ow_count(&tensor->shape) > 0;
        covered += stride * (tensor->shape.dims[order[k]] - 1);
    }
    return false;
}

/* Shell's sort, because qsort may allocate. */
static void sort_by_address(ow_footprint *footprints, int64_t count) {
    for (int64_t gap = count; gap > 1;) {
        gap = gap < 5 ? 1 : gap * 5 / 11;
        for (int64_t k = gap; k < count; k++) {
            const ow_footprint moved = footprints[k];
            int64_t at = k;
            for (; at >= gap && footprints[at - gap].begin > moved.begin; at -= gap)
                footprints[at] = footprints[at - gap];
            footprints[at] = moved;
        }
    }
}

bool ow_find_overlap(ow_footprint *footprints, int64_t count, int32_t labels[2]) {
    sort_by_address(footprints, count);
    int64_t next_written = 0;
    for (int64_t k = 0; k < count; k++) {
        const ow_footprint *a = &footprints[k];
        labels[0] = labels[1] = a->label;
        if (a->written && ow_overlaps_itself(a->tensor))
            return true;
        /* Skipping readers keeps many views of one input from costing their square. */
        while (next_written < count && (next_written <= k || !footprints[next_written].written))
            next_written++;
        for (int64_t j = a->written ? k + 1 : next_written;
             j < count && footprints[j].begin < a->end; j++) {
            labels[1] = footprints[j].label;
            if ((a->written || footprints[j].written) && ow_may_overlap(a, &footprints[j]))
                return true;
        }
    }
    return false;
}
