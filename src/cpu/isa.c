/* Chooses the instruction set. */
#include "cpu/kernel.h"

#include <opweld/runtime.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

extern const ow_isa_kernels ow_kernels_avx512, ow_kernels_avx2, ow_kernels_neon,
    ow_kernels_baseline;

enum { MOST_ISAS = 3 };

/* Best first. */
static int32_t list_available(const ow_isa_kernels *available[MOST_ISAS]) {
    int32_t count = 0;
#if defined(__x86_64__)
    __builtin_cpu_init();
    /* Every processor with these has F16C, which not every compiler can ask about. */
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        available[count++] = &ow_kernels_avx512;
    if (avx2)
        available[count++] = &ow_kernels_avx2;
#elif defined(__aarch64__)
    available[count++] = &ow_kernels_neon;
#endif
    available[count++] = &ow_kernels_baseline;
    return count;
}

static const ow_isa_kernels *choose(void) {
    const ow_isa_kernels *available[MOST_ISAS];
    const int32_t count = list_available(available);
    const char *forced = getenv("OPWELD_ISA");
    ow_text names = {""};
    for (int32_t k = 0; k < count; k++) {
        if (!forced || !forced[0] || strcmp(forced, available[k]->name) == 0)
            return available[k];
        ow_text_append(&names, "%s%s", k ? ", " : "", available[k]->name);
    }
    ow_fail(OW_ERROR_UNSUPPORTED, "OPWELD_ISA is '%.100s', but this machine has %s", forced,
            names.text);
    return nullptr;
}

const ow_isa_kernels *ow_cpu_kernels(void) {
    static const ow_isa_kernels *_Atomic chosen;
    if (!chosen)
        chosen = choose();
    return chosen;
}

const char *ow_isa(void) {
    const ow_isa_kernels *kernels = ow_cpu_kernels();
    return kernels ? kernels->name : nullptr;
}
