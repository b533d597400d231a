#include "support.h"

TEST(one_step_of_two_weights) {
    const struct {
        double decay;
        bool always_adapt;
        float expected[2];
    } cases[] = {{0.01, false, {2.6342363F, 4.340906F}},
                 {0, false, {2.9F, 4.1F}},
                 {0, true, {2.6464467F, 4.3535533F}}};
    for (int32_t k = 0; k < LENGTH(cases); k++) {
        float w[] = {3, 4}, g[] = {1, -2}, m[2] = {}, v[2] = {};
        single_lamb step;
        set_up_lamb(&step, w, g, m, v, 2);
        step.group.weight_decay = cases[k].decay;
        step.group.always_adapt = cases[k].always_adapt;
        assert_ok(ow_lamb_step(&step.lamb, OW_LAMB_ALL, nullptr));
        assert_float_equal(w[0], cases[k].expected[0], 1e-6);
        assert_float_equal(w[1], cases[k].expected[1], 1e-6);
        assert_true(g[0] == 1 && g[1] == -2 && step.progress.step == 1);
    }
}

/* Sizes on each side of a chunk, of sharing among threads, and of what is carried in the cache. */
static const int64_t sizes[] = {0, 1, 8191, 8193, 70001, 17, 300000, 3200000, 200001};
enum { TENSORS = LENGTH(sizes), TOTAL = 3786404 };

static float *step_list(int32_t threads, bool apart) {
    float *memory = malloc(4 * sizeof(float) * TOTAL), *next = memory;
    for (uint32_t k = 0; k < 4 * TOTAL; k++)
        memory[k] = (float)(k * 2654435761U >> 8) * 0x1p-24F;
    single_lamb step;
    ow_lamb_parameter parameters[TENSORS];
    for (int32_t k = 0; k < TENSORS; next += 4 * sizes[k++]) {
        set_up_lamb(&step, next, next + sizes[k], next + 2 * sizes[k], next + 3 * sizes[k],
                    sizes[k]);
        parameters[k] = step.parameter;
    }
    ow_lamb_norms norms[TENSORS];
    double squares[TENSORS], ratios[TENSORS];
    step.lamb = (ow_lamb){.parameters = parameters,
                          .parameter_count = TENSORS,
                          .groups = &step.group,
                          .group_count = 1,
                          .max_grad_norm = 1,
                          .total_gradient_squares = &step.total,
                          .gradient_squares = squares,
                          .norms = norms,
                          .trust_ratios = ratios};
    ow_set_threads(threads);
    for (ow_lamb_phases phases = apart ? OW_LAMB_MEASURE : OW_LAMB_ALL; phases <= OW_LAMB_ALL;
         phases *= 2)
        assert_ok(ow_lamb_step(&step.lamb, phases, nullptr));
    assert_true(step.progress.step == 1);
    assert_float_equal(step.progress.gradient_norm, sqrt(TOTAL / 3.0), 1);
    return memory;
}

TEST(the_bits_depend_on_neither_threads_nor_phases) {
    float *expected = step_list(1, false);
    for (int32_t threads = 2; threads <= 5; threads++) {
        float *actual = step_list(threads, threads == 4);
        assert_true(memcmp((void *)actual, (void *)expected, 4 * sizeof(float) * TOTAL) == 0);
        free(actual);
    }
    free(expected);
}

TEST(a_refused_or_skipped_step_changes_nothing) {
    float w[] = {3, 4}, g[] = {1, NAN}, m[2] = {}, v[2] = {}, found = 1;
    single_lamb step;
    set_up_lamb(&step, w, g, m, m, 2);
    assert_refused(ow_lamb_step(&step.lamb, OW_LAMB_ALL, nullptr), OW_ERROR_ARGUMENT, "overlaps");
    set_up_lamb(&step, w, g, m, v, 2);
    step.group.beta2 = 1;
    assert_refused(ow_lamb_step(&step.lamb, OW_LAMB_ALL, nullptr), OW_ERROR_VALUE,
                   "group 0: beta2 is 1");
    step.group.beta2 = 0.5;
    step.parameter.exp_avg.dtype = OW_F16;
    assert_refused(ow_lamb_step(&step.lamb, OW_LAMB_ALL, nullptr), OW_ERROR_DTYPE,
                   "parameter 0: exp_avg");
    step.parameter.exp_avg.dtype = OW_F32;
    step.lamb.max_grad_norm = 1;
    assert_ok(ow_lamb_step(&step.lamb, OW_LAMB_ALL, nullptr));
    const ow_tensor found_inf = vector(&found, OW_F32, 1);
    step.lamb.found_inf = &found_inf;
    g[1] = 1;
    assert_ok(ow_lamb_step(&step.lamb, OW_LAMB_ALL, nullptr));
    assert_true(w[0] == 3 && m[0] == 0 && v[0] == 0);
    assert_true(step.progress.step == 0 && step.progress.skipped_steps == 1);
}

RUN_TESTS(cmocka_unit_test(one_step_of_two_weights),
          cmocka_unit_test(the_bits_depend_on_neither_threads_nor_phases),
          cmocka_unit_test(a_refused_or_skipped_step_changes_nothing))
