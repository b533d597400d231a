/* Fails each allocation in turn. Each failure must give an error, and leak nothing. */
#include "support.h"

static long allocations, failing, live;

static void *counted_malloc(size_t size) {
    if (++allocations == failing)
        return nullptr;
    live++;
    return malloc(size);
}

static void counted_free(void *memory) {
    live--;
    free(memory);
}

static void fail_each_allocation(ow_status (*scenario)(void), long at_least) {
    ow_set_host_allocator(&(ow_host_allocator){counted_malloc, counted_free});
    for (failing = 1;; failing++) {
        allocations = 0;
        const ow_status status = scenario();
        assert_int_equal(live, 0);
        if (allocations < failing) {
            assert_ok(status);
            break;
        }
        assert_refused(status, OW_ERROR_MEMORY, "out of memory");
    }
    assert_true(failing > at_least);
    ow_set_host_allocator(nullptr);
}

enum { ROWS = 300, COLUMNS = 200, COUNT = ROWS * COLUMNS };
static float buffers[4][COUNT];
static int32_t labels[COUNT];

static ow_status build(ow_graph *graph) {
    const ow_tensor type = matrix(nullptr, OW_F32, -1, COLUMNS),
                    target = matrix(labels, OW_I32, ROWS, COLUMNS);
    const ow_tensor axes = vector((int64_t[]){0, 1}, OW_I64, 2),
                    row = vector(buffers[3], OW_F32, COLUMNS);
    ow_status status = ow_graph_add_input(graph, "n0", &type);
    status = status ? status : ow_graph_add_constant(graph, "axes", &axes);
    status = status ? status : ow_graph_add_constant(graph, "row", &row);
    status = status ? status : ow_graph_add_constant(graph, "target", &target);
    status = status ? status : add_node(graph, "folded", "Exp", EDGES({"row"}));
    char names[2][16] = {"n0"};
    for (int k = 1; k <= 200 && !status; k++) {
        (void)snprintf(names[k % 2], sizeof names[0], "n%d", k);
        status = add_node(graph, names[k % 2], "Minimum", EDGES({names[1 - k % 2]}, {"folded"}));
    }
    status = status ? status : add_node(graph, "sum", "ReduceSum", EDGES({"n200"}, {"axes"}));
    status = status ? status
                    : add_node(graph, "loss", "MultilabelMarginLoss", EDGES({"n200"}, {"target"}));
    status = status ? status : add_node(graph, "total", "Add", EDGES({"sum"}, {"loss"}));
    status = status ? status : add_node(graph, "write", "AssignAdd", EDGES({"n0"}, {"total"}));
    return status ? status : ow_graph_set_outputs(graph, EDGES({"write"}));
}

static void ignore(void *user, const ow_finding *finding) {
    (void)user, (void)finding;
}

static ow_status graph_scenario(void) {
    const ow_tensor feed = matrix(buffers[0], OW_F32, ROWS, COLUMNS),
                    output = matrix(buffers[1], OW_F32, ROWS, COLUMNS);
    ow_graph *graph = nullptr;
    ow_plan *plan = nullptr;
    ow_context context = {};
    ow_status status = ow_graph_create(&graph);
    status = status ? status : build(graph);
    status = status ? status : ow_graph_check(graph, ignore, nullptr);
    status = status ? status : ow_plan_create(graph, &(ow_plan_request){&feed, 1}, &plan);
    status = status ? status : ow_workspace_create(&context.workspace);
    status = status ? status : ow_plan_run(plan, &feed, 1, &output, 1, &context);
    if (status == OW_OK) {
        const long before = allocations;
        assert_true(ow_workspace_size(context.workspace) > ow_plan_intermediate_size(plan));
        assert_ok(ow_plan_run(plan, &feed, 1, &output, 1, &context));
        assert_int_equal(allocations, before); /* a second run allocates nothing */
    }
    ow_workspace_destroy(context.workspace);
    ow_plan_destroy(plan);
    ow_graph_destroy(graph);
    return status;
}

static ow_status call_scenario(void) {
    ow_tensor x = matrix(buffers[0], OW_F32, ROWS, COLUMNS),
              y = matrix(buffers[1], OW_F32, COLUMNS, ROWS);
    const ow_tensor scalar = ow_tensor_make(buffers[2], OW_F32, 0, nullptr);
    x.strides[0] = y.strides[0] = 1, x.strides[1] = ROWS, y.strides[1] = COLUMNS;
    ow_status status = call("PoissonNllLoss", (ow_tensor[]){x, x}, nullptr, &scalar);
    status = status
                 ? status
                 : call("Reshape", (ow_tensor[]){x, vector(y.shape.dims, OW_I64, 2)}, nullptr, &y);
    return status ? status
                  : call("MultilabelMarginLoss",
                         (ow_tensor[]){x, matrix(labels, OW_I32, ROWS, COLUMNS)}, nullptr,
                         (ow_tensor[]){scalar, {}});
}

static ow_status lamb_scenario(void) {
    single_lamb step;
    memset(buffers, 0, sizeof buffers);
    buffers[1][0] = 1;
    set_up_lamb(&step, buffers[0], buffers[1], buffers[2], buffers[3], COUNT / 2);
    step.parameter.gradient.strides[0] = 2;
    const ow_status status = ow_lamb_step(&step.lamb, OW_LAMB_ALL, nullptr);
    assert_true((status == OW_OK) == (buffers[2][0] != 0)); /* a failed step changes nothing */
    return status;
}

static ow_status device_scenario(void) {
    const ow_device cpu = {OW_CPU, 0};
    const float written = 7;
    float read = 0;
    void *memory = nullptr;
    ow_status status = ow_device_allocate(cpu, sizeof written, &memory);
    status = status ? status : ow_device_write(cpu, memory, &written, sizeof written);
    status = status ? status : ow_device_read(cpu, &read, memory, sizeof read);
    ow_device_release(cpu, memory);
    assert_true(status || read == written);
    return status;
}

TEST(in_device_memory) {
    fail_each_allocation(device_scenario, 1);
}

TEST(in_graphs) {
    for (size_t row = 0; row < ROWS; row++)
        labels[row * COLUMNS + 1] = -1;
    fail_each_allocation(graph_scenario, 20);
}

TEST(in_calls) {
    fail_each_allocation(call_scenario, 3);
}

TEST(in_the_lamb_step) {
    fail_each_allocation(lamb_scenario, 4);
}

RUN_TESTS(cmocka_unit_test(in_device_memory), cmocka_unit_test(in_graphs),
          cmocka_unit_test(in_calls), cmocka_unit_test(in_the_lamb_step))
