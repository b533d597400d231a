/* Builds a graph from bytes; then checks it, plans it fused and unfused, and runs both plans.
 * `make fuzz` drives it with libFuzzer. Without that, it tries seeded random bytes. */
#include <opweld/opweld.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = 40, MOST_BYTES = 4096 };

typedef struct bytes {
    const uint8_t *next, *end;
} bytes;

static unsigned below(bytes *input, unsigned limit) {
    return input->next < input->end ? *input->next++ % limit : 0;
}

/* Mostly sound, or nothing would get past inference. */
static bool rarely(bytes *input) {
    return below(input, 64) == 63;
}

static int64_t any_integer(bytes *input) {
    static const int64_t odd[] = {-1,        -2,        -3,        17,
                                  INT32_MAX, INT64_MAX, INT64_MIN, (int64_t)1 << 40};
    return rarely(input) ? odd[below(input, 8)] : (int64_t)below(input, 4);
}

static ow_tensor any_type(bytes *input) {
    int64_t dims[OW_MAX_RANK];
    const int32_t rank = rarely(input) ? (int32_t)below(input, 22) - 3 : (int32_t)below(input, 3);
    for (int32_t d = 0; d < rank && d < OW_MAX_RANK; d++)
        dims[d] = below(input, 4) ? 3 : any_integer(input);
    return ow_tensor_make(nullptr,
                          below(input, 8) < 7 ? OW_F32 : (ow_dtype)below(input, OW_DTYPE_COUNT + 1),
                          rank, dims);
}

/* Memory of exactly the right size, for the sanitizer to guard; or nullptr if it would be large. */
static void *memory_for(const ow_tensor *type) {
    const int64_t count = ow_shape_count(&type->shape);
    if (count < 0 || count > MOST_BYTES / 8)
        return nullptr;
    const size_t size = (size_t)count * ow_dtype_size(type->dtype);
    uint8_t *memory = calloc(size ? size : 1, 1);
    for (size_t k = 0; k < size; k++)
        memory[k] =
            type->dtype >= OW_I32 && type->dtype <= OW_BOOL ? k == 0 : (uint8_t)(0x3d + k % 3);
    return memory;
}

static const char *name_of(unsigned index) {
    static char names[256][4];
    (void)snprintf(names[index % 256], sizeof names[0], "%u", index % 256);
    return names[index % 256];
}

static ow_edge any_edge(bytes *input, unsigned nodes) {
    if (rarely(input))
        return (ow_edge){rarely(input) ? nullptr : name_of(below(input, MOST_NODES + 1)),
                         (int32_t)any_integer(input)};
    return (ow_edge){name_of(below(input, nodes ? nodes : 1)), below(input, 32) == 31};
}

typedef struct subject {
    ow_graph *graph;
    ow_tensor feeds[MOST_NODES];
    int32_t feed_count;
} subject;

static void add_any_node(subject *subject, bytes *input, unsigned index) {
    const ow_op *op =
        index < 2 ? ow_op_find("Data") : ow_op_at((int32_t)below(input, (unsigned)ow_op_count()));
    const bool is_input = strstr("RefData Variable", op->name) != nullptr;
    ow_edge edges[OW_MAX_INPUTS + 2];
    ow_attr attrs[OW_MAX_ATTRS];
    ow_tensor type = any_type(input);
    const int64_t integers[] = {any_integer(input), any_integer(input)};
    ow_node node = {
        name_of(index),           rarely(input) ? "Unknown" : op->name, edges, 0, attrs, 0, &type,
        is_input || rarely(input)};
    for (int32_t count = rarely(input) ? (int32_t)below(input, OW_MAX_INPUTS)
                         : is_input    ? 0
                                       : op->input_count;
         count > 0; count--)
        edges[node.input_count++] = any_edge(input, index);
    if (index > 0 && below(input, 8) == 7)
        edges[node.input_count++] = (ow_edge){name_of(below(input, index)), OW_CONTROL};
    for (int32_t k = 0; k < op->attr_count; k++) {
        ow_attr attr = op->attrs[k].value;
        if (!op->attrs[k].required && attr.kind != OW_ATTR_TENSOR && below(input, 4) < 3)
            continue;
        attr.integer = attr.kind == OW_ATTR_INTS ? (int64_t)below(input, 3) : any_integer(input);
        if (attr.kind == OW_ATTR_INTS)
            attr.integers = integers;
        if (attr.kind == OW_ATTR_TENSOR)
            attr.tensor = &type;
        if (op->attrs[k].choices)
            attr.text = op->attrs[k].choices[below(input, 4)];
        attrs[node.attr_count++] = attr;
    }
    type.data = rarely(input) ? nullptr : memory_for(&type);
    if (ow_graph_add_node(subject->graph, &node) == OW_OK && is_input && node.op == op->name)
        subject->feeds[subject->feed_count++] = type;
    else
        free(type.data);
}

