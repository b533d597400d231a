/* Finds the consecutive groups that can run in bands. */
#include "graph/planner.h"

enum {
    BAND = 64 << 10,        /* elements: a few operands of them fit in a core's own cache */
    LONGEST_ROW = 64 << 10, /* elements */
    FEWEST_ELEMENTS = 3 * BAND,
    MOST_GROUPS = 8, /* their intermediates cannot share memory */
};

/* What the groups so far have in common. */
typedef struct search {
    const ow_planner *planner;
    int32_t first;
    ow_bands bands;
    int64_t largest; /* domain */
} search;

/* The group's domain, or null if it is no program, or has to write something as a whole. */
static const ow_shape *domain_of(const ow_planner *planner, int32_t group, uint32_t *reduced) {
    const ow_shape *domain = nullptr;
    for (int32_t k = 0; k < planner->groups[group].task_count; k++) {
        const int32_t index = planner->groups[group].tasks[k];
        const ow_vertex *vertex = &planner->analysis->vertices[index];
        const ow_task *task = &planner->tasks[index];
        if (!task->domain)
            return nullptr;
        for (int32_t port = 0; port < vertex->output_count; port++) {
            const int32_t output = vertex->first_output + port;
            if (ow_lives_in_feed(planner, output) ||
                (task->count == 1 && ow_is_wanted_after(planner, output, group)))
                return nullptr;
        }
        domain = task->count > 1 ? task->domain : domain;
        *reduced |= task->reduction.axes;
    }
    return domain;
}

/* The axes along which the group repeats what the earlier ones wrote, as bits from the last. False
 * if it reads nothing of theirs. */
static bool find_repeats(const search *search, int32_t group, uint32_t *repeats) {
    const ow_planner *planner = search->planner;
    bool reads_any = false;
    for (int32_t k = 0; k < planner->groups[group].task_count; k++) {
        const ow_vertex *vertex = &planner->analysis->vertices[planner->groups[group].tasks[k]];
        for (int32_t port = 0; port < vertex->input_count; port++) {
            const int32_t input = vertex->inputs[port];
            const int32_t writer = ow_writing_group(planner, input);
            if (!ow_reads_port(vertex, port) || writer < search->first || writer >= group)
                continue;
            reads_any = true;
            for (int32_t back = 0; back < OW_MAX_RANK; back++)
                if (ow_extent_from_end(&ow_type_of(planner, input)->shape, back) == 1)
                    *repeats |= 1U << back;
        }
    }
    return reads_any;
}

static int64_t row_length(const search *search, int32_t depth) {
    int64_t length = search->largest;
    for (int32_t level = 0; level < depth; level++)
        length /= search->bands.extents[level];
    return length;
}

static bool add_group(search *search, int32_t group) {
    ow_bands *bands = &search->bands;
    const bool is_first = group == search->first;
    uint32_t barred = 0;
    const ow_shape *domain = domain_of(search->planner, group, &barred);
    if (!domain || (!is_first && !find_repeats(search, group, &barred)))
        return false;
    int32_t depth = 0;
    for (int32_t back = domain->rank - 1; back >= 0; back--) {
        const int64_t extent = ow_extent_from_end(domain, back);
        if (extent == 1)
            continue;
        if (ow_has_bit(barred, back) ||
            (!is_first && (depth == bands->depth || extent != bands->extents[depth])))
            break;
        bands->extents[depth++] = extent;
    }
    bands->depth = depth;
    bands->group_count++;
    search->largest = ow_max(search->largest, ow_count(domain));
    return depth > 0 && row_length(search, depth) <= LONGEST_ROW;
}

/* No band has a single row: it would be added up in another order than the others. */
static void cut(search *search) {
    ow_bands *bands = &search->bands;
    while (bands->depth > 1 && row_length(search, bands->depth - 1) <= BAND / 2)
        bands->depth--;
    const int64_t rows = ow_max(BAND / row_length(search, bands->depth), 2);
    bands->count = bands->cuts = ow_max(bands->extents[bands->depth - 1] / rows, 1);
    if (bands->depth == 1 && bands->cuts > 4)
        bands->count = bands->cuts &= -4; /* for threads to share evenly */
    for (int32_t level = 0; level < bands->depth - 1; level++)
        bands->count *= bands->extents[level];
}

ow_bands ow_find_bands(const ow_planner *planner, int32_t first) {
    search found = {planner, first}, tried = found;
    if (!planner->queue.backend->run_bands || planner->analysis->request->unfused)
        return (ow_bands){.group_count = 1};
    const int32_t end = (int32_t)ow_min(planner->group_count, first + MOST_GROUPS);
    for (int32_t group = first; group < end && add_group(&tried, group); group++)
        found = tried;
    if (found.bands.group_count < 2 || found.largest < FEWEST_ELEMENTS)
        return (ow_bands){.group_count = 1};
    cut(&found);
    return found.bands;
}
