/* Products with something added or masked. */

OW_INTEGER_FORMULA(fused_mul_add, .tensors = 3, .outputs = 1) {
    out[0] = fma(in[0], in[1], in[2]);
}

OW_INTEGER_FORMULA(fused_mul_add_add, .tensors = 4, .outputs = 1) {
    out[0] = fma(in[0], in[1], in[2]) + in[3];
}

OW_INTEGER_FORMULA(mul_no_nan, .tensors = 2, .outputs = 1) {
    out[0] = where(in[1] == 0, splat(0), in[0] * in[1]);
}
