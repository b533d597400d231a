/* LAMB's arithmetic, and the operators made of it. lamb_step.formula.h uses the same helpers. */
#if OW_FLOATING

OW_HELPER real lamb_average(real old, real beta, real sample, real weight) {
    return fma(beta, old, weight * sample);
}

/* 1 / (1 - beta^t). */
OW_HELPER real lamb_unbias(real beta, real t) {
    return 1 / (0 - expm1(t * log(beta)));
}

OW_HELPER real lamb_denominator(real v, real unbias_v, real eps) {
    return sqrt(v * unbias_v) + eps;
}

OW_HELPER real lamb_direction(real m, real unbias_m, real v, real unbias_v, real eps) {
    return m * unbias_m / lamb_denominator(v, unbias_v, eps);
}

OW_HELPER real lamb_trust_ratio(real w_norm, real u_norm, real threshold, real fallback) {
    return where((w_norm > threshold) & (u_norm > threshold), w_norm / u_norm, fallback);
}

OW_PREPARE(lamb_bias_corrections, .coefficients = 3, .outputs = 2) {
    const real beta1 = in[0], beta2 = in[1], t = in[2];
    out[0] = lamb_unbias(beta1, t);
    out[1] = lamb_unbias(beta2, t);
}

OW_FORMULA(lamb_apply_optimizer, .tensors = 4, .coefficients = 9, .outputs = 3) {
    const real g = in[0], w = in[3], eps = in[8], use_decay = in[9], decay = in[10];
    const real unbias_m = in[11], unbias_v = in[12];
    const real m = lamb_average(in[2], in[4], g, in[5]);
    const real v = lamb_average(in[1], in[6], g * g, in[7]);
    out[0] = fma(w, decay * use_decay, lamb_direction(m, unbias_m, v, unbias_v, eps));
    out[1] = v;
    out[2] = m;
}

OW_PREPARE(two_reciprocals, .coefficients = 2, .outputs = 2) {
    out[0] = 1 / in[0];
    out[1] = 1 / in[1];
}

OW_HELPER void lamb_next_moments(const real *in, real *out) {
    const real g_squared = in[0], g = in[2], w = in[4], decay = in[9], eps = in[10];
    const real unbias_v = in[11], unbias_m = in[12];
    const real m = lamb_average(in[3], in[5], g, in[6]);
    const real v = lamb_average(in[1], in[7], g_squared, in[8]);
    out[0] = fma(w, decay, m * unbias_m / sqrt(fma(v, unbias_v, eps)));
    out[1] = m;
    out[2] = v;
    out[3] = lamb_direction(m, unbias_m, v, unbias_v, eps);
}

OW_FORMULA(lamb_next_mv, .tensors = 5, .coefficients = 8, .outputs = 4) {
    lamb_next_moments(in, out);
}

OW_FORMULA(lamb_next_mv_with_decay, .tensors = 5, .coefficients = 8, .outputs = 4) {
    const real w = in[4], decay = in[9];
    lamb_next_moments(in, out);
    out[3] = fma(w, decay, out[3]);
}

OW_FORMULA(lamb_next_right, .tensors = 2, .coefficients = 4, .outputs = 2) {
    const real g = in[0], unbias_v = in[4], eps = in[5];
    out[0] = lamb_average(in[1], in[2], g * g, in[3]);
    out[1] = lamb_denominator(out[0], unbias_v, eps);
}

/* The three weight updates differ only in how they get the rate, lr times the trust ratio. */
OW_FORMULA(lamb_descend, .tensors = 2, .coefficients = 1, .outputs = 1) {
    const real u = in[0], w = in[1], rate = in[2];
    out[0] = fma(-rate, u, w);
}

OW_PREPARE(lamb_rate, .coefficients = 3, .outputs = 1) {
    const real w_norm = in[0], u_norm = in[1], lr = in[2];
    out[0] = lr * lamb_trust_ratio(w_norm, u_norm, splat(0), splat(1));
}

OW_PREPARE(lamb_guarded_rate, .coefficients = 5, .outputs = 1) {
    const real w_norm = in[0], u_norm = in[1], lr = in[2], threshold = in[3], fallback = in[4];
    out[0] = lr * lamb_trust_ratio(w_norm, u_norm, threshold, fallback);
}

/* This one guards the gradient's norm, and not the divisor. */
OW_PREPARE(lamb_clipped_rate, .coefficients = 7, .outputs = 1) {
    const real g_norm = in[0], w_norm = in[1], u_norm = in[2], lr = in[3];
    const real low = in[4], fallback = in[5], high = in[6];
    const real ratio = where((g_norm > low) & (w_norm > low), w_norm / u_norm, fallback);
    out[0] = lr * maximum(minimum(ratio, high), low);
}

#endif
