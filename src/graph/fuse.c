/* Fusion, with no pattern for any operator.
 *
 * 1. Each task gets a stage. An edge costs one stage if it cannot lie inside one pass over memory.
 * 2. Tasks then sink as late as they may, so that they land beside their users.
 * 3. Tasks of one stage and domain that are connected, or read the same tensor, form a cluster.
 *    Within a stage, edges between clusters only go from smaller domains to larger: no cycles.
 * 4. A task of one element joins the cluster of its users, if they are all in one. Clustering such
 *    tasks like the others would tie every tensor's step to every other's, through a shared rate.
 * 5. Clusters are cut into groups that fit in a program, and those are ordered depth first. */
#include "graph/planner.h"

enum { MOST_OPERANDS = 40, MOST_SUMS = 4, NO_LIMIT = INT32_MAX, SEVERAL = -2 };

typedef struct fusion {
    ow_planner *planner;
    const ow_order *schedule;
    /* By vertex. */
    int32_t *stage, *limit, *parent, *users_cluster;
    bool *is_private; /* a tree that reads only feeds and constants, and has one user */
} fusion;

static bool is_scalar(const ow_task *task) {
    return task->domain && task->count == 1 && task->reduction.kind == OW_STORE;
}

static bool same_domain(const ow_task *a, const ow_task *b) {
    return a->domain && b->domain && a->count == b->count && ow_shape_alike(a->domain, b->domain);
}

static int32_t edge_cost(const ow_task *from, const ow_task *to) {
    if (!from->domain || !to->domain || from->reduction.kind != OW_STORE)
        return 1;
    return !(is_scalar(from) ||
             (!is_scalar(to) && (from->count < to->count || same_domain(from, to))));
}

static bool has_lasting_output(const ow_planner *planner, int32_t index, bool only_in_feeds) {
    const ow_vertex *vertex = &planner->analysis->vertices[index];
    for (int32_t output = vertex->first_output;
         output < vertex->first_output + vertex->output_count; output++)
        if (only_in_feeds ? ow_lives_in_feed(planner, output) : planner->tensors[output].outlives)
            return true;
    return false;
}

static void assign_stages(fusion *fusion) {
    const ow_planner *planner = fusion->planner;
    for (int32_t k = 0; k < fusion->schedule->count; k++) {
        const int32_t index = fusion->schedule->list[k];
        const ow_task *task = &planner->tasks[index];
        const ow_vertex *vertex = &planner->analysis->vertices[index];
        bool is_private =
            task->reduction.kind != OW_STORE ||
            (vertex->output_count == 1 && planner->tensors[vertex->first_output].uses == 1 &&
             !has_lasting_output(planner, index, false));
        OW_EACH_BEFORE(fusion->schedule, index, before) {
            const int32_t cost = edge_cost(&planner->tasks[*before], task);
            fusion->stage[index] =
                (int32_t)ow_max(fusion->stage[index], fusion->stage[*before] + cost);
            is_private &= cost > 0 || fusion->is_private[*before] ||
                          !same_domain(&planner->tasks[*before], task);
        }
        fusion->is_private[index] = is_private;
        fusion->limit[index] = NO_LIMIT;
        fusion->parent[index] = index;
        fusion->users_cluster[index] = OW_NONE;
    }
}

/* What is written to memory anyway stays with its inputs, or they would be written too. */
static bool may_sink(const fusion *fusion, int32_t index) {
    const ow_task *task = &fusion->planner->tasks[index];
    if (!task->domain || is_scalar(task))
        return true;
    return task->reduction.kind == OW_STORE ? !has_lasting_output(fusion->planner, index, false)
                                            : fusion->is_private[index];
}

static void sink(fusion *fusion) {
    const ow_task *tasks = fusion->planner->tasks;
    for (int32_t k = fusion->schedule->count - 1; k >= 0; k--) {
        const int32_t index = fusion->schedule->list[k];
        if (fusion->limit[index] != NO_LIMIT && may_sink(fusion, index))
            fusion->stage[index] = fusion->limit[index];
        OW_EACH_BEFORE(fusion->schedule, index, before) {
            const int32_t latest = fusion->stage[index] - edge_cost(&tasks[*before], &tasks[index]);
            fusion->limit[*before] = (int32_t)ow_min(fusion->limit[*before], latest);
        }
    }
}

