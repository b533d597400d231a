/* Sums along the rows or down the columns of a box. */
#include "cpu/vector/access.h"
#include "cpu/vector/total.h"

INLINE void add_from(total *sum, ow_dtype dtype, const char *from, int64_t count, bool squares) {
#if defined(OW_LANE_F32) && defined(OW_ISA_avx512)
    /* Widening halves straight from memory spares the shuffle that would split a vector. */
    if (dtype == OW_F32 && __builtin_constant_p(count)) {
        UNROLLED
        for (int64_t k = 0; k < PIECES; k++)
            total_add_piece(sum, (int)k,
                            _mm512_cvtps_pd(_mm256_loadu_ps((const float *)from + k * DOUBLES)),
                            squares);
        return;
    }
#endif
    total_add(sum, load(dtype, from, count), squares);
}

INLINE doubles sum_row(ow_dtype dtype, const char *row, int64_t count, bool squares) {
    enum { CHAINS = 4 }; /* enough to hide the latency of an add */
    const int64_t size = stored_size(dtype), stride = (int64_t)CHAINS * LANES;
    total sum = {0};
    int64_t at = 0;
    if (count >= 2 * stride) {
        total chains[CHAINS] = {0};
        for (; at + stride <= count; at += stride) {
            UNROLLED
            for (int64_t k = 0; k < CHAINS; k++) {
                prefetch_after(row + (at + k * LANES) * size);
                add_from(&chains[k], dtype, row + (at + k * LANES) * size, LANES, squares);
            }
        }
        UNROLLED
        for (int k = 0; k < CHAINS; k++)
            total_merge(&sum, &chains[k]);
    }
    for (; at + LANES <= count; at += LANES)
        add_from(&sum, dtype, row + at * size, LANES, squares);
    if (at < count)
        add_from(&sum, dtype, row + at * size, count - at, squares);
    return total_lanes(&sum);
}

/* The sums of neighbouring lanes: those of `a`, then those of `b`. */
INLINE doubles add_pairs(doubles a, doubles b) {
#if VECTOR_BYTES == 64
    return __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14) +
           __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15);
#elif VECTOR_BYTES == 32
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
#else
    return __builtin_shufflevector(a, b, 0, 2) + __builtin_shufflevector(a, b, 1, 3);
#endif
}

INLINE void add_to_totals(double *totals, doubles sums) {
    doubles before;
    memcpy(&before, totals, sizeof before);
    sums += before;
    memcpy(totals, &sums, sizeof sums);
}

/* Adding across the lanes is what a short row costs, so a vector's worth of rows share it. */
INLINE void fold_rows(double *totals, doubles *rows) {
    UNROLLED
    for (int64_t round = __builtin_ctz(DOUBLES) - 1; round >= 0; round--) {
        const int64_t pairs = 1 << round;
        UNROLLED
        for (int64_t k = 0; k < pairs; k++)
            rows[k] = add_pairs(rows[2 * k], rows[2 * k + 1]);
    }
    add_to_totals(totals, rows[0]);
}

INLINE void sum_rows(ow_dtype dtype, double *totals, const char *terms, ow_sum_box box,
                     bool squares) {
    const int64_t pitch = box.outer_stride * stored_size(dtype);
    int64_t first = 0;
    for (; box.terms <= DOUBLES && first + DOUBLES <= box.outer; first += DOUBLES) {
        doubles rows[DOUBLES];
        UNROLLED
        for (int64_t k = 0; k < DOUBLES; k++) {
            const doubles row = widen_piece(load(dtype, terms + (first + k) * pitch, box.terms), 0);
            rows[k] = squares ? row * row : row;
        }
        fold_rows(totals + first, rows);
    }
    for (; first < box.outer; first += DOUBLES) {
        doubles rows[DOUBLES] = {0};
        for (int64_t k = 0; k < DOUBLES && first + k < box.outer; k++)
            rows[k] = sum_row(dtype, terms + (first + k) * pitch, box.terms, squares);
        fold_rows(totals + first, rows);
    }
}

/* Adds down `vectors` vectors of columns, each `width` lanes wide. */
INLINE void sum_columns(ow_dtype dtype, double *totals, const char *top, const ow_sum_box *box,
                        int64_t vectors, int64_t width, bool squares) {
    const int64_t size = stored_size(dtype);
    total sums[4] = {0};
    for (int64_t term = 0; term < box->terms; term++, top += box->term_stride * size) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            ow_prefetch(top, v * VECTOR_BYTES + 512);
            add_from(&sums[v], dtype, top + v * LANES * size, width, squares);
        }
    }
    UNROLLED
    for (int64_t k = 0; k < vectors * PIECES; k++)
        add_to_totals(totals + k * DOUBLES, sums[k / PIECES].pieces[k % PIECES]);
}

INLINE void sum_box(ow_dtype dtype, double *totals, const char *terms, ow_sum_box box,
                    bool squares) {
    const int64_t size = stored_size(dtype), wide = 4 * (int64_t)LANES;
    if (box.inner == 1 && box.term_stride == 1) {
        sum_rows(dtype, totals, terms, box, squares);
        return;
    }
    for (int64_t outer = 0; outer < box.outer;
         outer++, totals += box.inner, terms += box.outer_stride * size) {
        int64_t at = 0;
        for (; at + wide <= box.inner; at += wide)
            sum_columns(dtype, totals + at, terms + at * size, &box, 4, LANES, squares);
        for (; at < box.inner; at += LANES)
            sum_columns(dtype, totals + at, terms + at * size, &box, 1,
                        ow_min(box.inner - at, LANES), squares);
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
