/* Finding a program's operands in a strided domain. Before this file come `Program` and:
 *
 *   OPERANDS, LITERALS        how many it has
 *   KEPT_RANK, REDUCED_RANK   the kept dimensions come first
 *   WIDTH                     elements in a pack
 *   PACKS_ARE_TERMS           whether packs lie along the first reduced dimension, or the first
 * kept CONTIGUOUS, REPEATED      bits, by operand: a pack is one aligned access, or one element
 */
#pragma once

struct SweepArguments : ow_sweep_header {
    ow_word words[OPERANDS + LITERALS];
    ow_word lane_strides[OPERANDS];
    struct Dimension {
        ow_divisor divisor;
        ow_word strides[OPERANDS];
    } dimensions[KEPT_RANK + REDUCED_RANK];
};

struct Scalars {
    const SweepArguments &arguments;

    template <class T> DEVICE void load(int operand, T &scalar) const {
        load_scalar(scalar, arguments.words[operand], has_bit(arguments.by_value, operand));
    }

    template <class T> DEVICE void store(int operand, T scalar) const {
        *global<T>(arguments.words[operand]) = scalar;
    }

    DEVICE f64 literal(int k) const { return reinterpret<f64>(arguments.words[OPERANDS + k]); }
};

/* One position in the domain. The compiler drops the addresses that the program does not use. */
struct Place {
    const SweepArguments &arguments;
    ow_word addresses[OPERANDS];

    DEVICE explicit Place(const SweepArguments &given) : arguments(given) {
        UNROLLED for (int k = 0; k < OPERANDS; k++)
            addresses[k] = given.words[k];
    }

    DEVICE Place moved(const ow_word *strides, u64 steps) const {
        Place place = *this;
        UNROLLED for (int k = 0; k < OPERANDS; k++)
            place.addresses[k] += steps * strides[k];
        return place;
    }

    /* Takes `index` apart over RANK dimensions from FIRST. */
    template <int FIRST, int RANK> DEVICE Place along(u64 index) const {
        if constexpr (RANK == 0) {
            return *this;
        } else if constexpr (RANK == 1) {
            return moved(arguments.dimensions[FIRST].strides, index);
        } else {
            const auto &[divisor, strides] = arguments.dimensions[FIRST];
            const u64 rest = (__umul64hi(index, divisor.multiplier) + index) >> divisor.shift;
            return moved(strides, index - rest * divisor.extent)
                .template along<FIRST + 1, RANK - 1>(rest);
        }
    }

    DEVICE Place at_lane(u64 lane) const { return moved(arguments.lane_strides, lane); }

    template <class T> DEVICE T *element(int operand, int lane) const {
        return global<T>(addresses[operand] + lane * arguments.lane_strides[operand]);
    }

    template <class T, int N> DEVICE void load(int operand, Pack<T, N> &pack) const {
        if (has_bit(CONTIGUOUS, operand)) {
            load_pack(pack, element<T>(operand, 0));
        } else {
            UNROLLED for (int lane = 0; lane < N; lane++)
                pack.lanes[lane] = *element<T>(operand, has_bit(REPEATED, operand) ? 0 : lane);
        }
    }

    template <class T, int N> DEVICE void store(int operand, const Pack<T, N> &pack) const {
        if (has_bit(CONTIGUOUS, operand)) {
            store_pack(pack, element<T>(operand, 0));
        } else {
            UNROLLED for (int lane = 0; lane < N; lane++)
                *element<T>(operand, lane) = pack.lanes[lane];
        }
    }
};

/* With a full multiprocessor, this many bytes from each thread cover the memory's latency. */
constexpr int DEPTH = depth_for<Program, WIDTH, 32>;

/* Runs what is left of the only dimension after `packs` whole packs. */
template <int SETS>
DEVICE void run_tail(const SweepArguments &arguments, const Program::Uniforms &uniforms,
                     Program::Sums (&sums)[SETS], i64 packs, int thread, int threads) {
    if constexpr (WIDTH > 1 && KEPT_RANK + REDUCED_RANK == 1)
        run_packs<Program, 1, 1>(uniforms, sums, thread, threads, arguments.tail, [&](int k) {
            return Place(arguments).at_lane(packs * WIDTH + k);
        });
}
