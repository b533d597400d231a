#if OW_FLOATING

OW_FORMULA(relu6, .tensors = 1, .outputs = 1, .selects = true) {
    const real x = in[0];
    out[0] = where(x < 0, splat(0), where(x > 6, splat(6), x));
}

/* Selecting, where others multiply by a mask, keeps an infinite gradient from becoming NaN. */
OW_FORMULA(relu6_grad, .tensors = 2, .outputs = 1, .selects = true) {
    const real gradients = in[0], features = in[1];
    out[0] = where((features > 0) & (features < 6), gradients, splat(0));
}

#endif