static int32_t cluster_of(const fusion *fusion, int32_t index) {
    while (fusion->parent[index] != index)
        index = fusion->parent[index] = fusion->parent[fusion->parent[index]];
    return index;
}

static void join_if_alike(const fusion *fusion, int32_t a, int32_t b) {
    const ow_task *tasks = fusion->planner->tasks;
    if (fusion->stage[a] == fusion->stage[b] && !is_scalar(&tasks[a]) && !is_scalar(&tasks[b]) &&
        same_domain(&tasks[a], &tasks[b]))
        fusion->parent[cluster_of(fusion, a)] = cluster_of(fusion, b);
}

static ow_status cluster(fusion *fusion) {
    enum { REMEMBERED = 4 }; /* readers of a tensor, by stage */
    const ow_planner *planner = fusion->planner;
    int32_t (*readers)[REMEMBERED]; /* plus 1 */
    OW_TAKE(planner->arena, readers, planner->analysis->tensor_count);
    for (int32_t k = 0; k < fusion->schedule->count; k++) {
        const int32_t index = fusion->schedule->list[k];
        const ow_vertex *vertex = &planner->analysis->vertices[index];
        OW_EACH_BEFORE(fusion->schedule, index, before) {
            join_if_alike(fusion, index, *before);
        }
        for (int32_t port = 0; planner->tasks[index].count > 1 && port < vertex->input_count;
             port++) {
            int32_t *reader = &readers[vertex->inputs[port]][fusion->stage[index] % REMEMBERED];
            if (!ow_reads_port(vertex, port) ||
                ow_count(&ow_type_of(planner, vertex->inputs[port])->shape) !=
                    planner->tasks[index].count)
                continue;
            if (*reader)
                join_if_alike(fusion, index, *reader - 1);
            *reader = index + 1;
        }
    }
    return OW_OK;
}

static void absorb_scalars(fusion *fusion) {
    const ow_task *tasks = fusion->planner->tasks;
    for (int32_t k = fusion->schedule->count - 1; k >= 0; k--) {
        const int32_t index = fusion->schedule->list[k], host = fusion->users_cluster[index];
        /* On a GPU, a scalar written in place would race with the threads that read it. */
        if (is_scalar(&tasks[index]) && host >= 0 && tasks[host].count > 0 &&
            (is_scalar(&tasks[host]) || !has_lasting_output(fusion->planner, index, true)))
            fusion->parent[index] = host;
        const int32_t own = cluster_of(fusion, index);
        OW_EACH_BEFORE(fusion->schedule, index, before) {
            int32_t *users = &fusion->users_cluster[*before];
            *users = *users == OW_NONE || *users == own ? own : SEVERAL;
        }
    }
}

/* What a group holds so far. */
typedef struct tally {
    ow_program_size size;
    int32_t operands, sums;
    uint32_t axes;
} tally;

static bool fits(const tally *tally, const ow_vertex *vertex, const ow_task *task) {
    const ow_program_size size = ow_op_size(vertex->op);
    const bool sums = task->reduction.kind != OW_STORE;
    return tally->size.values + size.values <= OW_MAX_VALUES - OW_MAX_OPERANDS &&
           tally->size.steps + size.steps <= OW_MAX_STEPS &&
           tally->size.args + size.args <= OW_MAX_STEP_ARGS &&
           tally->operands + vertex->input_count + vertex->output_count <= MOST_OPERANDS &&
           (!sums || tally->sums == 0 ||
            (tally->sums < MOST_SUMS && tally->axes == task->reduction.axes));
}

/* A result counts as an operand until all its uses have turned up in the group. */
static void add_to_tally(ow_planner *planner, tally *tally, int32_t index, int32_t *uses_left) {
    const ow_vertex *vertex = &planner->analysis->vertices[index];
    const ow_task *task = &planner->tasks[index];
    const ow_program_size size = ow_op_size(vertex->op);
    tally->size = (ow_program_size){tally->size.values + size.values,
                                    tally->size.steps + size.steps, tally->size.args + size.args};
    if (task->reduction.kind != OW_STORE) {
        tally->sums++;
        tally->axes = task->reduction.axes;
    }
    for (int32_t port = 0; port < vertex->input_count; port++) {
        const int32_t input = vertex->inputs[port];
        if (!ow_reads_port(vertex, port))
            continue;
        if (planner->tensors[input].last_group != task->group) {
            planner->tensors[input].last_group = task->group;
            uses_left[input] = -1; /* loaded, so an operand for good */
            tally->operands++;
        }
        tally->operands -= --uses_left[input] == 0;
    }
    for (int32_t output = vertex->first_output;
         output < vertex->first_output + vertex->output_count; output++) {
        planner->tensors[output].last_group = task->group;
        uses_left[output] = planner->tensors[output].uses;
        tally->operands += uses_left[output] > 0;
    }
}

