/* Any dtype to any other, rounded once. */
#ifndef OW_CPU_CONVERT_H
#define OW_CPU_CONVERT_H

#include "cpu/kernel.h"

enum { OW_LONGEST_ROUTE = 3 };

/* The first kernel on the way from one dtype to another, and the dtype that it gives. */
ow_cpu_kernel ow_cpu_next_conversion(const ow_isa_kernels *kernels, ow_dtype from, ow_dtype to,
                                     ow_dtype *reached);

/* A run of elements. The stride is in elements. */
typedef struct ow_run {
    void *data;
    ow_dtype dtype;
    int64_t stride;
} ow_run;

void ow_cpu_convert(const ow_isa_kernels *kernels, ow_run to, ow_run from, int64_t count);

#endif
