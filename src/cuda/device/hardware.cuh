/* All that needs PTX or an extension of the language. The other files are plain C++ with CUDA's
 * built-in functions. */
#pragma once

#define DEVICE __device__ __forceinline__
#define OUT_OF_LINE __device__ __noinline__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

/* The qualifier lets the kernel index its parameter without copying it to local memory. */
#define KERNEL(name, Arguments, ...)                          \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__) \
        name(const __grid_constant__ Arguments arguments)

/* Tells the compiler which memory the address is in, which spares it generic accesses. */
template <class T> DEVICE T *global(unsigned long long address) {
    return static_cast<T *>(__cvta_global_to_generic(address));
}

DEVICE char *dynamic_shared() {
    extern __shared__ __align__(16) char memory[];
    return memory;
}

DEVICE float widen_f16(unsigned short bits) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
    return wide;
}

DEVICE unsigned short narrow_to_f16(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

#if __CUDA_ARCH__ >= 800
#define HARDWARE_NARROWS_TO_BF16
/* The instruction for a pair has a higher throughput than that for one value. */
DEVICE unsigned short narrow_to_bf16(float x) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(0.0F), "f"(x));
    return static_cast<unsigned short>(pair);
}
#endif
