/* Calls an operator, registers one of its own, and runs both in a graph. */
#include <opweld/opweld.h>
#include <stdio.h>

/* A running sum along a vector. Operands may be strided. */
static ow_status running_sum(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                             const ow_tensor *outputs) {
    (void)op, (void)attrs;
    if (inputs[0].shape.rank != 1)
        return ow_fail(OW_ERROR_SHAPE, "input 'x' must be a vector");
    const float *x = inputs[0].data;
    float *y = outputs[0].data, sum = 0;
    for (int64_t k = 0; k < inputs[0].shape.dims[0]; k++)
        y[k * outputs[0].strides[0]] = sum += x[k * inputs[0].strides[0]];
    return OW_OK;
}

static const ow_op running_sum_op = {
    .name = "RunningSum",
    .inputs = (const ow_input_port[]){{.name = "x", .dtypes = OW_DTYPE_BIT(OW_F32)}},
    .input_count = 1,
    .outputs = (const ow_output_port[]){{.name = "y", .follows = 0}},
    .output_count = 1,
    .shape_rule = ow_rule_broadcast,
    .dtype_rule = ow_rule_follow,
    .kernel = running_sum,
};

static ow_status build(ow_graph *graph) {
    const ow_tensor any_length = ow_tensor_make(nullptr, OW_F32, 1, (int64_t[]){OW_UNKNOWN_EXTENT});
    const ow_node nodes[] = {
        {.name = "squares", .op = "Square", .inputs = &(ow_edge){"x", 0}, .input_count = 1},
        {.name = "sums", .op = "RunningSum", .inputs = &(ow_edge){"squares", 0}, .input_count = 1},
    };
    ow_status status = ow_graph_add_input(graph, "x", &any_length);
    for (int k = 0; k < 2 && status == OW_OK; k++)
        status = ow_graph_add_node(graph, &nodes[k]);
    return status ? status : ow_graph_set_outputs(graph, &(ow_edge){"sums", 0}, 1);
}

int main(void) {
    float x[] = {0, 1, 2}, y[3] = {};
    const double two = 2, one = 1;
    const ow_tensor input = ow_tensor_make(x, OW_F32, 1, (int64_t[]){3}),
                    output = ow_tensor_make(y, OW_F32, 1, (int64_t[]){3});
    const ow_args args = {.inputs = (ow_tensor[]){input, ow_number(&two), ow_number(&one)},
                          .input_count = 3};
    ow_graph *graph = nullptr;
    ow_plan *plan = nullptr;

    const bool failed =
        ow_op_call(ow_op_find("FusedMulAdd"), &args, &input, 1, nullptr) || /* x = 2x + 1 */
        ow_op_register(&running_sum_op) || ow_graph_create(&graph) || build(graph) ||
        ow_plan_create(graph, &(ow_plan_request){.feeds = &input, .feed_count = 1}, &plan) ||
        ow_plan_run(plan, &input, 1, &output, 1, nullptr);
    if (failed)
        (void)fprintf(stderr, "%s\n", ow_last_error());
    else
        printf("%g %g %g\n", y[0], y[1], y[2]); /* 1 10 35 */
    ow_plan_destroy(plan);
    ow_graph_destroy(graph);
    return failed || y[2] != 35;
}
