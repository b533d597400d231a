/* The optimizer's step, from the helpers in lamb.formula.h. run/lamb_programs.c puts it together.
 */
#if OW_FLOATING

/* Decides what becomes of the gradients. A max_norm of 0 means no clipping. */
OW_PREPARE(lamb_step_gate, .coefficients = 5, .outputs = 4) {
    const real squares = in[0], max_norm = in[1], scale = in[2], found_inf = in[3], sign = in[4];
    const real norm = sqrt(squares) / fabs(scale);
    const real excess = where((max_norm > 0) & (norm > max_norm), norm / max_norm, splat(1));
    const truth is_broken = (max_norm > 0) & (norm - norm != 0);
    out[0] = sign / (scale * excess);
    out[1] = norm;
    out[2] = where(is_broken | (found_inf != 0), splat(1), splat(0));
    /* A scaler expects its overflows, so those are not counted. */
    out[3] = where(is_broken & (found_inf == 0), splat(1), splat(0));
}

/* What decoupled decay multiplies the weights by. */
OW_PREPARE(lamb_step_shrink, .coefficients = 3, .outputs = 1) {
    const real lr = in[0], decay = in[1], reference_lr = in[2];
    out[0] = 1 - decay * where(reference_lr > 0, lr * lr / reference_lr, lr);
}

/* No version counter sees every write to a weight, so compare it with its master. */
OW_FORMULA(lamb_step_reconcile, .tensors = 2, .coefficients = 1, .outputs = 1, .wide_inputs = 0x2,
           .wide_outputs = 0x1) {
    const real weight = in[0], master = in[1], is_f16 = in[2];
    const real rounded = is_set(is_f16) ? round_to_f16(master) : round_to_bf16(master);
    out[0] = where(rounded == weight, master, weight);
}

/* `settings` is eps, the two bias corrections and the decay. */
OW_HELPER real lamb_step_update(real w, real m, real v, const real *settings) {
    return fma(w, settings[3], lamb_direction(m, settings[1], v, settings[2], settings[0]));
}

OW_FORMULA(lamb_step_moments, .tensors = 4, .coefficients = 9, .outputs = 5, .wide_inputs = 0xe,
           .wide_outputs = 0x1f, .norms = 0x18) {
    const real g = in[0] * in[4], w = in[1];
    const real m = lamb_average(in[2], in[5], g, in[6]);
    const real v = lamb_average(in[3], in[7], g * g, in[8]);
    const real u = lamb_step_update(w, m, v, in + 9);
    out[0] = m;
    out[1] = v;
    out[2] = u;
    out[3] = w;
    out[4] = u;
}

/* The same update again, from the moments as they were stored. */
OW_FORMULA(lamb_step_recompute, .tensors = 3, .coefficients = 4, .outputs = 1) {
    out[0] = lamb_step_update(in[0], in[1], in[2], in + 3);
}

OW_PREPARE(lamb_step_rate, .coefficients = 6, .outputs = 2) {
    const real w_squares = in[0], u_squares = in[1], lr = in[2], shrink = in[3];
    const real adapts = in[4], cap = in[5];
    const real ratio =
        lamb_trust_ratio(sqrt(w_squares) * fabs(shrink), sqrt(u_squares), splat(0), splat(1));
    out[0] = where(adapts != 0, minimum(ratio, cap), splat(1));
    out[1] = lr * out[0];
}

OW_FORMULA(lamb_step_descend, .tensors = 2, .coefficients = 2, .outputs = 1) {
    const real u = in[0], w = in[1], rate = in[2], shrink = in[3];
    out[0] = fma(-rate, u, w * shrink);
}

#endif
