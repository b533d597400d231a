// Stands in for the library's file of this name, and for CUDA's built-in functions. Each resident
// block has a thread of the host to itself, so shared memory is thread-local.
#pragma once

#include "threads.h"

#define DEVICE inline
#define OUT_OF_LINE
#define UNROLLED
#define ROLLED
#define __shared__ static thread_local

#define KERNEL(name, Arguments, ...)                                                    \
    static void name##_body(const Arguments &arguments);                                \
    extern "C" __attribute__((visibility("default"))) const EmulatedKernel name = {     \
        [](const void *given) { name##_body(*static_cast<const Arguments *>(given)); }, \
        sizeof(Arguments),                                                              \
        {__VA_ARGS__}};                                                                 \
    static void name##_body(const Arguments &arguments)

#define threadIdx (emulated_thread()->thread)
#define blockIdx (emulated_thread()->block)
#define blockDim (emulated_thread()->block_size)
#define gridDim (emulated_thread()->grid_size)

struct alignas(8) uint2 {
    unsigned x, y;
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

#define memcpy __builtin_memcpy
#define __clz __builtin_clz
#define __ldcs(address) (*(address))
#define __stcs(address, value) (*(address) = (value))
#define __umul64hi(a, b) static_cast<unsigned long long>((unsigned __int128)(a) * (b) >> 64)
#define __nanosleep(time) emulated_sleep()
#define __syncthreads() emulated_barrier(false)
#define __syncthreads_or emulated_barrier
#define __threadfence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define atomicAdd(address, value) __atomic_fetch_add(address, value, __ATOMIC_RELAXED)
#define atomicOr(address, value) __atomic_fetch_or(address, value, __ATOMIC_RELAXED)

template <class T> void atomicMin(T *address, T value) {
    for (T old = *address;
         value < old && !__atomic_compare_exchange_n(address, &old, value, false, __ATOMIC_RELAXED,
                                                     __ATOMIC_RELAXED);) {
    }
}

template <class T> T shuffle(T value, unsigned lane) {
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = emulated_shuffle(bits, lane);
    memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T> T __shfl_xor_sync(unsigned, T value, unsigned distance) {
    return shuffle(value, threadIdx.x % 32 ^ distance);
}

template <class T> T __shfl_up_sync(unsigned, T value, unsigned distance) {
    const unsigned lane = threadIdx.x % 32;
    return shuffle(value, lane < distance ? lane : lane - distance);
}

#define FROM_LIBM(name)                                            \
    template <class... Rest> float name(float x, Rest... rest) {   \
        return __builtin_##name##f(x, rest...);                    \
    }                                                              \
    template <class... Rest> double name(double x, Rest... rest) { \
        return __builtin_##name(x, rest...);                       \
    }
FROM_LIBM(copysign)
FROM_LIBM(exp)
FROM_LIBM(expm1)
FROM_LIBM(fabs)
FROM_LIBM(fma)
FROM_LIBM(log)
FROM_LIBM(pow)
FROM_LIBM(sqrt)
FROM_LIBM(tanh)

template <class T> T *global(unsigned long long address) {
    return reinterpret_cast<T *>(address);
}

inline char *dynamic_shared() {
    return emulated_thread()->shared;
}

inline float widen_f16(unsigned short bits) {
    return __builtin_bit_cast(_Float16, bits);
}

inline unsigned short narrow_to_f16(float x) {
    return __builtin_bit_cast(unsigned short, static_cast<_Float16>(x));
}
