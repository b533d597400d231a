/* Runs several launches a band at a time. */
#include "core/dtype.h"
#include "graph/run.h"

/* Where a band begins along each of the shared extents, and how long it is. */
typedef struct band_box {
    int32_t depth;
    int64_t starts[OW_MAX_RANK], lengths[OW_MAX_RANK];
} band_box;

static void locate(const ow_bands *bands, int64_t index, band_box *box) {
    const int32_t last = bands->depth - 1;
    const int64_t cut = index % bands->cuts;
    box->depth = bands->depth;
    box->starts[last] = ow_share_start(bands->extents[last], cut, bands->cuts);
    box->lengths[last] =
        ow_share_start(bands->extents[last], cut + 1, bands->cuts) - box->starts[last];
    index /= bands->cuts;
    for (int32_t level = last - 1; level >= 0; index /= bands->extents[level--]) {
        box->starts[level] = index % bands->extents[level];
        box->lengths[level] = 1;
    }
}

static int32_t next_long_axis(const ow_shape *shape, int32_t axis) {
    while (shape->dims[++axis] == 1) {
    }
    return axis;
}

static void narrow_domain(const band_box *box, ow_shape *domain) {
    for (int32_t level = 0, axis = -1; level < box->depth; level++) {
        axis = next_long_axis(domain, axis);
        domain->dims[axis] = box->lengths[level];
    }
}

/* Narrows an operand of the whole `domain` to the lengths of `box`, from the starts of `home`. */
static void narrow_operand(const band_box *box, const band_box *home, const ow_shape *domain,
                           bool is_sum, ow_tensor *operand) {
    ow_shape *shape = &operand->shape;
    for (int32_t level = 0, axis = -1, own = -1; level < box->depth; level++) {
        axis = next_long_axis(domain, axis);
        own = is_sum ? next_long_axis(shape, own) : axis + shape->rank - domain->rank;
        if (own < 0 || shape->dims[own] == 1)
            continue;
        shape->dims[own] = box->lengths[level];
        operand->data = (char *)operand->data +
                        home->starts[level] * operand->strides[own] * ow_size_of(operand->dtype);
    }
}

/* A band of another layout would be scattered over memory. */
static bool suits_bands(const ow_running *run, const ow_launch *launches) {
    for (int32_t k = 0; k < launches->bands->group_count; k++) {
        for (int32_t operand = 0; operand < launches[k].operand_count; operand++) {
            ow_tensor room;
            if (!ow_is_row_major(ow_tensor_at(run, launches[k].operands[operand], &room)))
                return false;
        }
    }
    return true;
}

static void launch_band(const ow_running *run, const ow_queue *queue, const ow_launch *launch,
                        const band_box *box, const band_box *first) {
    ow_tensor parts[launch->operand_count];
    const ow_tensor *operands[OW_MAX_OPERANDS];
    for (int32_t k = 0; k < launch->operand_count; k++) {
        parts[k] = *ow_tensor_at(run, launch->operands[k], &parts[k]);
        operands[k] = &parts[k];
        narrow_operand(box, ow_has_bit(launch->confined, k) ? first : box, &launch->summary.domain,
                       ow_has_bit(launch->program.summed, k), &parts[k]);
    }
    ow_shape domain = launch->summary.domain;
    narrow_domain(box, &domain);
    (void)ow_queue_run(queue, &launch->program, launch->code, &domain, launch->axes, operands);
}

typedef struct banded_run {
    const ow_running *run;
    const ow_launch *launches;
} banded_run;

/* A thread keeps each band of a confined intermediate where its first band would lie. */
static void launch_bands(const void *job, ow_queue *own, int64_t begin, int64_t end) {
    const banded_run *banded = job;
    const ow_bands *bands = banded->launches->bands;
    band_box first, box;
    locate(bands, begin, &first);
    for (int64_t index = begin; index < end; index++) {
        locate(bands, index, &box);
        for (int32_t k = 0; k < bands->group_count; k++) {
            const ow_launch *each = &banded->launches[k];
            own->kept_near = each->kept_near;
            launch_band(banded->run, own, each, &box, &first);
        }
    }
}

bool ow_run_in_bands(const ow_running *run, const ow_launch *launches) {
    if (!suits_bands(run, launches))
        return false;
    run->queue.backend->run_bands(&run->queue, launches->bands->count, launch_bands,
                                  &(banded_run){run, launches});
    return true;
}
