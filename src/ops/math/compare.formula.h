/* A bool is 0 or 1 inside a formula. */

OW_HELPER real as_number(truth holds) {
    return where(holds, splat(1), splat(0));
}

OW_INTEGER_FORMULA(greater, .tensors = 2, .outputs = 1) {
    out[0] = as_number(in[0] > in[1]);
}

OW_INTEGER_FORMULA(greater_equal, .tensors = 2, .outputs = 1) {
    out[0] = as_number(in[0] >= in[1]);
}

OW_INTEGER_FORMULA(less, .tensors = 2, .outputs = 1) {
    out[0] = as_number(in[0] < in[1]);
}

OW_INTEGER_FORMULA(less_equal, .tensors = 2, .outputs = 1) {
    out[0] = as_number(in[0] <= in[1]);
}

OW_INTEGER_FORMULA(equal, .tensors = 2, .outputs = 1) {
    out[0] = as_number(in[0] == in[1]);
}

OW_INTEGER_FORMULA(choose, .tensors = 3, .outputs = 1, .selects = true) {
    out[0] = where(in[0] != 0, in[1], in[2]);
}
