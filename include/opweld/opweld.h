/* opweld: fused training operators for CPU and CUDA. This header is the whole API. */
#ifndef OPWELD_OPWELD_H
#define OPWELD_OPWELD_H

#include <opweld/attr.h>
#include <opweld/call.h>
#include <opweld/graph.h>
#include <opweld/lamb.h>
#include <opweld/op.h>
#include <opweld/plan.h>
#include <opweld/runtime.h>
#include <opweld/status.h>
#include <opweld/tensor.h>

#endif
