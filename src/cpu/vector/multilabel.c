/* One row of the multilabel margin loss. A label with score s has the threshold s - 1, and each
 * other class adds what its score exceeds that by. Setting the labels' own scores to -infinity
 * leaves loops with no branch. With many labels, sorting the thresholds turns labels x classes
 * into classes x log(labels). */
#include "cpu/vector/access.h"
#include "cpu/vector/total.h"

enum { BLOCK = 4, SEARCHES = 8, SORT_FROM = 6 * LANES + 16 };

/* Tells whether every threshold is finite. */
static bool take_thresholds(const ow_row *row) {
    lane *scores = row->scores, *thresholds = row->thresholds;
    bool finite = true;
    for (int64_t k = 0; k < row->label_count; k++) {
        thresholds[k] = scores[row->labels[k]] - 1;
        finite &= isfinite(thresholds[k]) != 0;
    }
    for (int64_t k = 0; k < BLOCK; k++) {
        thresholds[row->label_count + k] = INFINITY;
        store(LANE_DTYPE, scores + row->classes + k * LANES, splat(-INFINITY), LANES, false);
    }
    for (int64_t k = 0; k < row->excluded_count; k++)
        scores[row->excluded[k]] = -INFINITY;
    return finite;
}

/* Against a threshold that is not finite, -infinity is no mask. Such rows are rare. */
static double sum_with_care(const ow_row *row) {
    const lane *scores = row->scores, *thresholds = row->thresholds;
    bool *excluded = memset(row->sorted, 0, (size_t)row->classes);
    for (int64_t k = 0; k < row->excluded_count; k++)
        excluded[row->excluded[k]] = true;
    double sum = 0;
    for (int64_t k = 0; k < row->label_count && !isnan(sum); k++) {
        for (int64_t i = 0; i < row->classes; i++) {
            const double excess = (double)scores[i] - (double)thresholds[k];
            sum += excluded[i] || excess < 0 ? 0 : excess;
        }
    }
    return sum;
}

static double sum_directly(const ow_row *row) {
    const lane *scores = row->scores, *thresholds = row->thresholds;
    total sum = {};
    for (int64_t at = 0; at < row->classes; at += (int64_t)BLOCK * LANES) {
        real x[BLOCK], sums[BLOCK] = {};
        UNROLLED
        for (int64_t v = 0; v < BLOCK; v++)
            x[v] = load(LANE_DTYPE, scores + at + v * LANES, LANES);
        for (int64_t k = 0; k < row->label_count; k++) {
            UNROLLED
            for (int v = 0; v < BLOCK; v++) {
                const real excess = x[v] - thresholds[k];
                sums[v] += where(excess < 0, splat(0), excess);
            }
        }
        total_add(&sum, (sums[0] + sums[1]) + (sums[2] + sums[3]), false);
    }
    return total_value(&sum);
}

/* Leaves in `gradient` how often each class is in an active term: + as the other, - as the label.
 */
static void count_directly(const ow_row *row) {
    const lane *scores = row->scores;
    lane *thresholds = row->thresholds, *counts = row->gradient;
    for (int64_t k = 0; k == 0 || k < row->label_count; k += BLOCK) {
        real limits[BLOCK], exceeded[BLOCK] = {};
        UNROLLED
        for (int v = 0; v < BLOCK; v++)
            limits[v] = splat(thresholds[k + v]);
        for (int64_t at = 0; at < row->classes; at += LANES) {
            const real x = load(LANE_DTYPE, scores + at, LANES);
            real count = k ? load(LANE_DTYPE, counts + at, LANES) : splat(0);
            UNROLLED
            for (int v = 0; v < BLOCK; v++) {
                const real active = where(x > limits[v], splat(1), splat(0));
                count += active;
                exceeded[v] += active;
            }
            store(LANE_DTYPE, counts + at, count, LANES, false);
        }
        UNROLLED
        for (int v = 0; v < BLOCK; v++) {
            total sum = {};
            total_add(&sum, exceeded[v], false);
            row->totals[k + v] = total_value(&sum);
        }
    }
    for (int64_t k = 0; k < row->label_count; k++)
        counts[row->labels[k]] -= (lane)row->totals[k];
}

static inline unsigned digit_of(lane x, unsigned place) {
    lane_bits raw;
    memcpy(&raw, &x, sizeof raw);
    const lane_bits ordered = raw ^ ((lane_bits)((lane_int)raw >> (8 * sizeof raw - 1)) | SIGN_BIT);
    return (unsigned)(ordered >> 8 * place) & 0xffU;
}

