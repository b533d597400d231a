/* Sums along the rows or down the columns of a box. */
#include "cpu/vector/access.h"
#include "cpu/vector/total.h"

/* Up to a vector of doubles. Widening straight from memory spares splitting a vector of lanes. */
INLINE doubles load_piece(ow_dtype dtype, const char *from, int64_t count) {
#if defined(OW_LANE_F32) && defined(OW_ISA_avx512)
    if (dtype == OW_F32 && __builtin_constant_p(count))
        return _mm512_cvtps_pd(_mm256_loadu_ps((const float *)from));
#elif defined(OW_LANE_F32) && defined(OW_ISA_avx2)
    if (dtype == OW_F32 && __builtin_constant_p(count))
        return _mm256_cvtps_pd(_mm_loadu_ps((const float *)from));
#endif
    return widen_piece(load(dtype, from, count), 0);
}

INLINE void add_from(total *sum, ow_dtype dtype, const char *from, int64_t count, bool squares) {
    if (dtype != OW_F32 || VECTOR_BYTES < 32 || !__builtin_constant_p(count)) {
        total_add(sum, load(dtype, from, count), squares);
        return;
    }
    UNROLLED
    for (int64_t k = 0; k < PIECES; k++)
        total_add_piece(sum, (int)k,
                        load_piece(dtype, from + k * DOUBLES * stored_size(dtype), DOUBLES),
                        squares);
}

/* Gives the first `count` of these sums to the totals, or the results, from number `first` on. */
INLINE void deliver(double *totals, const ow_sum_box *box, int64_t first, doubles sums,
                    int64_t count) {
    if (!OW_FLOATING || !box->results) {
        add_to_doubles(totals + first, sums);
        return;
    }
    if (box->is_mean)
        sums /= (double)box->terms;
    const piece_of_real rounded = narrow_piece(sums);
    char *to = (char *)box->results + first * (int64_t)sizeof(lane);
    if (count >= DOUBLES)
        memcpy(to, &rounded, sizeof rounded);
    else if (count > 0)
        write_part(to, &rounded, sizeof rounded, count * (int64_t)sizeof(lane));
}

