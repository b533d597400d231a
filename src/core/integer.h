/* Small integer arithmetic. */
#ifndef OW_CORE_INTEGER_H
#define OW_CORE_INTEGER_H

#include <stdint.h>

static inline int64_t ow_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ow_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t ow_abs(int64_t a) {
    return a < 0 ? -a : a;
}

static inline int64_t ow_divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static inline int64_t ow_round_up(int64_t a, int64_t multiple) {
    return ow_divide_up(a, multiple) * multiple;
}

/* Where share number `index` of `shares` begins, of `count` pieces. */
static inline int64_t ow_share_start(int64_t count, int64_t index, int64_t shares) {
    return count / shares * index + ow_min(index, count % shares);
}

#define OW_BIT(index) ((uint64_t)1 << (index))

static inline bool ow_has_bit(uint64_t bits, int64_t index) {
    return (bits >> index & 1U) != 0;
}

/* Runs the body with `index` at each set bit of `bits`, lowest first. */
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable
#define OW_EACH_BIT(index, bits)                                                 \
    for (uint64_t index##_left = (bits), index = 0;                              \
         index##_left && ((index) = (uint64_t)__builtin_ctzll(index##_left), 1); \
         index##_left &= index##_left - 1)
// NOLINTEND(bugprone-macro-parentheses)

#endif
