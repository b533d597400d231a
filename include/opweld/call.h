/* Running one operator. */
#ifndef OPWELD_CALL_H
#define OPWELD_CALL_H

#include <opweld/op.h>
#include <opweld/runtime.h>

OW_BEGIN_C

/* Runs `op` on the device that holds its operands. A one-element input may stay on the host.
 *
 * Outputs have the inferred dtypes and shapes, and any strides. For an in-place output, pass its
 * input again. An output of an elementwise operator may be exactly one of the inputs; any other
 * overlap is refused. A refused call has changed nothing.
 *
 * The `is_target` port of the multilabel loss and of its gradient may have no data: the loss then
 * does not write it, and the gradient works it out from `target`. */
OW_API ow_status ow_op_call(const ow_op *op, const ow_args *args, const ow_tensor *outputs,
                            int32_t output_count, const ow_context *context);

OW_END_C

#endif
