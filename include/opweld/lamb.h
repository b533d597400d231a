/* The LAMB step, over a whole list of tensors. */
#ifndef OPWELD_LAMB_H
#define OPWELD_LAMB_H

#include <opweld/runtime.h>

OW_BEGIN_C

/* What steps have recorded for a group. It lives in the device's memory, so that the host never
 * has to wait for it. Start with zeros. */
typedef struct ow_lamb_progress {
    double step;          /* steps taken */
    double skipped_steps; /* steps dropped because clipping met a NaN or an infinity */
    double gradient_norm; /* of all groups, unscaled and before clipping; NaN if clipping is off */
} ow_lamb_progress;

typedef struct ow_lamb_group {
    double lr;
    const ow_tensor *lr_tensor; /* one floating element that replaces `lr`; or NULL */
    double beta1, beta2, eps, weight_decay;
    double reference_lr; /* if positive, decoupled decay is scaled by lr / reference_lr */
    bool bias_correction;
    bool grad_averaging;  /* weigh the gradient by 1 - beta1, and not by 1 */
    bool trust_clip;      /* cap the trust ratio at 1 */
    bool always_adapt;    /* apply the trust ratio even with no weight decay */
    bool decoupled_decay; /* shrink the weights, and keep decay out of the update */
    bool maximize;
    ow_lamb_progress *progress;
} ow_lamb_group;

/* All have one shape, and any strides. The moments are f64 for f64 weights, and f32 otherwise. */
typedef struct ow_lamb_parameter {
    ow_tensor weight, gradient, exp_avg, exp_avg_sq;
    /* For 16-bit weights only, their f32 copy. Where it does not round to the weight, someone has
     * written to the weight, and that write wins. */
    ow_tensor master;
    int32_t group;
} ow_lamb_parameter;

typedef struct ow_lamb_norms {
    double weight_squares, update_squares;
} ow_lamb_norms;

/* Call the phases apart to add up sums across ranks between them. */
typedef enum ow_lamb_phases {
    OW_LAMB_MEASURE = 1, /* writes gradient_squares and their total, if clipping is on */
    OW_LAMB_MOMENTS = 2, /* reads that total; updates the moments; writes norms */
    OW_LAMB_APPLY = 4,   /* reads that total and norms; updates weights, ratios and progress */
    OW_LAMB_ALL = 7,
} ow_lamb_phases;

typedef struct ow_lamb {
    ow_device device;
    const ow_lamb_parameter *parameters;
    int32_t parameter_count;
    const ow_lamb_group *groups;
    int32_t group_count;
    double max_grad_norm;        /* 0 turns clipping off */
    const ow_tensor *grad_scale; /* one floating element that divides the gradients; or NULL */
    const ow_tensor *found_inf;  /* one floating element: if not 0, nothing changes; or NULL */

    /* Results, in the device's memory. The arrays have one entry for each parameter. */
    double *total_gradient_squares;
    double *gradient_squares;
    ow_lamb_norms *norms;
    double *trust_ratios;
} ow_lamb;

/* Gradients are only read. A refused step has changed nothing. Give the context a workspace, or
 * each step pays for fresh scratch memory. */
OW_API ow_status ow_lamb_step(const ow_lamb *lamb, ow_lamb_phases phases,
                              const ow_context *context);

OW_END_C

#endif