/* Lists the tasks cluster by cluster, each in the schedule's order, and cuts the list up. */
static ow_status cut_into_groups(fusion *fusion, ow_group *groups) {
    ow_planner *planner = fusion->planner;
    const int32_t count = fusion->schedule->count;
    ow_wait *members;
    int32_t *uses_left;
    OW_TAKE(planner->arena, members, count);
    OW_TAKE(planner->arena, uses_left, planner->analysis->tensor_count);
    for (int32_t k = 0; k < count; k++) {
        const int32_t index = fusion->schedule->list[k];
        members[k] = (ow_wait){fusion->schedule->position[cluster_of(fusion, index)], index};
    }
    ow_order clusters;
    OW_TRY(ow_order_create(&clusters, planner->arena, count, members, count));
    tally tally = {};
    for (int32_t k = 0; k < count; k++) {
        const int32_t index = clusters.befores[k];
        ow_task *task = &planner->tasks[index];
        if (k == 0 || cluster_of(fusion, index) != cluster_of(fusion, clusters.befores[k - 1]) ||
            !fits(&tally, &planner->analysis->vertices[index], task)) {
            groups[planner->group_count++].tasks = &clusters.befores[k];
            tally = (struct tally){};
        }
        task->group = planner->group_count - 1;
        groups[task->group].task_count++;
        if (task->domain)
            add_to_tally(planner, &tally, index, uses_left);
    }
    return OW_OK;
}

/* Starting only from the groups that nothing waits for finishes one chain before the next. */
static ow_status order_groups(ow_planner *planner, const ow_group *groups) {
    const ow_order *schedule = &planner->schedule;
    ow_wait *waits;
    bool *awaited;
    OW_TAKE(planner->arena, waits, schedule->first_before[planner->analysis->vertex_count]);
    OW_TAKE(planner->arena, awaited, planner->group_count);
    int32_t wait_count = 0;
    for (int32_t k = 0; k < schedule->count; k++) {
        OW_EACH_BEFORE(schedule, schedule->list[k], before) {
            const ow_wait wait = {planner->tasks[schedule->list[k]].group,
                                  planner->tasks[*before].group};
            if (wait.item != wait.before) {
                waits[wait_count++] = wait;
                awaited[wait.before] = true;
            }
        }
    }
    ow_order order;
    OW_TRY(ow_order_create(&order, planner->arena, planner->group_count, waits, wait_count));
    for (int32_t group = 0; group < planner->group_count; group++)
        if (!awaited[group])
            ow_order_visit(&order, group);
    OW_TAKE(planner->arena, planner->groups, planner->group_count);
    for (int32_t k = 0; k < order.count; k++) {
        const ow_group *group = &groups[order.list[k]];
        planner->groups[k] = *group;
        for (int32_t member = 0; member < group->task_count; member++)
            planner->tasks[group->tasks[member]].group = k;
    }
    return OW_OK;
}

ow_status ow_fuse(ow_planner *planner) {
    fusion fusion = {planner, &planner->schedule};
    int32_t **by_vertex[] = {&fusion.stage, &fusion.limit, &fusion.parent, &fusion.users_cluster};
    for (int32_t k = 0; k < OW_LENGTH(by_vertex); k++)
        OW_TAKE(planner->arena, *by_vertex[k], planner->analysis->vertex_count);
    OW_TAKE(planner->arena, fusion.is_private, planner->analysis->vertex_count);
    assign_stages(&fusion);
    if (!planner->analysis->request->unfused) {
        sink(&fusion);
        OW_TRY(cluster(&fusion));
        absorb_scalars(&fusion);
    }
    ow_group *groups;
    OW_TAKE(planner->arena, groups, planner->schedule.count);
    OW_TRY(cut_into_groups(&fusion, groups));
    return order_groups(planner, groups);
}
