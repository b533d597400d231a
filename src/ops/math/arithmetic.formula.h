/* One-line arithmetic. */

OW_INTEGER_FORMULA(add, .tensors = 2, .outputs = 1) {
    out[0] = in[0] + in[1];
}

OW_INTEGER_FORMULA(subtract, .tensors = 2, .outputs = 1) {
    out[0] = in[0] - in[1];
}

OW_INTEGER_FORMULA(multiply, .tensors = 2, .outputs = 1) {
    out[0] = in[0] * in[1];
}

OW_INTEGER_FORMULA(smaller, .tensors = 2, .outputs = 1, .selects = true) {
    out[0] = minimum(in[0], in[1]);
}

OW_INTEGER_FORMULA(larger, .tensors = 2, .outputs = 1, .selects = true) {
    out[0] = maximum(in[0], in[1]);
}

OW_INTEGER_FORMULA(clip, .tensors = 1, .coefficients = 2, .outputs = 1, .selects = true) {
    out[0] = maximum(minimum(in[0], in[2]), in[1]);
}

OW_INTEGER_FORMULA(negate, .tensors = 1, .outputs = 1, .selects = true) {
    out[0] = -in[0];
}

OW_INTEGER_FORMULA(magnitude, .tensors = 1, .outputs = 1, .selects = true) {
    out[0] = fabs(in[0]);
}

OW_INTEGER_FORMULA(square, .tensors = 1, .outputs = 1) {
    out[0] = in[0] * in[0];
}

#if OW_FLOATING

OW_FORMULA(divide, .tensors = 2, .outputs = 1) {
    out[0] = in[0] / in[1];
}

OW_FORMULA(reciprocal, .tensors = 1, .outputs = 1) {
    out[0] = 1 / in[0];
}

OW_FORMULA(root, .tensors = 1, .outputs = 1) {
    out[0] = sqrt(in[0]);
}

OW_FORMULA(reciprocal_root, .tensors = 1, .outputs = 1) {
    out[0] = 1 / sqrt(in[0]);
}

#endif
