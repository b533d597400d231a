/* The multilabel margin loss and its gradient. Before this file comes the type `Score`.
 *
 * A block takes a row, and is as small as one warp if rows are short. A label with score s has the
 * threshold s - 1, and each other class adds what its score exceeds that by. With the thresholds
 * sorted, a class needs only its rank among them. */
#include "block.cuh"

using Real = Either<is_half<Score>, f32, Score>;

constexpr u32 SORT_FROM = 24;
constexpr int BATCH = 4; /* scores that a thread loads before it uses any */

DEVICE Real infinity() {
    return reinterpret<f32>(0x7f800000U);
}

DEVICE Real not_a_number() {
    return reinterpret<f32>(0x7fc00000U);
}

/* One row of an operand. */
struct Cells {
    const ow_row_operand &operand;
    i64 row;

    template <class T> DEVICE T &at(u32 column) const {
        return *global<T>(operand.address + row * operand.row_stride +
                          column * operand.class_stride);
    }

    DEVICE i64 index(u32 column) const {
        return operand.size == sizeof(i64) ? at<i64>(column) : at<i32>(column);
    }

    DEVICE void set_index(u32 column, i32 value) const {
        if (operand.size == sizeof(i64))
            at<i64>(column) = value;
        else
            at<i32>(column) = value;
    }
};

struct Row {
    const ow_row_arguments &arguments;
    const i64 row;
    const u32 classes = u32(arguments.classes);
    u32 count, slots; /* of labels; and that rounded up to a power of two */
    bool is_bad, has_finite_thresholds;
    Real *thresholds;
    u32 *excluded;        /* a bit for each class */
    f64 *sums;            /* for the loss: of the thresholds before each */
    u32 *labels, *counts; /* for the gradient, in the same memory */

    DEVICE Cells cells(const ow_row_operand &operand) const { return {operand, row}; }
    DEVICE Real score(u32 k) const { return convert<Real>(cells(arguments.scores).at<Score>(k)); }
    DEVICE bool is_excluded(u32 k) const { return (excluded[k / 32] >> k % 32 & 1) != 0; }
    DEVICE void exclude(u32 k) const { atomicOr(&excluded[k / 32], 1U << k % 32); }

    /* Finds the first entry that is not a label. Nothing is indexed by one that has not passed. */
    DEVICE void count_labels() {
        const Cells target = cells(arguments.target);
        for (u32 k = threadIdx.x;; k += blockDim.x) {
            const bool ends = k >= classes || u64(target.index(k)) >= classes;
            if (__syncthreads_or(ends)) {
                count = combine_block(ends ? k : ~0U, Least{});
                break;
            }
        }
        is_bad = count < classes && target.index(count) != -1;
        if (is_bad && arguments.first_bad && threadIdx.x == 0)
            atomicMin(global<u64>(arguments.first_bad), u64(row) * classes + count);
    }

    DEVICE void find_room() {
        slots = count > 1 ? 1U << (32 - __clz(count - 1)) : 1;
        const bool fits =
            OW_ROOM_SIZE(arguments.classes, i64(slots), i64(sizeof(Real))) <= arguments.shared_size;
        char *room = fits ? dynamic_shared()
                          : global<char>(arguments.spills + blockIdx.x * arguments.spill_size);
        sums = reinterpret_cast<f64 *>(room);
        labels = reinterpret_cast<u32 *>(room);
        counts = labels + slots;
        thresholds = reinterpret_cast<Real *>(sums + slots + 1);
        excluded = reinterpret_cast<u32 *>(thresholds + slots);
    }

