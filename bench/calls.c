/* Times small calls through the C API, and prints one "name seconds" line for each. */
#include <opweld/opweld.h>
#include <stdio.h>
#include <time.h>

enum { COUNT = 1024, REPEATS = 200000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static ow_status time_operator(const char *name, uint32_t tensor_ports) {
    alignas(64) static float memory[OW_MAX_INPUTS + OW_MAX_OUTPUTS][COUNT];
    static const double half = 0.5;
    const ow_op *op = ow_op_find(name);
    ow_tensor operands[OW_MAX_INPUTS + OW_MAX_OUTPUTS];
    for (int32_t k = 0; k < op->input_count + op->output_count; k++) {
        const bool is_tensor = k >= op->input_count || (tensor_ports >> k & 1U);
        for (int32_t at = 0; at < COUNT; at++)
            memory[k][at] = 1 + (float)at / COUNT;
        operands[k] =
            is_tensor ? ow_tensor_make(memory[k], OW_F32, 1, (int64_t[]){COUNT}) : ow_number(&half);
    }
    const ow_args args = {operands, op->input_count};
    ow_status status = OW_OK;
    const double start = now();
    for (int32_t k = 0; k < REPEATS && status == OW_OK; k++)
        status = ow_op_call(op, &args, operands + op->input_count, op->output_count, nullptr);
    printf("%s %g\n", name, (now() - start) / REPEATS);
    return status;
}

int main(void) {
    if (time_operator("FusedMulAdd", 0x7) || time_operator("LambNextMV", 0x5b)) {
        (void)fprintf(stderr, "%s\n", ow_last_error());
        return 1;
    }
    return 0;
}
