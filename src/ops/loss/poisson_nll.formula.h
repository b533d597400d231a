/* With Stirling's terms the loss is t (r - 1 - log r) + log(2 pi t) / 2, where r = rate / t.
 * Written out, its terms are of size t log t and cancel, so both forms below work from r instead.
 */
#if OW_FLOATING

OW_HELPER real half_log_two_pi_t(real log_t) {
    return fma(log_t, splat(0.5), splat(0.91893853320467274));
}

OW_HELPER real full_poisson_of_log_rate(real x, real t) {
    const real rate = exp(x), log_t = log(t), log_ratio = x - log_t;
    const real deviance =
        where(fabs(log_ratio) < splat(0.35), t * exp_tail(log_ratio), fma(-t, log_ratio, rate - t));
    return where(t > 1, deviance + half_log_two_pi_t(log_t), fma(-t, x, rate));
}

OW_HELPER real full_poisson_of_rate(real x, real t, real eps) {
    const real log_t = log(t), ratio = (x + eps) / t;
    /* A small ratio may underflow; its logarithm is then as good taken in two pieces. */
    const truth by_ratio = (t > 1) & (ratio > splat(0.25));
    const real logarithm = log(where(by_ratio, ratio, x + eps));
    /* What rounding the ratio lost, which t would magnify. */
    const real lost = where(by_ratio & (ratio < 2), fma(-ratio, t, x) + eps, splat(0));
    const real deviance = fma(-t, where(by_ratio, logarithm, logarithm - log_t), x - t) - lost;
    return where(t > 1, deviance + half_log_two_pi_t(log_t), fma(-t, logarithm, x));
}

OW_HELPER real poisson_term(const real *in) {
    const real x = in[0], t = in[1], log_input = in[2], full = in[3], eps = in[4];
    if (is_set(log_input))
        return is_set(full) ? full_poisson_of_log_rate(x, t) : fma(-t, x, exp(x));
    return is_set(full) ? full_poisson_of_rate(x, t, eps) : fma(-t, log(x + eps), x);
}

OW_FORMULA(poisson_nll, .tensors = 2, .coefficients = 3, .outputs = 1, .flags = 0xc, .effort = 12) {
    out[0] = poisson_term(in);
}

OW_FORMULA(poisson_nll_to_sum, .tensors = 2, .coefficients = 3, .outputs = 1, .wide_outputs = 1,
           .sums = 1, .flags = 0xc, .effort = 12) {
    out[0] = poisson_term(in);
}

OW_FORMULA(poisson_nll_grad, .tensors = 2, .coefficients = 5, .outputs = 1, .effort = 5) {
    const real x = in[0], t = in[1], loss_grad = in[2], log_input = in[3], eps = in[5],
               scale = in[6];
    out[0] = (is_set(log_input) ? exp(x) - t : 1 - t / (x + eps)) * (loss_grad * scale);
}

OW_FORMULA(poisson_nll_target_grad, .tensors = 2, .coefficients = 5, .outputs = 1, .effort = 5) {
    const real x = in[0], t = in[1], loss_grad = in[2], log_input = in[3], full = in[4];
    const real eps = in[5], scale = in[6];
    real slope = is_set(log_input) ? -x : -log(x + eps);
    if (is_set(full))
        slope = slope + where(t > 1, log(t) + splat(0.5) / t, splat(0));
    out[0] = slope * (loss_grad * scale);
}

#endif
