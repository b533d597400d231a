#include "cuda/list_kernels.h"

#include "cuda/compose.h"
#include "cuda/device/arguments.h"

#include <string.h>

static_assert(OW_TABLE_OPERANDS - OW_LIST_ITEM_OPERANDS == 0 &&
                  OW_TABLE_SUMS - OW_LIST_MAX_SUMS == 0,
              "the device's view of a list is the host's");

enum { ITEM_PROGRAMS = 4, GROUP_PROGRAMS = 2 };

/* In the order of ItemKind. The first map always stores its carry: on chip that costs nothing. */
static const ow_program *item_program(const ow_list_kind *kind, int32_t number) {
    return (const ow_program *[ITEM_PROGRAMS]){&kind->measure, &kind->first_with_carry,
                                               &kind->second_with_carry, &kind->second}[number];
}

/* Prints the definitions of the programs, and adds a kind made of them to the list `kinds`. */
static void write_kind(ow_bytes *source, ow_bytes *kinds, const char *sort, int32_t kind,
                       const ow_program *const *programs, int32_t count) {
    ow_bytes_print(kinds, "%s%sKind<", kind ? ", " : "", sort);
    for (int32_t k = 0; k < count; k++) {
        ow_text name = {""};
        ow_text_append(&name, "%s%dProgram%d", sort, kind, k);
        ow_compose(source, name.text, programs[k], OW_LITERALS_FIXED);
        ow_bytes_print(kinds, "%s%s", name.text, k + 1 < count ? ", " : ">");
    }
}

static void write_source(ow_bytes *source, const void *subject) {
    const ow_list_kernels *found = subject;
    const ow_list_job *job = found->job;
    ow_bytes kinds;
    ow_bytes_begin(&kinds);
    ow_bytes_print(source, "#include \"kinds.cuh\"\n");
    ow_bytes_print(&kinds, "using ItemKinds = Alternatives<");
    for (int32_t kind = 0; kind < job->kind_count; kind++) {
        const ow_program *programs[ITEM_PROGRAMS];
        for (int32_t k = 0; k < ITEM_PROGRAMS; k++)
            programs[k] = item_program(&job->kinds[kind], k);
        write_kind(source, &kinds, "Item", kind, programs, ITEM_PROGRAMS);
    }
    ow_bytes_print(&kinds, ">;\nusing GroupKinds = Alternatives<");
    for (int32_t g = 0, kind = 0; g < job->group_count; g++)
        if (found->group_kinds[g] == kind)
            write_kind(source, &kinds, "Group", kind++,
                       (const ow_program *[]){job->groups[g].settle, job->groups[g].record},
                       GROUP_PROGRAMS);
    ow_bytes_print(source,
                   "\n%s>;\nconstexpr int TABLE_WORDS = %zu, OPERANDS = %d;\n"
                   "constexpr int CARRY = %d, SKIP = %d, MEASURED = %d;\n"
                   "constexpr u64 SPANS = 0x%" PRIx64 ";\n#include \"list.cuh\"\n",
                   kinds.data, (found->table_size - sizeof(ow_table_header)) / sizeof(ow_word),
                   OW_LIST_ITEM_OPERANDS + found->settings, job->carry, job->skip,
                   job->kind_count ? job->kinds[0].measure.stores[0].operand : 0, found->spans);
    source->status = ow_bytes_end(&kinds, source->status ? source->status : kinds.status);
}

/* Adds to the key the programs of each group that has not the same ones as an earlier group. */
static ow_status sort_groups(ow_list_kernels *found, ow_arena *arena, ow_bytes *key) {
    const ow_list_job *job = found->job;
    size_t *starts; /* in the key, by kind */
    OW_TAKE(arena, starts, job->group_count + 1);
    OW_TAKE(arena, found->group_kinds, job->group_count);
    starts[0] = key->size;
    for (int32_t g = 0, count = 0; g < job->group_count; g++) {
        const ow_list_group *group = &job->groups[g];
        ow_compose_key(key, group->settle, OW_LITERALS_FIXED);
        ow_compose_key(key, group->record, OW_LITERALS_FIXED);
        OW_TRY(key->status);
        const size_t size = key->size - starts[count];
        int32_t kind = 0;
        while (kind < count &&
               memcmp(key->data + starts[kind], key->data + starts[count], size) != 0)
            kind++;
        found->group_kinds[g] = kind;
        if (kind == count)
            starts[++count] = key->size;
        key->size = starts[count];
        found->settings =
            (int32_t)ow_max(found->settings, group->settle->operand_count - OW_LIST_ITEM_OPERANDS);
    }
    return OW_OK;
}

