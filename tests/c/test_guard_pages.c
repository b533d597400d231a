/* Every operand lies against a page that cannot be touched, first at its end and then at its start.
 * An access out of bounds ends the test with a fault. */
#include "support.h"

#include <sys/mman.h>

enum { PAGE = 64 << 10, OPERANDS = OW_MAX_INPUTS + OW_MAX_OUTPUTS, LONGEST = 67 };

static ow_tensor guarded(ow_tensor type, int32_t operand, bool at_end) {
    static char *pages;
    if (!pages) {
        pages = mmap(nullptr, (size_t)(2 * OPERANDS + 1) * PAGE, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t k = 0; k < OPERANDS; k++)
            assert_int_equal(mprotect(pages + (2 * k + 1) * PAGE, PAGE, PROT_READ | PROT_WRITE), 0);
    }
    const size_t size = (size_t)ow_shape_count(&type.shape) * ow_dtype_size(type.dtype);
    type.data =
        memset(pages + (2 * (size_t)operand + 1) * PAGE + (at_end ? PAGE - size : 0), 0, size);
    return type;
}

static void call_guarded(const ow_op *op, ow_tensor *inputs, const ow_attr *attr) {
    for (int at_end = 0; at_end < 2; at_end++) {
        ow_tensor outputs[OW_MAX_OUTPUTS];
        for (int32_t k = 0; k < op->input_count; k++)
            inputs[k] = guarded(inputs[k], k, at_end);
        const ow_args args = {inputs, op->input_count, attr, attr != nullptr};
        assert_ok(ow_op_infer(op, &args, outputs, op->output_count));
        for (int32_t k = 0; k < op->output_count; k++)
            outputs[k] = op->outputs[k].in_place ? inputs[op->outputs[k].follows]
                                                 : guarded(outputs[k], OW_MAX_INPUTS + k, at_end);
        assert_ok(ow_op_call(op, &args, outputs, op->output_count, nullptr));
    }
}

static bool takes(const ow_op *op, ow_dtype dtype) {
    for (int32_t k = 0; k < op->input_count; k++)
        if (!op->inputs[k].own_dtype && !(op->inputs[k].dtypes & OW_DTYPE_BIT(dtype)))
            return false;
    return true;
}

static const ow_attr *required_attr(const ow_op *op, ow_attr *room) {
    static const int64_t axis = 0;
    if (op->attr_count == 0 || !op->attrs[0].required)
        return nullptr;
    *room = op->attrs[0].value;
    if (room->kind == OW_ATTR_INTS)
        *room = (ow_attr){room->name, OW_ATTR_INTS, 1, .integers = &axis};
    return room;
}

static ow_tensor operand_for(const ow_input_port *port, ow_dtype dtype, int64_t length,
                             bool scalar) {
    const ow_dtype own = port->dtypes & OW_DTYPE_BIT(OW_BOOL) ? OW_BOOL
                         : length % 2                         ? OW_I32
                                                              : OW_I64;
    const bool one = port->by_value || strcmp(port->name, "y_grad") == 0 ||
                     (scalar && port->dtypes & OW_DTYPE_BIT(OW_NUMBER));
    return vector(nullptr, port->own_dtype ? own : dtype, one ? 1 : length);
}

TEST(every_operator_dtype_and_tail) {
    int tried = 0;
    for (int32_t index = 0; index < ow_op_count(); index++) {
        const ow_op *op = ow_op_at(index);
        if (op->input_count == 0 || strstr("Data RefData Variable Reshape Assign", op->name))
            continue;
        for (ow_dtype dtype = OW_F16; dtype < OW_NUMBER; dtype++) {
            for (int64_t length = 1; takes(op, dtype) && length <= LONGEST; length++, tried++) {
                ow_tensor inputs[OW_MAX_INPUTS];
                ow_attr attr;
                /* The later inputs as spans, and then as coefficients: kernels have a loop for
                 * each. */
                for (int32_t spans = op->input_count; spans > 0;
                     spans -= spans > 7 ? spans - 7 : 1) {
                    for (int32_t k = 0; k < op->input_count; k++)
                        inputs[k] = operand_for(&op->inputs[k], dtype, length, k >= spans);
                    call_guarded(op, inputs, required_attr(op, &attr));
                }
            }
        }
    }
    assert_true(tried > 200 * LONGEST);
}

TEST(every_conversion) {
    for (ow_dtype from = OW_F16; from < OW_NUMBER; from++) {
        for (ow_dtype to = OW_F16; to < OW_NUMBER; to++) {
            const ow_attr attr = dst_type(to);
            for (int64_t length = 1; length <= 2 * (int64_t)LONGEST; length++)
                call_guarded(ow_op_find("Cast"), (ow_tensor[]){vector(nullptr, from, length)},
                             &attr);
        }
    }
}

