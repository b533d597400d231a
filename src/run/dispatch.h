/* Runs one operator whose operands have all been checked. */
#ifndef OW_RUN_DISPATCH_H
#define OW_RUN_DISPATCH_H

#include "run/queue.h"

/* An in-place output need not be its input's memory: the input is then left as it was. */
ow_status ow_dispatch(const ow_queue *queue, const ow_op *op, const ow_tensor *inputs,
                      const ow_attr *attrs, const ow_tensor *outputs);

#endif
