#include "cuda/backend.h"

static ow_status describe(ow_device device, ow_text *text) {
    (void)device, (void)text;
    return ow_fail(OW_ERROR_DEVICE, "this build runs only on the CPU");
}

const ow_backend ow_cuda_backend = {.describe = describe};
