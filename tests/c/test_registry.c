#include "support.h"

static const ow_tensor unknown = {.shape.rank = OW_UNKNOWN_RANK};

TEST(every_operator_has_both_rules) {
    assert_non_null(ow_op_find("FusedMulAdd"));
    assert_non_null(ow_op_find("NoOp"));
    for (int32_t k = 0; k < ow_op_count(); k++) {
        assert_non_null(ow_op_at(k)->shape_rule);
        assert_non_null(ow_op_at(k)->dtype_rule);
        assert_ptr_equal(ow_op_find(ow_op_at(k)->name), ow_op_at(k));
    }
    assert_null(ow_op_at(-1));
    assert_null(ow_op_find(nullptr));
}

TEST(each_rule_can_be_called_alone_with_no_data) {
    const ow_op *op = ow_op_find("MultilabelMarginLoss");
    const ow_tensor inputs[] = {matrix(nullptr, OW_F16, -1, 80), matrix(nullptr, OW_I32, -1, 80)};
    const ow_args args = {inputs, 2, &(ow_attr){"reduction", OW_ATTR_STRING, .text = "none"}, 1};
    ow_tensor outputs[2];
    assert_ok(ow_op_infer_dtypes(op, &args, outputs, 2));
    assert_int_equal(outputs[0].dtype, OW_F16);
    assert_int_equal(outputs[1].dtype, OW_I32);
    assert_ok(ow_op_infer_shapes(op, &args, outputs, 2));
    assert_int_equal(outputs[0].shape.rank, 1);
    assert_true(outputs[0].shape.dims[0] == -1 && outputs[1].shape.dims[1] == 80);

    outputs[1] = unknown;
    assert_ok(op->dtype_rule(op, inputs, nullptr, outputs));
    assert_int_equal(outputs[1].dtype, OW_I32);
}

static ow_status count_up(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                          const ow_tensor *outputs) {
    (void)op, (void)attrs;
    assert_ptr_equal(inputs[0].data, outputs[0].data);
    float *x = outputs[0].data;
    return ++*x < 10 ? OW_OK : ow_fail(OW_ERROR_VALUE, "it reached %g", *x);
}

static const ow_input_port counter_input = {"x", OW_DTYPE_BIT(OW_F32)};
static const ow_output_port counter_output = {"x", .in_place = true};
static const ow_op counter = {.name = "CountUp",
                              .inputs = &counter_input,
                              .input_count = 1,
                              .outputs = &counter_output,
                              .output_count = 1,
                              .shape_rule = ow_rule_broadcast,
                              .dtype_rule = ow_rule_follow,
                              .kernel = count_up};

TEST(registration_refuses_an_operator_that_lacks_a_part) {
    ow_op op = counter;
    op.dtype_rule = nullptr;
    assert_refused(ow_op_register(&op), OW_ERROR_ARGUMENT, "CountUp: it has no dtype rule");
    op = counter, op.shape_rule = nullptr;
    assert_refused(ow_op_register(&op), OW_ERROR_ARGUMENT, "no shape rule");
    op = counter, op.kernel = nullptr;
    assert_refused(ow_op_register(&op), OW_ERROR_ARGUMENT, "needs a kernel");
    op = counter, op.input_count = 0;
    assert_refused(ow_op_register(&op), OW_ERROR_ARGUMENT, "output 'x' follows input 0");
    op = counter, op.name = "Add";
    assert_refused(ow_op_register(&op), OW_ERROR_ARGUMENT, "exists");
    assert_refused(ow_op_register(nullptr), OW_ERROR_ARGUMENT, "null");
    assert_null(ow_op_find("CountUp"));
}

TEST(a_registered_operator_runs_in_a_graph_and_is_not_fused) {
    assert_ok(ow_op_register(&counter));
    float x = 3, y = 0;
    const ow_tensor feed = vector(&x, OW_F32, 1), output = vector(&y, OW_F32, 1);
    ow_graph *graph = nullptr;
    ow_plan *plan = nullptr;
    assert_ok(ow_graph_create(&graph));
    assert_ok(ow_graph_add_variable(graph, "x", &feed));
    assert_ok(add_node(graph, "once", "CountUp", EDGES({"x"})));
    assert_ok(add_node(graph, "double", "Add", EDGES({"once"}, {"once"})));
    assert_ok(add_node(graph, "again", "CountUp", EDGES({"double"})));
    assert_ok(add_node(graph, "negated", "Neg", EDGES({"again"})));
    assert_ok(ow_graph_set_outputs(graph, EDGES({"negated"})));
    assert_ok(ow_plan_create(graph, &(ow_plan_request){&feed, 1}, &plan));
    ow_graph_destroy(graph);

    assert_non_null(ow_plan_group_at(plan, 3));
    assert_ok(ow_plan_run(plan, &feed, 1, &output, 1, nullptr));
    assert_true(x == 4 && y == -9);
    assert_refused(ow_plan_run(plan, &feed, 1, &output, 1, nullptr), OW_ERROR_VALUE,
                   "node 'again': CountUp: it reached 11");
    ow_plan_destroy(plan);
}

