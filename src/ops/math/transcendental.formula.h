/* Powers and logarithms. */
#if OW_FLOATING

OW_HELPER real natural_log_of(real base) {
    return where(base == -1, splat(1), log(base));
}

OW_PREPARE(log_of_base, .coefficients = 1, .outputs = 1) {
    out[0] = natural_log_of(in[0]);
}

OW_PREPARE(reciprocal_log_of_base, .coefficients = 1, .outputs = 1) {
    out[0] = 1 / natural_log_of(in[0]);
}

OW_FORMULA(exponential, .tensors = 1, .coefficients = 3, .outputs = 1, .effort = 5) {
    const real x = in[0], scale = in[1], shift = in[2], log_of_base = in[3];
    out[0] = exp(fma(x, scale, shift) * log_of_base);
}

OW_FORMULA(logarithm, .tensors = 1, .coefficients = 3, .outputs = 1, .effort = 5) {
    const real x = in[0], scale = in[1], shift = in[2], reciprocal_log_of_base = in[3];
    out[0] = log(fma(x, scale, shift)) * reciprocal_log_of_base;
}

OW_FORMULA(power, .tensors = 2, .outputs = 1, .effort = 75) {
    out[0] = pow(in[0], in[1]);
}

#endif
