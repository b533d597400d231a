/* A program with sums, over any axes. Threads that share a sum are its lanes. If there are too few
 * sums to fill the device, each is cut into parts, which a second launch adds up in order. */
#include "sweep.cuh"

/* Results that one thread adds up at once. */
constexpr int SETS = PACKS_ARE_TERMS ? 1 : WIDTH;

/* A thread's place in its block. Neighbours take what lies side by side in memory: the terms of a
 * row, or adjacent columns. */
template <bool LANES_ADJOIN> struct Seat {
    u32 lanes, teams, lane, team;

    DEVICE explicit Seat(u32 lane_count)
        : lanes(lane_count), teams(OW_SWEEP_THREADS / lanes),
          lane(LANES_ADJOIN ? threadIdx.x % lanes : threadIdx.x / teams),
          team(LANES_ADJOIN ? threadIdx.x / lanes : threadIdx.x % teams) {}

    template <class T> DEVICE T add_lanes(T value) const {
        return LANES_ADJOIN
                   ? combine_across<WARP>(value, 1, lanes, Add{})
                   : combine_across<OW_SWEEP_THREADS>(value, teams, OW_SWEEP_THREADS, Add{});
    }
};

template <class S>
DEVICE typename S::Total &partial(const SweepArguments &arguments, const S &, int number, i64 part,
                                  i64 result) {
    const i64 row = i64(number) * arguments.parts + part;
    return global<typename S::Total>(arguments.partials)[row * arguments.kept * SETS + result];
}

KERNEL(opweld_sum, SweepArguments, OW_SWEEP_THREADS) {
    const auto uniforms = settle_once<Program>(Scalars{arguments}, arguments.is_final);
    const Seat<PACKS_ARE_TERMS> seat(arguments.lanes);
    const i64 part = blockIdx.y;
    for (i64 first = i64(blockIdx.x) * seat.teams; first < arguments.kept;
         first += i64(gridDim.x) * seat.teams) {
        const i64 kept = first + seat.team;
        const bool has_work = kept < arguments.kept;
        const Place start = Place(arguments).along<0, KEPT_RANK>(kept);
        Program::Sums sums[SETS];
        run_packs<Program, WIDTH, DEPTH>(
            uniforms, sums, part * seat.lanes + seat.lane, i64(arguments.parts) * seat.lanes,
            has_work ? arguments.reduced : 0,
            [&](i64 index) { return start.along<KEPT_RANK, REDUCED_RANK>(index); });
        if (PACKS_ARE_TERMS && has_work && part == 0)
            run_tail(arguments, uniforms, sums, arguments.reduced, seat.lane, seat.lanes);

    UNROLLED for (int set = 0; set < SETS; set++) {
            Program::each_sum(sums[set], [&](int number, int operand, auto &sum) {
                sum.total = seat.add_lanes(sum.total);
                if (!has_work || seat.lane != 0)
                    return;
                if (arguments.parts == 1)
                    sum.store(start.at_lane(set).addresses[operand], arguments.terms);
                else
                    partial(arguments, sum, number, part, kept * SETS + set) = sum.total;
            });
        }
    }
}

/* Stores what is uniform, and adds up the parts. */
KERNEL(opweld_finish, SweepArguments, OW_SWEEP_THREADS) {
    if (blockIdx.x == 0 && threadIdx.x == 0)
        Program::settle(Scalars{arguments}, true);
    if (arguments.parts == 1)
        return;
    const Seat<false> seat(arguments.lanes);
    const i64 result = i64(blockIdx.x) * seat.teams + seat.team;
    const bool has_work = result < arguments.kept * SETS;
    const Place place = Place(arguments).along<0, KEPT_RANK>(result / SETS).at_lane(result % SETS);
    Program::Sums sums;
    Program::each_sum(sums, [&](int number, int operand, auto &sum) {
        for (int part = seat.lane; has_work && part < arguments.parts; part += seat.lanes)
            sum.total += partial(arguments, sum, number, part, result);
        sum.total = seat.add_lanes(sum.total);
        if (has_work && seat.lane == 0)
            sum.store(place.addresses[operand], arguments.terms);
    });
}