/* Two blocks share a multiprocessor, so that one moves data while the other waits. Beyond the
 * largest chunk, what the second map loads again would no longer be in the cache. */
static void size_chunks(const ow_gpu *gpu, ow_list_kernels *found) {
    enum { LARGEST = 64 << 10, GRAIN = OW_LIST_THREADS * OW_PACK_BYTES, OVERHEAD = 2 << 10 };
    const ow_list_job *job = found->job;
    int64_t carry_size = sizeof(float);
    for (int32_t k = 0; k < job->kind_count; k++)
        carry_size =
            ow_max(carry_size, ow_size_of(job->kinds[k].first_with_carry.values[job->carry].dtype));
    const int64_t room = ow_min(gpu->shared_per_processor / 2 - OVERHEAD, LARGEST);
    found->shared_size = (int32_t)(room / GRAIN * GRAIN);
    found->chunk_length = (int32_t)(found->shared_size / carry_size);
}

static void size_table(const ow_gpu *gpu, ow_list_kernels *found) {
    found->item_size =
        sizeof(ow_table_item) + (size_t)__builtin_popcountll(found->spans) * sizeof(ow_word);
    found->group_size = sizeof(ow_table_group) + (size_t)found->settings * sizeof(ow_word);
    const size_t whole = sizeof(ow_table_header) +
                         (size_t)found->job->item_count * found->item_size +
                         (size_t)found->job->group_count * found->group_size;
    /* A launch copies the whole parameter, however little of it is in use. */
    found->table_size = OW_SMALL_PARAMETERS;
    while (found->table_size < whole && found->table_size < (size_t)gpu->parameter_limit)
        found->table_size = (size_t)ow_min(2 * (int64_t)found->table_size, gpu->parameter_limit);
}

static ow_status find(const ow_gpu *gpu, ow_arena *arena, ow_list_kernels *found, ow_bytes *key) {
    const ow_list_job *job = found->job;
    const int32_t numbers[] = {job->kind_count, job->carry, job->skip};
    ow_bytes_add(key, "l", 1);
    ow_bytes_add(key, numbers, sizeof numbers);
    for (int32_t kind = 0; kind < job->kind_count; kind++) {
        for (int32_t k = 0; k < ITEM_PROGRAMS; k++) {
            const ow_program *program = item_program(&job->kinds[kind], k);
            ow_compose_key(key, program, OW_LITERALS_FIXED);
            found->spans |= ow_spans_of(program) & ~OW_BIT(job->carry);
        }
    }
    OW_TRY(sort_groups(found, arena, key));
    size_chunks(gpu, found);
    size_table(gpu, found);
    ow_bytes_add(key, &found->table_size, sizeof found->table_size);
    const ow_module_request request = {
        key,
        write_source,
        found,
        {[OW_UPDATE_KERNEL] = {"opweld_list", OW_LIST_THREADS, found->shared_size},
         [OW_MEASURE_KERNEL] = {"opweld_measure", OW_MEASURE_THREADS}}};
    return ow_module_find(gpu, &request, &found->kernels);
}

ow_status ow_list_kernels_find(const ow_gpu *gpu, const ow_list_job *job, ow_arena *arena,
                               ow_list_kernels *found) {
    *found = (ow_list_kernels){.job = job, .settings = job->skip + 1 - OW_LIST_ITEM_OPERANDS};
    ow_bytes key;
    ow_bytes_begin(&key);
    return ow_bytes_end(&key, find(gpu, arena, found, &key));
}
