/* What the parts of the strided copy share. */
#ifndef OW_CPU_VECTOR_AXIS_H
#define OW_CPU_VECTOR_AXIS_H

#include "cpu/vector/target.h"

enum { BLOCK = 16 };
typedef VECTOR_OF(uint8_t, BLOCK) block;

/* One dimension of a copy. */
typedef struct axis {
    int64_t extent, to, from;
} axis;

#endif