    template <bool GRADIENT> DEVICE void begin() {
        count_labels();
        find_room();
        ROLLED for (u32 k = threadIdx.x; k < (classes + 31) / 32; k += blockDim.x)
            excluded[k] = 0;
        __syncthreads();
        const bool flags_are_given = GRADIENT && arguments.is_target.address;
        for (u32 k = threadIdx.x; flags_are_given && k < classes; k += blockDim.x)
            if (cells(arguments.is_target).index(k))
                exclude(k);
        bool is_finite = true;
        ROLLED for (u32 k = threadIdx.x; k < slots; k += blockDim.x) {
            const bool is_label = k < count;
            const u32 label = is_label ? u32(cells(arguments.target).index(k)) : ~0U;
            const Real threshold = is_label ? score(label) - 1 : infinity();
            is_finite &= !is_label || fabs(threshold) < infinity();
            /* Nothing exceeds a NaN. */
            thresholds[k] = GRADIENT && is_nan(threshold) ? infinity() : threshold;
            if (is_label && !flags_are_given)
                exclude(label);
            if (GRADIENT) {
                labels[k] = label;
                counts[k] = 0;
            }
        }
        has_finite_thresholds = !__syncthreads_or(!is_finite);
    }

    /* A bitonic sort. WITH_LABELS, the copies of a repeated label end up side by side. */
    template <bool WITH_LABELS> DEVICE void sort() const {
        ROLLED for (u32 half = 1; half < slots; half *= 2) {
            ROLLED for (u32 distance = half; distance > 0; distance /= 2) {
                ROLLED for (u32 pair = threadIdx.x; pair < slots / 2; pair += blockDim.x) {
                    const u32 low = 2 * pair - (pair & (distance - 1));
                    const bool descends = (pair & half) != 0;
                    order<WITH_LABELS>(low + (descends ? distance : 0),
                                       low + (descends ? 0 : distance));
                }
                __syncthreads();
            }
        }
    }

    template <bool WITH_LABELS> DEVICE void order(u32 first, u32 second) const {
        const Real a = thresholds[first], b = thresholds[second];
        if (a < b || (a == b && (!WITH_LABELS || labels[first] <= labels[second])))
            return;
        thresholds[first] = b;
        thresholds[second] = a;
        if (WITH_LABELS) {
            const u32 label = labels[first];
            labels[first] = labels[second];
            labels[second] = label;
        }
    }

    /* How many of the sorted thresholds lie below each score. The searches overlap. */
    template <int N> DEVICE void rank(const Real (&x)[N], u32 (&ranks)[N]) const {
        UNROLLED for (int v = 0; v < N; v++)
            ranks[v] = 0;
        ROLLED for (u32 step = slots / 2; step > 0; step /= 2) {
            UNROLLED for (int v = 0; v < N; v++)
                ranks[v] += thresholds[ranks[v] + step - 1] < x[v] ? step : 0;
        }
        UNROLLED for (int v = 0; v < N; v++)
            ranks[v] += thresholds[ranks[v]] < x[v];
    }

    /* Calls use(first, x, takes_part) for batches of the classes first + v * blockDim.x. */
    template <class Use> DEVICE void for_each_batch(Use use) const {
        ROLLED for (u32 first = threadIdx.x; first < classes; first += BATCH * blockDim.x) {
            Real x[BATCH];
            bool takes_part[BATCH];
            UNROLLED for (int v = 0; v < BATCH; v++) {
                const u32 k = first + v * blockDim.x, valid = lesser(k, classes - 1);
                x[v] = score(valid);
                takes_part[v] = (k < classes) & !is_excluded(valid);
            }
            use(first, x, takes_part);
        }
    }

    DEVICE f64 sum_directly() const {
        f64 sum = 0;
        for_each_batch([&](u32, const Real(&x)[BATCH], const bool(&takes_part)[BATCH]) {
            ROLLED for (u32 first = 0; first < count; first += SORT_FROM) {
                Real terms[BATCH] = {}, all = 0;
                ROLLED for (u32 k = first; k < lesser(first + SORT_FROM, count); k++) {
                    UNROLLED for (int v = 0; v < BATCH; v++) {
                        const Real excess = x[v] - thresholds[k];
                        terms[v] += excess < 0 ? 0 : excess;
                    }
                }
                UNROLLED for (int v = 0; v < BATCH; v++)
                    all += takes_part[v] ? terms[v] : 0;
                sum += all;
            }
        });
        return sum;
    }

