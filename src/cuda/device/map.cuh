/* A program with no sums. */
#include "sweep.cuh"

KERNEL(opweld_map, SweepArguments, OW_SWEEP_THREADS) {
    const auto uniforms = settle_once<Program>(Scalars{arguments}, arguments.is_final);
    const i64 thread = i64(blockIdx.x) * OW_SWEEP_THREADS + threadIdx.x;
    Program::Sums none[1];
    run_packs<Program, WIDTH, DEPTH>(
        uniforms, none, thread, i64(gridDim.x) * OW_SWEEP_THREADS, arguments.kept,
        [&](i64 index) { return Place(arguments).along<0, KEPT_RANK>(index); });
    if (blockIdx.x == 0)
        run_tail(arguments, uniforms, none, arguments.kept, threadIdx.x, OW_SWEEP_THREADS);
}

/* A uniform operand may be stored only once every block has loaded it. */
KERNEL(opweld_finish, SweepArguments, OW_SWEEP_THREADS) {
    if (threadIdx.x == 0)
        Program::settle(Scalars{arguments}, true);
}
