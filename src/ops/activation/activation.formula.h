/* One-line activations. */

OW_INTEGER_FORMULA(relu, .tensors = 1, .outputs = 1, .selects = true) {
    out[0] = where(in[0] < 0, splat(0), in[0]);
}

#if OW_FLOATING

/* The exponent is never positive, so tiny results are not lost to an overflow. */
OW_FORMULA(sigmoid, .tensors = 1, .outputs = 1, .effort = 6) {
    const real decayed = exp(-fabs(in[0]));
    out[0] = where(in[0] < 0, decayed, splat(1)) / (1 + decayed);
}

OW_FORMULA(hyperbolic_tangent, .tensors = 1, .outputs = 1, .effort = 9) {
    out[0] = tanh(in[0]);
}

#endif