    DEVICE f64 sum_by_rank() const {
        sort<false>();
        running_sums(sums, count, [&](u32 k) { return f64(thresholds[k]); });
        const Real least = thresholds[0];
        f64 sum = 0;
        for_each_batch([&](u32, const Real(&x)[BATCH], const bool(&takes_part)[BATCH]) {
            u32 ranks[BATCH];
            rank(x, ranks);
            UNROLLED for (int v = 0; v < BATCH; v++)
                if (takes_part[v] && !(x[v] <= least)) /* a NaN counts */
                    sum += fma(f64(ranks[v]), f64(x[v]), -sums[ranks[v]]);
        });
        return sum;
    }

    /* `terms` is how often the class is in an active term: + as the other, - as the label. */
    DEVICE void store_gradient(u32 k, Real terms, Real scale) const {
        cells(arguments.scores_grad).at<Score>(k) =
            convert<Score>(is_bad ? not_a_number() : terms == 0 ? 0 : terms * scale);
    }

    /* Leaves in counts[k] how many classes exceed the first k + 1 thresholds, and no more. */
    DEVICE void differentiate_others(Real scale) const {
        for_each_batch([&](u32 first, const Real(&x)[BATCH], const bool(&takes_part)[BATCH]) {
            u32 ranks[BATCH];
            rank(x, ranks);
            UNROLLED for (int v = 0; v < BATCH; v++) {
                const u32 k = first + v * blockDim.x, terms = takes_part[v] ? ranks[v] : 0;
                if (terms > 0)
                    atomicAdd(&counts[terms - 1], 1U);
                if (k < classes)
                    store_gradient(k, Real(terms), scale);
            }
        });
        __syncthreads();
    }

    DEVICE void differentiate_labels(Real scale) const {
        running_sums(counts, count, [&](u32 k) { return counts[k]; });
        ROLLED for (u32 k = threadIdx.x; k < count; k += blockDim.x) {
            const u32 label = labels[k];
            if (k > 0 && labels[k - 1] == label)
                continue;
            u32 copies = 1, as_other[1] = {0};
            while (k + copies < count && labels[k + copies] == label)
                copies++;
            if (!is_excluded(label))
                rank({score(label)}, as_other);
            store_gradient(label, Real(as_other[0] - i64(copies) * (counts[count] - counts[k])),
                           scale);
        }
    }
};

KERNEL(opweld_multilabel_loss, ow_row_arguments, OW_MOST_ROW_THREADS) {
    for (i64 n = blockIdx.x; n < arguments.rows; n += gridDim.x) {
        Row row{arguments, n};
        row.begin<false>();
        for (u32 k = threadIdx.x; arguments.is_target.address && k < row.classes; k += blockDim.x)
            row.cells(arguments.is_target).set_index(k, row.is_excluded(k));
        const bool sorts = row.count >= SORT_FROM && row.has_finite_thresholds;
        const f64 sum = combine_block(sorts ? row.sum_by_rank() : row.sum_directly());
        if (threadIdx.x != 0)
            continue;
        const f64 loss = row.is_bad ? not_a_number() : sum / row.classes;
        if (arguments.row_losses)
            global<f64>(arguments.row_losses)[n] = loss;
        else
            row.cells(arguments.loss).at<Score>(0) = convert<Score>(loss);
    }
}

KERNEL(opweld_multilabel_total, ow_row_arguments, OW_TOTAL_THREADS) {
    const f64 total = sum_array(arguments.row_losses, sizeof(f64), arguments.rows);
    if (threadIdx.x == 0)
        *global<Score>(arguments.loss.address) = convert<Score>(total / arguments.divisor);
}

KERNEL(opweld_multilabel_gradient, ow_row_arguments, OW_MOST_ROW_THREADS) {
    for (i64 n = blockIdx.x; n < arguments.rows; n += gridDim.x) {
        Row row{arguments, n};
        const f64 loss_grad = convert<f64>(row.cells(arguments.loss).at<Score>(0));
        const Real scale = Real(loss_grad / (row.classes * arguments.divisor));
        row.begin<true>();
        row.sort<true>();
        row.differentiate_others(scale);
        row.differentiate_labels(scale);
    }
}