TEST(transposes_broadcasts_and_sums) {
    const ow_dtype dtypes[] = {OW_I8, OW_F16, OW_F32, OW_F64};
    for (int32_t k = 0; k < LENGTH(dtypes); k++) {
        for (int64_t rows = 1; rows <= 35; rows++) {
            for (int64_t columns = 1; columns <= 140; columns += columns < 35 ? 1 : 21) {
                const ow_tensor plain = matrix(nullptr, dtypes[k], rows, columns);
                ow_tensor transposed = plain;
                transposed.strides[0] = 1, transposed.strides[1] = rows;
                call_guarded(ow_op_find("Assign"), (ow_tensor[]){plain, transposed}, nullptr);
                call_guarded(ow_op_find("Assign"), (ow_tensor[]){transposed, plain}, nullptr);
                const ow_attr broadcasts = {"validate_shape", OW_ATTR_BOOL, 0};
                call_guarded(ow_op_find("Assign"),
                             (ow_tensor[]){plain, matrix(nullptr, dtypes[k], rows, 1)},
                             &broadcasts);
                call_guarded(ow_op_find("Assign"),
                             (ow_tensor[]){plain, matrix(nullptr, dtypes[k], 1, columns)},
                             &broadcasts);
                for (int64_t axis = 0; dtypes[k] != OW_I8 && axis < 2; axis++) {
                    call_guarded(ow_op_find("ReduceSumD"), (ow_tensor[]){plain},
                                 &(ow_attr){"axes", OW_ATTR_INTS, 1, .integers = &axis});
                    const ow_tensor line =
                        matrix(nullptr, dtypes[k], axis ? rows : 1, axis ? 1 : columns);
                    call_guarded(ow_op_find("Add"), (ow_tensor[]){plain, line}, nullptr);
                }
            }
        }
    }
}

TEST(narrow_slices_and_steps) {
    const ow_dtype dtypes[] = {OW_F16, OW_F32, OW_F64};
    for (int32_t k = 0; k < LENGTH(dtypes); k++) {
        for (int64_t rows = 64; rows <= 100; rows++) {
            for (int64_t columns = 1; columns <= 9; columns++) {
                for (int64_t pitch = columns; pitch <= 40; pitch += 1 + pitch / 4) {
                    ow_tensor slice = matrix(nullptr, dtypes[k], rows, columns);
                    const ow_tensor plain = guarded(slice, 1, true);
                    slice.strides[0] = pitch;
                    slice.data =
                        guarded(vector(nullptr, dtypes[k], (rows - 1) * pitch + columns), 0, true)
                            .data;
                    assert_ok(call("Identity", &slice, nullptr, &plain));
                    const ow_tensor sums = guarded(vector(nullptr, dtypes[k], rows), 2, true);
                    const ow_attr axes = {"axes", OW_ATTR_INTS, 1, .integers = (int64_t[]){1}};
                    assert_ok(call("ReduceSumD", &slice, &axes, &sums));
                }
            }
        }
    }
}

static double number_in(ow_tensor scalar) {
    double number = 0;
    cast(ow_tensor_make(&number, OW_F64, 0, nullptr), scalar);
    return number;
}

/* exp(0) is 1, so the mean also shows that no lane past the end was counted. */
static void run_chain(ow_tensor type) {
    ow_graph *graph = nullptr;
    ow_plan *plan = nullptr;
    const ow_attr axes = {"axes", OW_ATTR_INTS, 1, .integers = (int64_t[]){0}};
    assert_ok(ow_graph_create(&graph));
    assert_ok(ow_graph_add_input(graph, "x", &type));
    assert_ok(add_node(graph, "one", "Exp", EDGES({"x"})));
    assert_ok(add_node(graph, "two", "Add", EDGES({"one"}, {"one"})));
    assert_ok(add_node(graph, "y", "FusedMulAdd", EDGES({"x"}, {"one"}, {"two"})));
    assert_ok(ow_graph_add_node(graph, &(ow_node){"mean", "ReduceMeanD", EDGES({"y"}), &axes, 1}));
    assert_ok(ow_graph_set_outputs(graph, EDGES({"y"}, {"mean"})));
    assert_ok(ow_plan_create(graph, &(ow_plan_request){.feeds = &type, .feed_count = 1}, &plan));
    for (int at_end = 0; at_end < 2; at_end++) {
        const ow_tensor x = guarded(type, 0, at_end);
        const ow_tensor outputs[] = {guarded(type, 1, at_end),
                                     guarded(*ow_plan_output(plan, 1), 2, at_end)};
        assert_ok(ow_plan_run(plan, &x, 1, outputs, 2, nullptr));
        assert_true(number_in(outputs[1]) == 2);
    }
    ow_plan_destroy(plan);
    ow_graph_destroy(graph);
}

TEST(a_fused_chain) {
    for (ow_dtype dtype = OW_F16; dtype <= OW_F64; dtype++)
        for (int64_t length = 1; length <= 530; length++)
            run_chain(vector(nullptr, dtype, length));
}

TEST(the_lamb_step) {
    for (ow_dtype dtype = OW_F16; dtype <= OW_F64; dtype++) {
        for (int64_t length = 1; length <= 2 * (int64_t)LONGEST; length++) {
            single_lamb step;
            set_up_lamb(&step, nullptr, nullptr, nullptr, nullptr, length);
            ow_lamb_parameter *p = &step.parameter;
            ow_tensor *tensors[] = {&p->weight, &p->gradient, &p->exp_avg, &p->exp_avg_sq,
                                    &p->master};
            for (int32_t k = 0; k < LENGTH(tensors); k++)
                *tensors[k] =
                    guarded(vector(nullptr, k < 2 || dtype == OW_F64 ? dtype : OW_F32, length), k,
                            length <= LONGEST);
            step.lamb.max_grad_norm = 1;
            assert_ok(ow_lamb_step(&step.lamb, OW_LAMB_ALL, nullptr));
            assert_ok(ow_lamb_step(&step.lamb, OW_LAMB_APPLY, nullptr));
            assert_true(step.progress.step == 2);
        }
    }
}

RUN_TESTS(cmocka_unit_test(every_operator_dtype_and_tail), cmocka_unit_test(every_conversion),
          cmocka_unit_test(transposes_broadcasts_and_sums),
          cmocka_unit_test(narrow_slices_and_steps), cmocka_unit_test(a_fused_chain),
          cmocka_unit_test(the_lamb_step))