TEST(bad_arguments_name_the_port) {
    float data[4] = {};
    const ow_op *add = ow_op_find("Add");
    const ow_tensor x = vector(data, OW_F32, 2), y = vector(data + 2, OW_F32, 2), both[] = {x, x};
    assert_refused(ow_op_call(nullptr, &(ow_args){both, 2}, &y, 1, nullptr), OW_ERROR_ARGUMENT,
                   "null");
    assert_refused(ow_op_call(add, nullptr, &y, 1, nullptr), OW_ERROR_ARGUMENT, "null");
    assert_refused(ow_op_call(add, &(ow_args){nullptr, 2}, &y, 1, nullptr), OW_ERROR_ARGUMENT,
                   "input 'x1' is null");
    assert_refused(ow_op_call(add, &(ow_args){both, 2}, nullptr, 1, nullptr), OW_ERROR_ARGUMENT,
                   "output 'y' is null");
    assert_refused(ow_op_call(add, &(ow_args){both, 1}, &y, 1, nullptr), OW_ERROR_ARGUMENT,
                   "(x1, x2), not 1");
    assert_refused(ow_op_call(add, &(ow_args){both, 2}, &y, 2, nullptr), OW_ERROR_ARGUMENT,
                   "1 outputs, not 2");

    ow_tensor bad[] = {x, vector(nullptr, OW_F32, 2)};
    assert_refused(call("Add", bad, nullptr, &y), OW_ERROR_ARGUMENT,
                   "input 'x2': its data is null");
    assert_refused(call("Add", both, nullptr, &bad[1]), OW_ERROR_ARGUMENT,
                   "output 'y': its data is null");
    bad[1] = x, bad[1].dtype = OW_DTYPE_COUNT;
    assert_refused(call("Add", bad, nullptr, &y), OW_ERROR_DTYPE, "input 'x2'");
    bad[1] = vector(data, OW_F32, -1);
    assert_refused(call("Add", bad, nullptr, &y), OW_ERROR_SHAPE, "input 'x2'");
    bad[1] = x, bad[1].strides[0] = INT64_MIN;
    assert_refused(call("Add", bad, nullptr, &y), OW_ERROR_LIMIT, "input 'x2': its strides");
    bad[1] = x, bad[1].device.kind = OW_CUDA;
    assert_refused(call("Add", bad, nullptr, &y), OW_ERROR_ARGUMENT,
                   "input 'x1': it is on cpu, but the work is on cuda:0");
    bad[1] = vector(data + 1, OW_F32, 2);
    assert_refused(call("Add", both, nullptr, &bad[1]), OW_ERROR_ARGUMENT,
                   "output 'y': it overlaps input 'x1'");
    assert_refused(call("AssignAdd", both, nullptr, &y), OW_ERROR_ARGUMENT,
                   "must be input 'ref' itself");
    assert_refused(call("Data", both, nullptr, &y), OW_ERROR_UNSUPPORTED, "node of a graph");
}

TEST(null_handles_are_refused) {
    ow_plan *plan = nullptr;
    assert_refused(ow_graph_create(nullptr), OW_ERROR_ARGUMENT, "null");
    assert_refused(ow_graph_add_node(nullptr, nullptr), OW_ERROR_ARGUMENT, "null");
    assert_refused(ow_graph_infer(nullptr), OW_ERROR_ARGUMENT, "null");
    assert_refused(ow_plan_create(nullptr, nullptr, &plan), OW_ERROR_ARGUMENT, "null");
    assert_refused(ow_plan_run(nullptr, nullptr, 0, nullptr, 0, nullptr), OW_ERROR_ARGUMENT,
                   "null");
    assert_refused(ow_lamb_step(nullptr, OW_LAMB_ALL, nullptr), OW_ERROR_ARGUMENT, "null");
    assert_refused(ow_workspace_create(nullptr), OW_ERROR_ARGUMENT, "null");
    assert_false(ow_plan_accepts(nullptr, nullptr, 0));
}

RUN_TESTS(cmocka_unit_test(every_operator_has_both_rules),
          cmocka_unit_test(each_rule_can_be_called_alone_with_no_data),
          cmocka_unit_test(registration_refuses_an_operator_that_lacks_a_part),
          cmocka_unit_test(a_registered_operator_runs_in_a_graph_and_is_not_fused),
          cmocka_unit_test(bad_arguments_name_the_port), cmocka_unit_test(null_handles_are_refused))