INLINE doubles sum_run(ow_dtype dtype, const char *row, int64_t count, bool squares) {
    enum { CHAINS = 4 }; /* enough to hide the latency of an add */
    const int64_t size = stored_size(dtype), stride = (int64_t)CHAINS * LANES;
    total sum = {};
    int64_t at = 0;
    if (count >= 2 * stride) {
        total chains[CHAINS] = {};
        for (; at + stride <= count; at += stride) {
            UNROLLED
            for (int64_t k = 0; k < CHAINS; k++) {
                ow_prefetch(row, (at + k * LANES) * size + 4 * (int64_t)OW_USUAL_AHEAD);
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

INLINE doubles sum_row(ow_dtype dtype, const char *row, int64_t count, bool squares) {
    if (dtype != OW_F64)
        return sum_run(dtype, row, count, squares);
    enum { RUN = 64 * LANES };
    grand_total grand = {};
    for (int64_t at = 0; at < count; at += RUN)
        grand_total_add(&grand, sum_run(dtype, row + at * stored_size(dtype),
                                        ow_min(RUN, count - at), squares));
    return grand_total_lanes(&grand);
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

/* Adding across the lanes is what a short row costs, so a vector's worth of rows share it. */
INLINE doubles fold_rows(doubles *rows) {
    UNROLLED
    for (int64_t round = __builtin_ctz(DOUBLES) - 1; round >= 0; round--) {
        const int64_t pairs = 1 << round;
        UNROLLED
        for (int64_t k = 0; k < pairs; k++)
            rows[k] = add_pairs(rows[2 * k], rows[2 * k + 1]);
    }
    return rows[0];
}

INLINE void add_to_rows(doubles *rows, ow_dtype dtype, const char *from, int64_t pitch,
                        int64_t count, bool squares) {
    UNROLLED
    for (int64_t k = 0; k < DOUBLES; k++) {
        prefetch_after(from + k * pitch);
        const doubles piece = load_piece(dtype, from + k * pitch, count);
        rows[k] = plus_term(rows[k], piece, squares);
    }
}

/* Side by side, which needs no partial sums within a row. */
INLINE doubles sum_short_rows(ow_dtype dtype, const char *from, int64_t pitch, int64_t terms,
                              bool squares) {
    const int64_t size = stored_size(dtype);
    doubles rows[DOUBLES] = {};
    int64_t at = 0;
    for (; at + DOUBLES <= terms; at += DOUBLES)
        add_to_rows(rows, dtype, from + at * size, pitch, DOUBLES, squares);
    if (at < terms)
        add_to_rows(rows, dtype, from + at * size, pitch, terms - at, squares);
    return fold_rows(rows);
}

INLINE truth lane_numbers(void) {
    truth numbers = {};
    UNROLLED
    for (int k = 0; k < LANES; k++)
        numbers[k] = k;
    return numbers;
}

/* From the lanes of `a` and then `b`, with indices that wrap around. */
INLINE real pick_lanes(real a, real b, truth indices) {
#if defined(__clang__)
    return BY_LANE((indices[k] & LANES ? b : a)[indices[k] % LANES]);
#else
    return __builtin_shuffle(a, b, indices);
#endif
}

/* Rows of 2 to 4 terms with no gap between them are taken apart into columns. The count is a
 * constant, and so are the permutations. */
INLINE total sum_tiny_rows(ow_dtype dtype, const char *from, int terms) {
    real vectors[4] = {};
    UNROLLED
    for (int64_t v = 0; v < terms; v++)
        vectors[v] = load(dtype, from + v * LANES * stored_size(dtype), LANES);
    total sums = {};
    UNROLLED
    for (int term = 0; term < terms; term++) {
        const truth indices = lane_numbers() * terms + term;
        const real column = pick_lanes(vectors[0], vectors[1], indices);
        const truth later = lane_numbers() + ((indices >= 2 * (lane_int)LANES) & LANES);
        total_add(&sums,
                  terms == 2
                      ? column
                      : pick_lanes(column, pick_lanes(vectors[2], vectors[3], indices), later),
                  false);
    }
    return sums;
}

INLINE void deliver_total(double *totals, const ow_sum_box *box, int64_t first, const total *sums,
                          int64_t count) {
    UNROLLED
    for (int64_t k = 0; k < PIECES; k++)
        deliver(totals, box, first + k * DOUBLES, sums->pieces[k], count - k * DOUBLES);
}

INLINE void sum_rows(ow_dtype dtype, double *totals, const char *terms, const ow_sum_box *box,
                     bool squares) {
    enum { LONG_ROW = 128 };
    const int64_t pitch = box->outer_stride * stored_size(dtype);
    const bool tiny =
        !squares && box->terms == box->outer_stride && box->terms >= 2 && box->terms <= 4;
    int64_t first = 0;
    for (; tiny && first + LANES <= box->outer; first += LANES) {
        const char *from = terms + first * pitch;
        const total sums = box->terms == 2   ? sum_tiny_rows(dtype, from, 2)
                           : box->terms == 3 ? sum_tiny_rows(dtype, from, 3)
                                             : sum_tiny_rows(dtype, from, 4);
        deliver_total(totals, box, first, &sums, LANES);
    }
    for (; box->terms < LONG_ROW && first + DOUBLES <= box->outer; first += DOUBLES)
        deliver(totals, box, first,
                sum_short_rows(dtype, terms + first * pitch, pitch, box->terms, squares), DOUBLES);
    for (; first < box->outer; first += DOUBLES) {
        doubles rows[DOUBLES] = {};
        for (int64_t k = 0; k < DOUBLES && first + k < box->outer; k++)
            rows[k] = sum_row(dtype, terms + (first + k) * pitch, box->terms, squares);
        deliver(totals, box, first, fold_rows(rows), box->outer - first);
    }
}

/* Adds down `vectors` vectors of columns, each `width` lanes wide. */
INLINE void sum_columns(ow_dtype dtype, double *totals, const ow_sum_box *box, int64_t first,
                        const char *top, int64_t vectors, int64_t width, bool squares) {
    const int64_t size = stored_size(dtype);
    total sums[4] = {};
    for (int64_t term = 0; term < box->terms; term++, top += box->term_stride * size) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            ow_prefetch(top, v * LANES * size + OW_USUAL_AHEAD / 4);
            add_from(&sums[v], dtype, top + v * LANES * size, width, squares);
        }
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        deliver_total(totals, box, first + v * LANES, &sums[v], width);
}

/* A few rows that are all of their sums are streams like a formula's, and get as plain a loop. This
 * gives how many columns it did. */
INLINE int64_t sum_few_rows(ow_dtype dtype, double *totals, ow_sum_box box, int64_t first,
                            const char *top, bool squares) {
    const int64_t size = stored_size(dtype), whole = box.inner & -LANES;
    for (int64_t at = 0; at < whole; at += LANES) {
        total sums = {};
        for (int64_t term = 0; term < box.terms; term++)
            add_from(&sums, dtype, top + (term * box.term_stride + at) * size, LANES, squares);
        deliver_total(totals, &box, first + at, &sums, LANES);
    }
    return whole;
}

INLINE void sum_all_columns(ow_dtype dtype, double *totals, const ow_sum_box *box, int64_t first,
                            const char *top, bool squares) {
    const int64_t size = stored_size(dtype), wide = 4 * (int64_t)LANES;
    const bool few = OW_FLOATING && box->results && box->terms <= 8;
    int64_t at = few ? sum_few_rows(dtype, totals, *box, first, top, squares) : 0;
    for (; at + wide <= box->inner; at += wide)
        sum_columns(dtype, totals, box, first + at, top + at * size, 4, LANES, squares);
    for (; at < box->inner; at += LANES)
        sum_columns(dtype, totals, box, first + at, top + at * size, 1,
                    ow_min(box->inner - at, LANES), squares);
}

INLINE void sum_box(ow_dtype dtype, double *totals, const char *terms, ow_sum_box box,
                    bool squares) {
    if (box.inner == 1 && box.term_stride == 1) {
        sum_rows(dtype, totals, terms, &box, squares);
        return;
    }
    for (int64_t outer = 0; outer < box.outer; outer++)
        sum_all_columns(dtype, totals, &box, outer * box.inner,
                        terms + outer * box.outer_stride * stored_size(dtype), squares);
}

/* Narrow rows with no gap between them are added several at a time, as rows of whole vectors. This
 * takes those rows off the box. */
INLINE void sum_as_wider_rows(ow_sum_kernel kernel, int64_t size, double *totals,
                              const char **terms, ow_sum_box *box, bool squares) {
    enum { WHOLE = 4 * LANES, WIDEST = 512, FEWEST_ROWS = 8 };
    const int64_t inner = box->inner, folded = WHOLE / ow_min(inner & -inner, WHOLE);
    const int64_t width = inner * folded, rows = box->terms / folded;
    if (folded == 1 || width > WIDEST || rows < FEWEST_ROWS)
        return;
    double sums[WIDEST + OW_TOTALS_PADDING];
    memset(sums, 0, sizeof sums);
    kernel(sums, *terms, &(ow_sum_box){1, rows, width, rows * width, width}, squares);
    for (int64_t row = 0; row < folded; row++)
        for (int64_t k = 0; k < inner; k++)
            totals[k] += sums[row * inner + k];
    *terms += rows * width * size;
    box->terms -= rows * folded;
}

#define KERNEL(dtype, ...)                                                                        \
    void EXPORTED(sum_##dtype)(double *totals, const char *terms, const ow_sum_box *box,          \
                               bool squares) {                                                    \
        ow_sum_box left = *box;                                                                   \
        if (left.inner > 1 && left.term_stride == left.inner && left.outer == 1 && !left.results) \
            sum_as_wider_rows(EXPORTED(sum_##dtype), stored_size(OW_##dtype), totals, &terms,     \
                              &left, squares);                                                    \
        if (squares)                                                                              \
            sum_box(OW_##dtype, totals, terms, left, true);                                       \
        else                                                                                      \
            sum_box(OW_##dtype, totals, terms, left, false);                                      \
    }
EACH_STORAGE(KERNEL, )
