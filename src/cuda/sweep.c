/* Runs a program over a domain, with device/map.cuh or device/sum.cuh. */
#include "cuda/sweep.h"

#include "cuda/compose.h"
#include "cuda/device/arguments.h"
#include "cuda/module.h"
#include "cuda/walk.h"

#include <string.h>

enum { MAIN_KERNEL, FINISH_KERNEL };

enum {
    /* A map's blocks repay their set-up over many packs, and are still enough to even out. */
    MOST_WAVES = 8,
    /* A thread adds at least this many packs before a sum is shared among more. */
    FEWEST_TERMS = 4,
    DIVISOR_WORDS = sizeof(ow_divisor) / sizeof(ow_word),
};

typedef struct arguments {
    ow_sweep_header header;
    ow_word words[OW_MAX_VALUES + OW_MAX_OPERANDS +
                  OW_MOST_WALK_RANK * (DIVISOR_WORDS + OW_MAX_OPERANDS)];
} arguments;

typedef struct sweep {
    const ow_program *program;
    const ow_layout *layout;
    ow_walk walk;
    const ow_gpu_kernel *kernels;
    arguments arguments;
} sweep;

static void write_source(ow_bytes *source, const void *subject) {
    const sweep *sweep = subject;
    const ow_program *program = sweep->program;
    const ow_walk_form *form = &sweep->walk.form;
    ow_bytes_print(source, "#include \"program.cuh\"\n");
    ow_compose(source, "Program", program, OW_LITERALS_PASSED);
    ow_bytes_print(source,
                   "\nconstexpr int OPERANDS = %d, LITERALS = %d;\n"
                   "constexpr int KEPT_RANK = %d, REDUCED_RANK = %d, WIDTH = %d;\n"
                   "constexpr bool PACKS_ARE_TERMS = %d;\n"
                   "constexpr u64 CONTIGUOUS = 0x%" PRIx64 ", REPEATED = 0x%" PRIx64 ";\n"
                   "#include \"%s.cuh\"\n",
                   program->operand_count, program->literal_count, form->kept_rank,
                   form->reduced_rank, form->width, form->packs_are_terms, form->contiguous,
                   form->repeated, program->summed ? "sum" : "map");
}

static ow_status find_kernels(const ow_gpu *gpu, sweep *sweep) {
    ow_bytes key;
    ow_bytes_begin(&key);
    ow_bytes_add(&key, "s", 1);
    ow_bytes_add(&key, &sweep->walk.form, sizeof sweep->walk.form);
    ow_compose_key(&key, sweep->program, OW_LITERALS_PASSED);
    const ow_module_request request = {
        &key,
        write_source,
        sweep,
        {[MAIN_KERNEL] = {sweep->program->summed ? "opweld_sum" : "opweld_map", OW_SWEEP_THREADS},
         [FINISH_KERNEL] = {"opweld_finish", OW_SWEEP_THREADS}}};
    return ow_bytes_end(&key, ow_module_find(gpu, &request, &sweep->kernels));
}

static ow_status put_operands(sweep *sweep, ow_word *words) {
    const ow_program *program = sweep->program;
    memset(words, 0, (size_t)program->operand_count * sizeof *words);
    OW_EACH_BIT(k, program->loaded | program->stored | program->summed) {
        const ow_tensor *operand = sweep->layout->operands[k];
        const ow_dtype dtype = (ow_dtype)program->values[k].dtype;
        if (operand->device.kind == OW_CPU && !ow_has_bit(sweep->layout->strided, (int64_t)k)) {
            sweep->arguments.header.by_value |= OW_BIT(k);
            memcpy(&words[k], operand->data, (size_t)ow_size_of(dtype));
        } else {
            OW_TRY(ow_check_aligned(operand->data, dtype));
            words[k] = (uintptr_t)operand->data;
        }
    }
    for (int32_t k = 0; k < program->literal_count; k++)
        memcpy(&words[program->operand_count + k], &program->literals[k].number, sizeof *words);
    return OW_OK;
}

/* Gives the end of what it has put. */
static ow_word *put_strides(const sweep *sweep, ow_word *words, int32_t source, int64_t scale) {
    const ow_program *program = sweep->program;
    for (int32_t k = 0; k < program->operand_count; k++)
        words[k] = ow_has_bit(sweep->layout->strided, k)
                       ? (ow_word)sweep->layout->strides[source][k] *
                             (ow_word)(scale * ow_size_of(program->values[k].dtype))
                       : 0;
    return words + program->operand_count;
}