static void require(bool holds, const char *what) {
    if (!holds) {
        (void)fprintf(stderr, "%s (%s)\n", what, ow_last_error());
        abort();
    }
}

static void note_fault(void *faulty, const ow_finding *finding) {
    require(finding->node && strstr(finding->message, finding->node),
            "a finding must name its node");
    *(bool *)faulty |= finding->severity == OW_FAULT;
}

static long runs;

static void plan_and_run(const subject *subject, ow_plan_request request) {
    enum { MOST_OUTPUTS = OW_MAX_INPUTS + 2 };
    ow_plan *plans[2] = {nullptr, nullptr};
    for (int k = 0; k < 2; k++) {
        request.unfused = k != 0;
        (void)ow_plan_create(subject->graph, &request, &plans[k]);
    }
    require(!plans[0] == !plans[1], "fusion must not decide whether a graph is sound");
    for (int k = 0; k < 2 && plans[k] && ow_plan_intermediate_size(plans[1]) < 1 << 20; k++) {
        ow_tensor outputs[MOST_OUTPUTS];
        const int32_t count = ow_plan_output_count(plans[k]);
        for (int32_t port = 0; port < count; port++) {
            outputs[port] = *ow_plan_output(plans[k], port);
            outputs[port].data = memory_for(&outputs[port]);
        }
        runs += ow_plan_run(plans[k], request.feeds, request.feed_count, outputs, count, nullptr) ==
                OW_OK;
        for (int32_t port = 0; port < count; port++)
            free(outputs[port].data);
    }
    ow_plan_destroy(plans[0]);
    ow_plan_destroy(plans[1]);
}

static void *small_malloc(size_t size) {
    return size < 1 << 24 ? malloc(size) : nullptr;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    bytes input = {data, data + size};
    subject subject = {};
    ow_set_host_allocator(&(ow_host_allocator){small_malloc, free});
    require(ow_graph_create(&subject.graph) == OW_OK, "no graph");
    const unsigned nodes = 3 + below(&input, below(&input, 4) ? 4 : MOST_NODES - 3);
    for (unsigned k = 0; k < nodes; k++)
        add_any_node(&subject, &input, k);
    const ow_edge results[] = {{name_of(nodes - 1), 0}, any_edge(&input, nodes)};
    (void)ow_graph_set_outputs(subject.graph, results, 2);

    bool faulty = false;
    require(ow_graph_check(subject.graph, note_fault, &faulty) == OW_OK, "a check must finish");
    require(ow_graph_infer(subject.graph) == OW_OK || faulty,
            "a check must find what inference does");
    plan_and_run(&subject, (ow_plan_request){subject.feeds, subject.feed_count});
    plan_and_run(&subject, (ow_plan_request){subject.feeds, subject.feed_count, .fetches = results,
                                             .fetch_count = 2});
    for (int32_t k = 0; k < subject.feed_count; k++)
        free(subject.feeds[k].data);
    ow_graph_destroy(subject.graph);
    return 0;
}

#ifndef WITH_LIBFUZZER
int main(void) {
    uint64_t state = 1;
    for (int round = 0; round < 20000; round++) {
        uint8_t data[1024];
        for (size_t k = 0; k < sizeof data; k++)
            data[k] =
                (uint8_t)((state = state * 6364136223846793005U + 1442695040888963407U) >> 56);
        LLVMFuzzerTestOneInput(data, sizeof data);
    }
    printf("%ld plans ran\n", runs);
    return runs < 1000;
}
#endif
