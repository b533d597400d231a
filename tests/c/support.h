#ifndef OW_TESTS_SUPPORT_H
#define OW_TESTS_SUPPORT_H

#include <math.h>
#include <opweld/opweld.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
/* It needs the headers above. */
#include <cmocka.h>

#define LENGTH(array) ((int32_t)(sizeof(array) / sizeof((array)[0])))
#define TEST(name) static void name(void **)

/* Exits with 77, which means skipped, if the machine lacks the instruction set asked for. */
#define RUN_TESTS(...)                                                          \
    int main(void) {                                                            \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                        \
        return ow_isa() ? cmocka_run_group_tests(tests, nullptr, nullptr) : 77; \
    }

#define assert_ok(call)                      \
    do {                                     \
        if ((call) != OW_OK)                 \
            fail_msg("%s", ow_last_error()); \
    } while (0)

#define assert_refused(call, status, words)                      \
    do {                                                         \
        assert_int_equal(call, status);                          \
        if (!strstr(ow_last_error(), words))                     \
            fail_msg("'%s' lacks '%s'", ow_last_error(), words); \
    } while (0)

static inline ow_tensor vector(void *data, ow_dtype dtype, int64_t count) {
    return ow_tensor_make(data, dtype, 1, &count);
}

static inline ow_tensor matrix(void *data, ow_dtype dtype, int64_t rows, int64_t columns) {
    return ow_tensor_make(data, dtype, 2, (int64_t[]){rows, columns});
}

static inline ow_status call(const char *name, const ow_tensor *inputs, const ow_attr *attr,
                             const ow_tensor *outputs) {
    const ow_op *op = ow_op_find(name);
    return ow_op_call(op, &(ow_args){inputs, op->input_count, attr, attr != nullptr}, outputs,
                      op->output_count, nullptr);
}

static inline ow_attr dst_type(ow_dtype dtype) {
    ow_attr attr = {"dst_type", OW_ATTR_INT};
    while (ow_dtype_from_ge(attr.integer) != dtype)
        attr.integer++;
    return attr;
}

static inline void cast(ow_tensor to, ow_tensor from) {
    const ow_attr attr = dst_type(to.dtype);
    assert_ok(call("Cast", &from, &attr, &to));
}

#define EDGES(...) (const ow_edge[]){__VA_ARGS__}, LENGTH(((const ow_edge[]){__VA_ARGS__}))

static inline ow_status add_node(ow_graph *graph, const char *name, const char *op,
                                 const ow_edge *inputs, int32_t count) {
    return ow_graph_add_node(graph, &(ow_node){name, op, inputs, count});
}

/* A LAMB step of one f32 parameter, with all that it points to. It must not move. */
typedef struct single_lamb {
    ow_lamb lamb;
    ow_lamb_group group;
    ow_lamb_parameter parameter;
    ow_lamb_progress progress;
    ow_lamb_norms norms;
    double total, squares, ratio;
} single_lamb;

static inline void set_up_lamb(single_lamb *s, float *w, float *g, float *m, float *v,
                               int64_t count) {
    *s = (single_lamb){
        .lamb = {.parameters = &s->parameter,
                 .parameter_count = 1,
                 .groups = &s->group,
                 .group_count = 1,
                 .total_gradient_squares = &s->total,
                 .gradient_squares = &s->squares,
                 .norms = &s->norms,
                 .trust_ratios = &s->ratio},
        .group = {.lr = 0.1,
                  .beta1 = 0.9,
                  .beta2 = 0.999,
                  .eps = 1e-6,
                  .weight_decay = 0.01,
                  .bias_correction = true,
                  .grad_averaging = true,
                  .progress = &s->progress},
        .parameter = {vector(w, OW_F32, count), vector(g, OW_F32, count), vector(m, OW_F32, count),
                      vector(v, OW_F32, count)},
    };
}

#endif
