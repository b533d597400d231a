/* The files here are compiled for each instruction set, named by OW_ISA. Those that use `real` are
 * also compiled for each kind of lane, named by OW_LANE. */
#ifndef OW_CPU_VECTOR_TARGET_H
#define OW_CPU_VECTOR_TARGET_H

#include "cpu/kernel.h"

#include <string.h>

#if defined(OW_ISA_avx512)
#define VECTOR_BYTES 64
#include <immintrin.h>
#elif defined(OW_ISA_avx2)
#define VECTOR_BYTES 32
#include <immintrin.h>
#elif defined(OW_ISA_neon)
#define VECTOR_BYTES 16
#include <arm_neon.h>
#else
#define VECTOR_BYTES 16
#endif

#define INLINE static inline __attribute__((always_inline, unused))
/* For loops whose count is a constant once they are inlined. */
#if defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif
#define VECTOR_OF(type, lanes) type __attribute__((vector_size(sizeof(type) * (lanes))))

#define JOIN_NOW(a, b) a##_##b
#define JOIN(a, b) JOIN_NOW(a, b)
/* The name of a symbol in this instruction set. */
#define EXPORTED(name) JOIN(JOIN(ow, name), OW_ISA)

INLINE void prefetch_after(const char *address) {
    ow_prefetch(address, OW_USUAL_AHEAD);
}

INLINE bool bypasses_cache(const ow_slots *slots, ow_slot slot) {
    return slot < 64 && ow_has_bit(slots->bypass_cache, slot);
}

#define DECLARE_FOR_DTYPE(dtype)                                                         \
    extern const ow_cpu_kernel EXPORTED(formulas_##dtype)[OW_FORMULA_COUNT];             \
    void EXPORTED(sum_##dtype)(double *totals, const char *terms, const ow_sum_box *box, \
                               bool squares)
DECLARE_FOR_DTYPE(F16);
DECLARE_FOR_DTYPE(BF16);
DECLARE_FOR_DTYPE(F32);
DECLARE_FOR_DTYPE(F64);
DECLARE_FOR_DTYPE(I32);
void EXPORTED(chain_F32)(const ow_slots *slots, const ow_slot *args, uint32_t mode, int64_t count);
void EXPORTED(chain_F64)(const ow_slots *slots, const ow_slot *args, uint32_t mode, int64_t count);
extern const ow_row_kernels EXPORTED(rows_F32), EXPORTED(rows_F64);
extern const ow_conversions EXPORTED(conversions);
void EXPORTED(copy)(const ow_box *to, const ow_box *from, const int64_t *extents, int32_t rank,
                    int64_t size);

#endif
