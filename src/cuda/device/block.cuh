/* What the threads of a block work out together. All of them must make each call. The order of
 * the additions is fixed, so the results have the same bits on every run. */
#pragma once

#include "values.cuh"

constexpr u32 WARP = OW_WARP, WHOLE_WARP = ~0U;

struct Add {
    template <class T> DEVICE T operator()(T a, T b) const { return a + b; }
};

struct Least {
    template <class T> DEVICE T operator()(T a, T b) const { return lesser(a, b); }
};

/* Combines the values of the threads whose numbers differ only by multiples of `low` below `high`,
 * and gives the result to each. Both are powers of two. SLOTS is the size of the block, or its
 * number of warps if `low` is 1. */
template <int SLOTS, class T, class Combine>
DEVICE T combine_across(T value, u32 low, u32 high, Combine combine) {
    __shared__ T slots[SLOTS];
    for (u32 distance = low; distance < lesser(high, WARP); distance *= 2)
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    const u32 step = greater(low, WARP), thread = threadIdx.x;
    if (step >= high)
        return value;
    const u32 threads_per_slot = low == 1 ? WARP : 1;
    if (thread % threads_per_slot == 0)
        slots[thread / threads_per_slot] = value;
    __syncthreads();
    const u32 first = thread & ~(high - low);
    value = slots[first / threads_per_slot];
    ROLLED for (u32 other = first + step; other < first + high; other += step)
        value = combine(value, slots[other / threads_per_slot]);
    __syncthreads();
    return value;
}

template <class T, class Combine = Add> DEVICE T combine_block(T value, Combine combine = {}) {
    return combine_across<WARP>(value, 1, blockDim.x, combine);
}

/* The sum of `count` values that lie `pitch` bytes apart. */
DEVICE f64 sum_array(ow_word start, ow_word pitch, i64 count) {
    f64 sum = 0;
    for (i64 k = threadIdx.x; k < count; k += blockDim.x)
        sum += *global<f64>(start + k * pitch);
    return combine_block(sum);
}

/* Makes sums[k] the sum of term(j) for all j below k, for k up to `count` itself. A term may be
 * read from sums[j]. */
template <class T, class Term> DEVICE void running_sums(T *sums, u32 count, Term term) {
    __shared__ T warp_sums[WARP];
    const u32 thread = threadIdx.x, share = (count + blockDim.x - 1) / blockDim.x;
    const u32 begin = lesser(thread * share, count), end = lesser(begin + share, count);
    T through = 0;
    ROLLED for (u32 k = begin; k < end; k++)
        through += term(k);
    for (u32 distance = 1; distance < WARP; distance *= 2) {
        const T earlier = __shfl_up_sync(WHOLE_WARP, through, distance);
        through += thread % WARP >= distance ? earlier : 0;
    }
    if (thread % WARP == WARP - 1)
        warp_sums[thread / WARP] = through;
    const T earlier = __shfl_up_sync(WHOLE_WARP, through, 1);
    __syncthreads();
    T sum = thread % WARP ? earlier : 0;
    ROLLED for (u32 warp = 0; warp < thread / WARP; warp++)
        sum += warp_sums[warp];
    ROLLED for (u32 k = begin; k < end; k++) {
        const T next = sum + term(k);
        sums[k] = sum;
        sum = next;
    }
    if (thread == blockDim.x - 1)
        sums[count] = sum;
    __syncthreads();
}

/* Counts this block in, and tells whether it is the last of `expected`. If so, it sees all that the
 * others wrote before they came. */
DEVICE bool arrives_last(u32 *counter, u32 expected) {
    bool is_last = false;
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicAdd(counter, 1U) == expected - 1;
        __threadfence();
    }
    return __syncthreads_or(is_last);
}
