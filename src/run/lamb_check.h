#ifndef OW_RUN_LAMB_CHECK_H
#define OW_RUN_LAMB_CHECK_H

#include "run/lamb_programs.h"
#include "run/queue.h"

#include <opweld/lamb.h>

/* Lists a parameter's tensors in the order of ow_lamb_operand, and gives how many it has. */
static inline int32_t ow_lamb_tensors(const ow_lamb_parameter *parameter,
                                      const ow_tensor *tensors[LAMB_TENSORS]) {
    tensors[LAMB_WEIGHT] = &parameter->weight;
    tensors[LAMB_GRADIENT] = &parameter->gradient;
    tensors[LAMB_EXP_AVG] = &parameter->exp_avg;
    tensors[LAMB_EXP_AVG_SQ] = &parameter->exp_avg_sq;
    tensors[LAMB_MASTER] = &parameter->master;
    return ow_is_16_bit_float(parameter->weight.dtype) ? LAMB_TENSORS : LAMB_MASTER;
}

/* All that a step could be refused for. */
ow_status ow_lamb_check(const ow_lamb *lamb, const ow_queue *queue);

#endif
