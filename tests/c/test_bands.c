/* Under a sanitizer, this shows that ragged bands stay inside their operands. */
#include "support.h"

/* 2x - sum(2x) along the last axis, so that `twice` is an intermediate of the full size. */
static ow_plan *plan_for(const ow_tensor *type) {
    const ow_attr attrs[] = {{"axes", OW_ATTR_INTS, 1, .integers = (int64_t[]){-1}},
                             {"keep_dims", OW_ATTR_BOOL, .integer = 1}};
    ow_graph *graph = nullptr;
    ow_plan *plan = nullptr;
    assert_ok(ow_graph_create(&graph));
    assert_ok(ow_graph_add_input(graph, "x", type));
    assert_ok(add_node(graph, "twice", "Add", EDGES({"x"}, {"x"})));
    assert_ok(
        ow_graph_add_node(graph, &(ow_node){"sum", "ReduceSumD", EDGES({"twice"}), attrs, 2}));
    assert_ok(add_node(graph, "y", "Sub", EDGES({"twice"}, {"sum"})));
    assert_ok(ow_graph_set_outputs(graph, EDGES({"y"})));
    assert_ok(ow_plan_create(graph, &(ow_plan_request){.feeds = type, .feed_count = 1}, &plan));
    ow_graph_destroy(graph);
    return plan;
}

static void run_shape(const int64_t dims[3]) {
    const int64_t length = dims[2], count = dims[0] * dims[1] * length;
    float *x = malloc(count * sizeof *x), *y = malloc(count * sizeof *y);
    for (int64_t k = 0; k < count; k++)
        x[k] = (float)(k / length % 5);
    const ow_tensor feed = ow_tensor_make(x, OW_F32, 3, dims),
                    output = ow_tensor_make(y, OW_F32, 3, dims);
    ow_plan *plan = plan_for(&feed);
    assert_true(ow_plan_group_at(plan, 1)->joins_bands);
    for (int32_t threads = 1; threads <= 5; threads++) {
        ow_set_threads(threads);
        memset(y, 0xff, count * sizeof *y);
        assert_ok(ow_plan_run(plan, &feed, 1, &output, 1, nullptr));
        int64_t wrong = 0;
        for (int64_t k = 0; k < count; k++)
            wrong += y[k] != 2 * x[k] * (float)(1 - length);
        assert_int_equal(wrong, 0);
    }
    ow_plan_destroy(plan);
    free(x), free(y);
}

TEST(ragged_bands_on_any_number_of_threads) {
    run_shape((int64_t[]){1, 1031, 257});
    run_shape((int64_t[]){3, 1031, 199});
    run_shape((int64_t[]){5, 3, 20011});
    run_shape((int64_t[]){7, 9001, 5});
}

RUN_TESTS(cmocka_unit_test(ragged_bands_on_any_number_of_threads))
