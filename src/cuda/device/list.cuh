/* Map, sum, map over a list of tensors, in one launch. Blocks take chunks in order, by ticket. A
 * block runs the first map, keeps the carry in shared memory, waits for the item's sums, and runs
 * the second map.
 *
 * The wait always ends. A launch that runs both maps is cooperative, so all its blocks are
 * resident, and no more chunks of an item wait than there are blocks. Tickets are taken in order,
 * so the earliest unfinished item always has a block for each chunk that it still needs.
 *
 * Before this file come the programs, what table.cuh needs, and:
 *
 *   ItemKinds, GroupKinds   Alternatives of ItemKind and of GroupKind
 *   MEASURED                the operand that takes an item's measure
 */
#include "table.cuh"

__shared__ Task task;

/* An element of the task's chunk. Operands among the bits of STREAMED are not kept in the cache. */
template <u64 STREAMED> struct Place {
    int offset;

    /* Reading the address again is cheaper than the registers that would hold it. */
    template <class T> DEVICE T *element(int operand) const {
        const volatile ow_word &address = task.words[operand];
        return operand == CARRY ? reinterpret_cast<T *>(dynamic_shared()) + offset
                                : global<T>(address) + (task.start + offset);
    }

    template <class T, int N> DEVICE void load(int operand, Pack<T, N> &pack) const {
        load_pack(pack, element<T>(operand), operand != CARRY && has_bit(STREAMED, operand));
    }

    template <class T, int N> DEVICE void store(int operand, const Pack<T, N> &pack) const {
        store_pack(pack, element<T>(operand), operand != CARRY && has_bit(STREAMED, operand));
    }
};

template <class Program, int WIDTH, int THREADS, u64 STREAMED>
DEVICE typename Program::Sums run_chunk(bool stores_uniforms) {
    const auto uniforms = settle_once<Program>(Scalars{task}, stores_uniforms);
    const auto locate = [](int offset) { return Place<STREAMED>{offset}; };
    const int thread = threadIdx.x, length = task.length;
    const int packed = task.is_aligned ? length - length % WIDTH : 0;
    typename Program::Sums sums[1];
    run_packs<Program, WIDTH, depth_for<Program, WIDTH, 64>>(uniforms, sums, thread * WIDTH,
                                                             THREADS * WIDTH, packed, locate);
    run_packs<Program, 1, depth_for<Program, 1, 32>>(uniforms, sums, packed + thread, THREADS,
                                                     length, locate);
    return sums[0];
}

/* The last block to finish a chunk of the item adds up all their sums, in order. It then moves the
 * item's counter one past the number of chunks. */
template <class Program> DEVICE void publish(typename Program::Sums sums) {
    Program::each_sum(sums, [&](int number, int, auto &sum) {
        const f64 total = combine_block(sum.total);
        if (threadIdx.x == 0)
            global<f64>(task.partials + task.chunk * PARTIALS_PITCH)[number] = total;
    });
    u32 *counter = global<u32>(task.counter);
    if (!arrives_last(counter, task.chunks))
        return;
    Program::each_sum(sums, [&](int number, int operand, auto &) {
        const f64 total =
            sum_array(task.partials + number * sizeof(f64), PARTIALS_PITCH, task.chunks);
        if (threadIdx.x == 0)
            *global<f64>(task.words[operand]) = total;
    });
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(counter, 1U);
    }
}

DEVICE void await_sums() {
    if (threadIdx.x == 0) {
        const volatile u32 *counter = global<u32>(task.counter);
        while (*counter <= task.chunks)
            __nanosleep(100);
        __threadfence();
    }
    __syncthreads();
}

/* Inlined, the kinds would compete for registers, and spill inside their loops. */
template <class Kind> OUT_OF_LINE void update_chunk() {
    using First = typename Kind::First;
    using Carried = typename Kind::Carried;
    using Recomputed = typename Kind::Recomputed;
    constexpr int width = OW_PACK_BYTES / greater(First::widest, Recomputed::widest);
    constexpr u64 all = ~0ULL;
    if (task.runs_first) /* what the second map loads again should stay in the cache */
        publish<First>(run_chunk<First, width, OW_LIST_THREADS, ~Carried::loaded>(false));
    if (!task.runs_second)
        return;
    if (task.awaits_sums)
        await_sums();
    if (task.runs_first)
        run_chunk<Carried, width, OW_LIST_THREADS, all>(task.chunk == 0);
    else
        run_chunk<Recomputed, width, OW_LIST_THREADS, all>(task.chunk == 0);
}

/* Runs `prepare` in the first thread and then `work` in all, for each task that the block gets. */
template <class Prepare, class Work>
DEVICE void for_each_task(const Table &table, Prepare prepare, Work work) {
    if (threadIdx.x == 0)
        task.item = 0;
    for (;;) {
        if (threadIdx.x == 0) {
            task.take_next(table);
            if (task.exists)
                prepare();
        }
        __syncthreads();
        if (!task.exists)
            return;
        work();
        __syncthreads();
    }
}

DEVICE void settle(const Group &group, Operands &operands) {
    operands.set_group(group);
    GroupKinds::choose(group.kind,
                       [&](auto kind) { decltype(kind)::Settle::settle(Scalars{operands}, true); });
}

KERNEL(opweld_list, Table, OW_LIST_THREADS, 2) {
    int settled = -1;
    for_each_task(
        arguments,
        [&] {
            const int group = arguments.items()[task.item].group;
            if (group != settled)
                settle(arguments.groups()[group], task);
            settled = group;
        },
        [&] {
            if (reinterpret<f64>(task.words[SKIP]) == 0)
                ItemKinds::choose(task.kind, [&](auto kind) { update_chunk<decltype(kind)>(); });
        });

    /* Recording changes what settling reads, so it falls to the last block. */
    if (!arguments.runs_second || !arrives_last(arguments.counter(OW_BLOCKS_DONE), gridDim.x))
        return;
    ROLLED for (int k = threadIdx.x; k < arguments.group_count; k += OW_LIST_THREADS) {
        const Group &group = arguments.groups()[k];
        if (!group.is_complete)
            continue;
        Operands operands;
        settle(group, operands);
        GroupKinds::choose(group.kind, [&](auto kind) {
            decltype(kind)::Record::settle(Scalars{operands}, true);
        });
    }
}

KERNEL(opweld_measure, Table, OW_MEASURE_THREADS) {
    for_each_task(
        arguments, [] {},
        [&] {
            ItemKinds::choose(task.kind, [&](auto kind) {
                using Measure = typename decltype(kind)::Measure;
                constexpr int width = OW_PACK_BYTES / Measure::widest;
                publish<Measure>(
                                 run_chunk<Measure, width, OW_MEASURE_THREADS, 0>(false));
            });
        });
    if (!arguments.total || !arrives_last(arguments.counter(OW_BLOCKS_DONE), gridDim.x))
        return;
    const f64 total = sum_array(arguments.array_starts[MEASURED], arguments.array_pitches[MEASURED],
                                arguments.job_item_count);
    if (threadIdx.x == 0)
        *global<f64>(arguments.total) = total;
}
