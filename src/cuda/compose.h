/* Writes a program as the struct that device/program.cuh describes. */
#ifndef OW_CUDA_COMPOSE_H
#define OW_CUDA_COMPOSE_H

#include "cuda/bytes.h"
#include "program/program.h"

/* Literals are parameters, so that a new number needs no new kernel, unless they never change. */
typedef enum ow_literal_form { OW_LITERALS_PASSED, OW_LITERALS_FIXED } ow_literal_form;

void ow_compose(ow_bytes *source, const char *name, const ow_program *program,
                ow_literal_form literals);

/* Adds all that ow_compose depends on. */
void ow_compose_key(ow_bytes *key, const ow_program *program, ow_literal_form literals);

/* The type in device/values.cuh. */
const char *ow_device_type(ow_dtype dtype);

/* The operands that are loaded or stored at each element. */
uint64_t ow_spans_of(const ow_program *program);
/* The size of the largest element among those; or 1. */
int64_t ow_widest_span(const ow_program *program);

/* A kernel that meets a misaligned element faults, and takes the whole context with it. */
ow_status ow_check_aligned(const void *data, ow_dtype dtype);

#endif
