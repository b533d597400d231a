/* A running sum of `real`s, kept in f64. A square of an f32 is exact there, and cannot overflow. */
#ifndef OW_CPU_VECTOR_TOTAL_H
#define OW_CPU_VECTOR_TOTAL_H

#include "cpu/vector/real.h"

enum { DOUBLES = VECTOR_BYTES / sizeof(double), PIECES = LANES / DOUBLES };
typedef VECTOR_OF(double, DOUBLES) doubles;
typedef VECTOR_OF(lane, DOUBLES) piece_of_real;

typedef struct total {
    doubles pieces[PIECES];
} total;

INLINE doubles widen_piece(real x, int piece) {
#if defined(OW_LANE_F32) && defined(OW_ISA_avx512)
    return _mm512_cvtps_pd(piece ? _mm512_extractf32x8_ps(x, 1) : _mm512_castps512_ps256(x));
#elif defined(OW_LANE_F32) && defined(OW_ISA_avx2)
    return _mm256_cvtps_pd(piece ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
#elif defined(OW_LANE_F32) && defined(OW_ISA_neon)
    return piece ? vcvt_high_f64_f32(x) : vcvt_f64_f32(vget_low_f32(x));
#else
    piece_of_real part;
    memcpy(&part, (const char *)&x + (size_t)piece * sizeof part, sizeof part);
    return __builtin_convertvector(part, doubles);
#endif
}

INLINE piece_of_real narrow_piece(doubles x) {
    return __builtin_convertvector(x, piece_of_real);
}

INLINE doubles plus_product(doubles sum, doubles x, doubles y) {
#if defined(OW_ISA_avx512)
    return _mm512_fmadd_pd(x, y, sum);
#elif defined(OW_ISA_avx2)
    return _mm256_fmadd_pd(x, y, sum);
#else
    return sum + x * y;
#endif
}

/* Conversions keep x86's adders busy, and leave its multipliers free. */
INLINE doubles plus_term(doubles sum, doubles x, bool squared) {
#if defined(X86) && defined(OW_LANE_F32)
    return plus_product(sum, x, squared ? x : (doubles){} + 1);
#else
    return squared ? plus_product(sum, x, x) : sum + x;
#endif
}

INLINE void total_add_piece(total *sum, int piece, doubles x, bool squared) {
    sum->pieces[piece] = plus_term(sum->pieces[piece], x, squared);
}

INLINE void total_add(total *sum, real x, bool squared) {
    UNROLLED
    for (int piece = 0; piece < PIECES; piece++)
        total_add_piece(sum, piece, widen_piece(x, piece), squared);
}

INLINE void total_merge(total *sum, const total *other) {
    UNROLLED
    for (int piece = 0; piece < PIECES; piece++)
        sum->pieces[piece] += other->pieces[piece];
}

INLINE doubles total_lanes(const total *sum) {
    return PIECES == 2 ? sum->pieces[0] + sum->pieces[PIECES - 1] : sum->pieces[0];
}

INLINE double add_lanes(doubles all) {
#if defined(OW_ISA_avx512)
    return _mm512_reduce_add_pd(all);
#elif defined(OW_ISA_avx2)
    return (all[0] + all[2]) + (all[1] + all[3]);
#else
    return all[0] + all[1];
#endif
}

INLINE double total_value(const total *sum) {
    return add_lanes(total_lanes(sum));
}

/* Takes the totals of many runs. Doubles have no wider type to be added in, so it keeps what each
 * of their additions rounds away. */
typedef struct grand_total {
    doubles sum, lost;
} grand_total;

INLINE void grand_total_add(grand_total *grand, doubles x) {
    const doubles sum = grand->sum + x;
#if defined(OW_LANE_F64)
    const doubles taken = sum - grand->sum;
    grand->lost += (grand->sum - (sum - taken)) + (x - taken);
#endif
    grand->sum = sum;
}

INLINE doubles grand_total_lanes(const grand_total *grand) {
#if defined(OW_LANE_F64)
    return where(is_nan(grand->lost), grand->sum, grand->sum + grand->lost); /* beside infinity */
#else
    return grand->sum;
#endif
}

INLINE void add_to_doubles(void *memory, doubles x) {
    doubles sum;
    memcpy(&sum, memory, sizeof sum);
    sum += x;
    memcpy(memory, &sum, sizeof sum);
}

#endif
