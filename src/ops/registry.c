#include "core/attr.h"
#include "ops/recipe.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define EACH_FAMILY(X)   \
    X(multiply_add)      \
    X(relu6)             \
    X(multilabel_margin) \
    X(poisson_nll)       \
    X(lamb)              \
    X(arithmetic)        \
    X(transcendental)    \
    X(activation)        \
    X(compare)           \
    X(reduce)            \
    X(assign)            \
    X(convert)           \
    X(reshape)           \
    X(structure)

#define DECLARE(name) extern const ow_family ow_family_##name;
#define ADDRESS(name) &ow_family_##name,
EACH_FAMILY(DECLARE)
static const ow_family *const families[] = {EACH_FAMILY(ADDRESS)};

enum { MAX_OPS = 1024 };

/* Entries are only ever added, and counted once they are whole, so readers need no lock. */
static const ow_op *ops[MAX_OPS];
static atomic_int op_count;
static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t started = PTHREAD_ONCE_INIT;

static ow_status check_ports(const ow_op *op) {
    for (int32_t k = 0; k < op->input_count; k++)
        if (!op->inputs[k].name || !op->inputs[k].dtypes)
            return ow_fail(OW_ERROR_ARGUMENT, "input %d needs a name and at least one dtype", k);
    for (int32_t k = 0; k < op->output_count; k++) {
        const ow_output_port *port = &op->outputs[k];
        if (!port->name)
            return ow_fail(OW_ERROR_ARGUMENT, "output %d needs a name", k);
        const bool follows = port->in_place || op->dtype_rule == ow_rule_follow;
        if (follows && (port->follows < 0 || port->follows >= op->input_count))
            return ow_fail(OW_ERROR_ARGUMENT, "output '%s' follows input %d, but there are %d",
                           port->name, port->follows, op->input_count);
    }
    for (int32_t k = 0; k < op->attr_count; k++) {
        const ow_attr_spec *spec = &op->attrs[k];
        if (!spec->required || !spec->value.name || spec->value.kind > OW_ATTR_TENSOR)
            OW_TRY(ow_attr_validate(&spec->value));
        if (spec->choices && spec->value.kind != OW_ATTR_STRING)
            return ow_fail(OW_ERROR_ARGUMENT, "attribute '%s' has choices but is no string",
                           spec->value.name);
    }
    return OW_OK;
}

static ow_status check_descriptor(const ow_op *op) {
    if (!op->shape_rule || !op->dtype_rule)
        return ow_fail(OW_ERROR_ARGUMENT,
                       "it has no %s rule; every operator needs both a shape "
                       "rule and a dtype rule",
                       op->shape_rule ? "dtype" : "shape");
    if (!op->kernel == !op->recipe)
        return ow_fail(OW_ERROR_ARGUMENT, "it needs a kernel, and `recipe` must be null");
    OW_TRY(ow_check_list("inputs", op->inputs, op->input_count, OW_MAX_INPUTS));
    OW_TRY(ow_check_list("outputs", op->outputs, op->output_count, OW_MAX_OUTPUTS));
    OW_TRY(ow_check_list("attributes", op->attrs, op->attr_count, OW_MAX_ATTRS));
    return check_ports(op);
}

static const ow_op *look_up(const char *name) {
    for (int k = 0, count = op_count; k < count; k++)
        if (ops[k]->name[0] == name[0] && strcmp(ops[k]->name, name) == 0)
            return ops[k];
    return nullptr;
}

static ow_status add(const ow_op *op) {
    OW_TRY(check_descriptor(op));
    if (look_up(op->name))
        return ow_fail(OW_ERROR_ARGUMENT, "an operator of that name exists");
    if (op_count == MAX_OPS)
        return ow_fail(OW_ERROR_LIMIT, "the registry is at its limit of %d operators", MAX_OPS);
    ops[op_count] = op;
    op_count++;
    return OW_OK;
}

/* Built-in operators pass the same checks as any other, so one that lacks a rule does not exist. */
static void add_built_in(void) {
    for (int32_t f = 0; f < OW_LENGTH(families); f++)
        for (int32_t k = 0; k < families[f]->count; k++)
            (void)add(&families[f]->ops[k]);
}

int32_t ow_op_count(void) {
    pthread_once(&started, add_built_in);
    return op_count;
}

const ow_op *ow_op_at(int32_t index) {
    if (index >= 0 && index < ow_op_count())
        return ops[index];
    ow_fail(OW_ERROR_ARGUMENT, "there is no operator number %d", index);
    return nullptr;
}

const ow_op *ow_op_find(const char *name) {
    const ow_op *op = name && ow_op_count() ? look_up(name) : nullptr;
    if (!op)
        ow_fail(OW_ERROR_UNSUPPORTED, "opweld has no operator '%.200s'", name ? name : "(null)");
    return op;
}

ow_status ow_op_register(const ow_op *op) {
    if (!op || !op->name || !op->name[0])
        return ow_fail(OW_ERROR_ARGUMENT, "cannot register a null operator, or one with no name");
    pthread_once(&started, add_built_in);
    pthread_mutex_lock(&registering);
    const ow_status status = add(op);
    pthread_mutex_unlock(&registering);
    return status ? ow_fail_in(status, "cannot register %s", op->name) : OW_OK;
}