static int64_t ceiling_log2(int64_t count) {
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

static ow_divisor make_divisor(int64_t extent) {
    const ow_word divisor = (ow_word)ow_max(extent, 1), shift = (ow_word)ceiling_log2(extent);
    const unsigned __int128 excess = OW_BIT(shift) - divisor;
    return (ow_divisor){divisor, excess ? (ow_word)((excess << 64) / divisor) + 1 : 0, shift};
}

static ow_status put_arguments(sweep *sweep) {
    const ow_walk *walk = &sweep->walk;
    sweep->arguments.header = (ow_sweep_header){.kept = walk->kept,
                                                .reduced = walk->reduced,
                                                .terms = (double)ow_layout_terms(sweep->layout),
                                                .tail = (int)walk->tail,
                                                .parts = 1};
    ow_word *words = sweep->arguments.words;
    OW_TRY(put_operands(sweep, words));
    words += sweep->program->operand_count + sweep->program->literal_count;
    words = put_strides(sweep, words, 0, 1);
    const int32_t rank = walk->form.kept_rank + walk->form.reduced_rank;
    for (int32_t d = 0; d < rank; d++) {
        const ow_walk_dimension *dimension = &walk->dimensions[d];
        const ow_divisor divisor = make_divisor(d + 1 < rank ? dimension->extent : 1);
        memcpy(words, &divisor, sizeof divisor);
        words = put_strides(sweep, words + DIVISOR_WORDS, dimension->source, dimension->scale);
    }
    return OW_OK;
}

/* The power of two from 1 to `most` that first reaches `count`. */
static int64_t threads_to_cover(int64_t count, int64_t most) {
    return ow_min((int64_t)OW_BIT(ceiling_log2(count)), most);
}

/* A warp reads a run of memory: terms of one sum, or one term each of adjacent sums. More threads
 * share a sum, and then more blocks, only as far as there are too few sums to fill the device. */
static void share_sums(sweep *sweep) {
    const ow_walk *walk = &sweep->walk;
    const int64_t resident = sweep->kernels[MAIN_KERNEL].resident_blocks;
    const int64_t kept = ow_max(walk->kept, 1), useful = ow_divide_up(walk->reduced, FEWEST_TERMS);
    const int64_t wanted = ow_min(resident * OW_SWEEP_THREADS / kept, useful);
    const int64_t lanes =
        walk->form.packs_are_terms
            ? threads_to_cover(ow_max(wanted, ow_min(walk->reduced, OW_WARP)), OW_SWEEP_THREADS)
            : threads_to_cover(wanted, OW_SWEEP_THREADS / threads_to_cover(kept, OW_WARP));
    const int64_t blocks = ow_divide_up(kept, OW_SWEEP_THREADS / lanes);
    sweep->arguments.header.lanes = (int)lanes;
    sweep->arguments.header.parts = (int)ow_max(ow_min(resident / blocks, useful / lanes), 1);
}

static ow_status launch(sweep *sweep, const ow_queue *queue) {
    const ow_program *program = sweep->program;
    const ow_walk *walk = &sweep->walk;
    ow_sweep_header *header = &sweep->arguments.header;
    const int64_t results = walk->kept * (walk->form.packs_are_terms ? 1 : walk->form.width);
    header->lanes = 1;
    if (program->summed)
        share_sums(sweep);
    if (header->parts > 1) {
        ow_buffer *scratch = &queue->workspace->scratch;
        const int64_t totals = results * header->parts * __builtin_popcountll(program->summed);
        OW_TRY(ow_buffer_reserve(scratch, queue, (size_t)totals * sizeof(double)));
        header->partials = (uintptr_t)scratch->data;
    }
    const ow_gpu_kernel *kernel = &sweep->kernels[MAIN_KERNEL];
    const int64_t blocks = ow_divide_up(ow_max(walk->kept, 1), OW_SWEEP_THREADS / header->lanes);
    ow_grid grid = {ow_min(blocks, (int64_t)kernel->resident_blocks * MOST_WAVES), header->parts,
                    OW_SWEEP_THREADS};
    const bool stores_uniforms = (program->stored & ~sweep->layout->strided) != 0;
    header->is_final = header->parts == 1 && (grid.blocks == 1 || !stores_uniforms);
    OW_TRY(ow_gpu_launch(kernel, grid, queue->stream, &sweep->arguments));
    if (header->is_final)
        return OW_OK;
    const int64_t teams = threads_to_cover(results, OW_WARP);
    header->lanes = (int)(OW_SWEEP_THREADS / teams);
    grid = (ow_grid){header->parts > 1 ? ow_divide_up(ow_max(results, 1), teams) : 1, 1,
                     OW_SWEEP_THREADS};
    return ow_gpu_launch(&sweep->kernels[FINISH_KERNEL], grid, queue->stream, &sweep->arguments);
}

ow_status ow_cuda_sweep(const ow_gpu *gpu, const ow_queue *queue, const ow_program *program,
                        const ow_layout *layout) {
    if (layout->count == 0 && !program->summed && !(program->stored & ~layout->strided))
        return OW_OK;
    sweep sweep;
    sweep.program = program;
    sweep.layout = layout;
    ow_walk_choose(&sweep.walk, program, layout);
    OW_TRY(put_arguments(&sweep));
    OW_TRY(find_kernels(gpu, &sweep));
    return launch(&sweep, queue);
}