/* A radix sort into `sorted`. NaN, which nothing exceeds, counts as infinity. */
static const lane *sort_thresholds(const ow_row *row) {
    lane *thresholds = row->thresholds, *sorted = row->sorted;
    const int64_t count = row->label_count;
    uint32_t starts[sizeof(lane)][256] = {};
    for (int64_t k = 0; k < count; k++) {
        thresholds[k] = isnan(thresholds[k]) ? (lane)INFINITY : thresholds[k];
        UNROLLED
        for (unsigned place = 0; place < sizeof(lane); place++)
            starts[place][digit_of(thresholds[k], place)]++;
    }
    const lane *from = thresholds;
    for (unsigned place = 0; place < sizeof(lane); place++) {
        for (uint32_t digit = 0, start = 0; digit < 256; digit++) {
            start += starts[place][digit];
            starts[place][digit] = start - starts[place][digit];
        }
        lane *to = place % 2 ? sorted : sorted + count;
        for (int64_t k = 0; k < count; k++)
            to[starts[place][digit_of(from[k], place)]++] = from[k];
        from = to;
    }
    return sorted;
}

/* How many thresholds lie below each of SEARCHES values. The searches overlap their latencies. */
INLINE void rank_among(const lane *sorted, int64_t count, const lane *values, int64_t *ranks) {
    UNROLLED
    for (int v = 0; v < SEARCHES; v++)
        ranks[v] = 0;
    for (int64_t left = count; left > 1; left -= left / 2) {
        UNROLLED
        for (int v = 0; v < SEARCHES; v++)
            ranks[v] += left / 2 & -(int64_t)(sorted[ranks[v] + left / 2 - 1] < values[v]);
    }
    UNROLLED
    for (int v = 0; v < SEARCHES; v++)
        ranks[v] += sorted[ranks[v]] < values[v];
}

static double sum_sorted(const ow_row *row) {
    const lane *scores = row->scores, *sorted = sort_thresholds(row);
    double *below = row->totals, sums[SEARCHES] = {}, sum = 0;
    below[0] = 0;
    for (int64_t k = 0; k < row->label_count; k++)
        below[k + 1] = below[k] + (double)sorted[k];
    for (int64_t at = 0; at < row->classes; at += SEARCHES) {
        int64_t ranks[SEARCHES];
        rank_among(sorted, row->label_count, scores + at, ranks);
        UNROLLED
        for (int v = 0; v < SEARCHES; v++) {
            /* Keeps a NaN, but not the -infinity that would make one. */
            const lane x = sorted[0] > scores[at + v] ? sorted[0] : scores[at + v];
            sums[v] += (double)ranks[v] * (double)x - below[ranks[v]];
        }
    }
    for (int v = 0; v < SEARCHES; v++)
        sum += sums[v];
    return sum;
}

static void count_sorted(const ow_row *row) {
    const lane *scores = row->scores, *thresholds = row->thresholds, *sorted = sort_thresholds(row);
    lane *counts = row->gradient;
    double *ranked = memset(row->totals, 0, (size_t)(row->label_count + 2) * sizeof(double));
    int64_t ranks[SEARCHES];
    for (int64_t at = 0; at < row->classes; at += SEARCHES) {
        rank_among(sorted, row->label_count, scores + at, ranks);
        UNROLLED
        for (int v = 0; v < SEARCHES; v++) {
            counts[at + v] = (lane)ranks[v];
            ranked[ranks[v]]++;
        }
    }
    /* A class exceeds a threshold exactly if its rank is higher than the threshold's own. */
    for (int64_t k = row->label_count; k >= 0; k--)
        ranked[k] += ranked[k + 1];
    for (int64_t at = 0; at < row->label_count; at += SEARCHES) {
        rank_among(sorted, row->label_count, thresholds + at, ranks);
        for (int64_t v = 0; v < SEARCHES && at + v < row->label_count; v++)
            counts[row->labels[at + v]] -= (lane)ranked[ranks[v] + 1];
    }
}

static double sum_terms(const ow_row *row) {
    if (!take_thresholds(row))
        return sum_with_care(row);
    return row->label_count < SORT_FROM ? sum_directly(row) : sum_sorted(row);
}

static void differentiate(const ow_row *row, double scale) {
    take_thresholds(row);
    if (row->label_count < SORT_FROM)
        count_directly(row);
    else
        count_sorted(row);
    lane *gradient = row->gradient;
    for (int64_t at = 0; at < row->classes; at += LANES) {
        const real count = load(LANE_DTYPE, gradient + at, LANES);
        store(LANE_DTYPE, gradient + at, where(count == 0, count, count * splat(scale)), LANES,
              false);
    }
}

const ow_row_kernels EXPORTED(JOIN(rows, OW_LANE)) = {sum_terms, differentiate};
