/* Sums along the rows or down the columns of a contiguous box. */
#include "cpu/vector/access.h"
#include "cpu/vector/total.h"

INLINE double sum_row(ow_dtype dtype, const char *row, int64_t count, bool squares) {
    enum { CHAINS = 4 }; /* enough to hide the latency of an add */
    const int64_t size = stored_size(dtype), stride = (int64_t)CHAINS * LANES;
    total sum = {0};
    int64_t at = 0;
    if (count >= stride) {
        total chains[CHAINS] = {0};
        for (; at + stride <= count; at += stride) {
            UNROLLED for (int64_t k = 0; k < CHAINS; k++) {
                prefetch_after(row + (at + k * LANES) * size);
                total_add(&chains[k], load(dtype, row + (at + k * LANES) * size, LANES), squares);
            }
        }
        UNROLLED for (int k = 0; k < CHAINS; k++) total_merge(&sum, &chains[k]);
    }
    for (; at + LANES <= count; at += LANES)
        total_add(&sum, load(dtype, row + at * size, LANES), squares);
    if (at < count)
        total_add(&sum, load(dtype, row + at * size, count - at), squares);
    return total_value(&sum);
}

/* Adds down `width` columns, at most one vector of them. */
INLINE void sum_columns(ow_dtype dtype, double *totals, const char *top, const ow_sum_box *box,
                        int64_t width, bool squares) {
    total sum = {0}, before;
    for (int64_t term = 0; term < box->terms; term++) {
        const char *row = top + term * box->inner * stored_size(dtype);
        prefetch_after(row);
        total_add(&sum, load(dtype, row, width), squares);
    }
    memcpy(&before, totals, sizeof before);
    total_merge(&sum, &before);
    memcpy(totals, &sum, sizeof sum);
}

INLINE void sum_box(ow_dtype dtype, double *totals, const char *terms, ow_sum_box box,
                    bool squares) {
    const int64_t size = stored_size(dtype);
    for (int64_t outer = 0; outer < box.outer; outer++) {
        if (box.inner == 1) {
            *totals += sum_row(dtype, terms, box.terms, squares);
        } else {
            int64_t at = 0;
            for (; at + LANES <= box.inner; at += LANES)
                sum_columns(dtype, totals + at, terms + at * size, &box, LANES, squares);
            if (at < box.inner)
                sum_columns(dtype, totals + at, terms + at * size, &box, box.inner - at, squares);
        }
        totals += box.inner;
        terms += box.terms * box.inner * size;
    }
}

#define KERNEL(dtype, ...)                                                               \
    void EXPORTED(sum_##dtype)(double *totals, const char *terms, const ow_sum_box *box, \
                               bool squares) {                                           \
        if (squares)                                                                     \
            sum_box(OW_##dtype, totals, terms, *box, true);                              \
        else                                                                             \
            sum_box(OW_##dtype, totals, terms, *box, false);                             \
    }
EACH_STORAGE(KERNEL, )
