/* What every loop does with a program. compose.c writes each program as a struct with:
 *
 *   Uniforms, settle(scalars, stores)     all that is the same at every element; `stores` says
 *                                         whether to store the uniform operands too
 *   Packs<WIDTH>, load(place, packs), store(place, packs)
 *   Sums, each_sum(sums, visit)           calls visit(number, operand, sum)
 *   apply(uniforms, packs, lane, sums)    the steps, for one element
 */
#pragma once

#include "block.cuh"
#include "formulas.cuh"

DEVICE constexpr bool has_bit(u64 bits, int index) {
    return (bits >> index & 1) != 0;
}

template <class T, int WIDTH> struct alignas(sizeof(T) * WIDTH) Pack {
    T lanes[WIDTH];
};

/* The built-in type that moves as one access of this size. */
template <int SIZE>
using Bits = Either<SIZE == 16, uint4,
                    Either<SIZE == 8, uint2, Either<SIZE == 4, u32, Either<SIZE == 2, u16, u8>>>>;

/* What is `streamed` will not be needed again soon, and is the first to leave the cache. */
template <class P> DEVICE void load_pack(P &pack, const void *from, bool streamed = false) {
    const auto *bits = static_cast<const Bits<sizeof(P)> *>(from);
    pack = reinterpret<P>(streamed ? __ldcs(bits) : Bits<sizeof(P)>(*bits));
}

template <class P> DEVICE void store_pack(const P &pack, void *to, bool streamed = false) {
    auto *bits = static_cast<Bits<sizeof(P)> *>(to);
    if (streamed)
        __stcs(bits, reinterpret<Bits<sizeof(P)>>(pack));
    else
        *bits = reinterpret<Bits<sizeof(P)>>(pack);
}

template <class T> DEVICE void load_scalar(T &scalar, ow_word word, bool by_value) {
    scalar = by_value ? reinterpret<T>(word) : *global<T>(word);
}

enum class Terms { PLAIN, AVERAGED, SQUARED };

/* The square of an f32 is exact in f64, and cannot overflow. */
template <class Result, Terms TERMS> struct Sum {
    using Total = Either<is_same<Result, i32>, u64, f64>;
    Total total = 0;

    template <class T> DEVICE void add(T term) {
        const Total wide = convert<Total>(term);
        if constexpr (TERMS == Terms::SQUARED)
            total = fma(wide, wide, total);
        else
            total += wide;
    }

    DEVICE void store(ow_word address, f64 terms) const {
        *global<Result>(address) =
            convert<Result>(TERMS == Terms::AVERAGED ? Total(total / terms) : total);
    }
};

/* One thread settles for the block: these steps are often long, and in f64. */
template <class Program, class Scalars>
DEVICE typename Program::Uniforms settle_once(const Scalars &scalars, bool stores) {
    if constexpr (Program::has_uniforms) {
        __shared__ typename Program::Uniforms settled;
        if (threadIdx.x == 0)
            settled = Program::settle(scalars, stores);
        __syncthreads();
        return settled;
    } else {
        return {};
    }
}

/* How many packs a thread should load before it uses any, to have BYTES in flight. */
template <class Program, int WIDTH, int BYTES>
constexpr int depth_for =
    greater(1, lesser(BYTES / greater(Program::bytes_loaded * WIDTH, 1), lesser(4, 32 / WIDTH)));

/* Runs the program on the packs at locate(index), from `index` by `step` up to `end`. The lanes of
 * a pack share one set of sums, or have one each. Terms are added in one order for any DEPTH. */
template <class Program, int WIDTH, int DEPTH, int SETS, class Index, class Locate>
DEVICE void run_packs(const typename Program::Uniforms &uniforms,
                      typename Program::Sums (&sums)[SETS], Index index, Index step, Index end,
                      Locate locate) {
    ROLLED for (; index + (DEPTH - 1) * step < end; index += DEPTH * step) {
        typename Program::template Packs<WIDTH> packs[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; k++)
            Program::load(locate(index + k * step), packs[k]);
        UNROLLED for (int k = 0; k < DEPTH; k++) {
            UNROLLED for (int lane = 0; lane < WIDTH; lane++)
                Program::apply(uniforms, packs[k], lane, sums[lane % SETS]);
            Program::store(locate(index + k * step), packs[k]);
        }
    }
    if constexpr (DEPTH > 1)
        run_packs<Program, WIDTH, 1>(uniforms, sums, index, step, end, locate);
}
