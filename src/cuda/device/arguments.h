/* The kernels' parameters, for both the host and the device. NVRTC has no <stdint.h>. */
#ifndef OW_CUDA_DEVICE_ARGUMENTS_H
#define OW_CUDA_DEVICE_ARGUMENTS_H

/* An address on the device, a stride in bytes, or the bits of a scalar. */
typedef unsigned long long ow_word;

enum { OW_WARP = 32 };

/* Maps and sums. A pack is the run of elements that a thread moves in one access. */

enum { OW_SWEEP_THREADS = 256, OW_PACK_BYTES = 16 };

/* For n below 2^63, n / extent is (high half of n * multiplier, plus n) >> shift. */
typedef struct ow_divisor {
    ow_word extent, multiplier, shift;
} ow_divisor;

/* After it come a word for each operand and literal, each operand's stride within a pack, and for
 * each dimension its divisor and each operand's stride. */
typedef struct ow_sweep_header {
    long long kept, reduced; /* steps along the kept dimensions, and along the reduced ones */
    ow_word by_value;        /* bits, by operand: its word is its value, and not its address */
    ow_word partials;        /* [sum][part][result], if there are several parts */
    double terms;            /* in each sum */
    int tail;                /* elements after the last pack; there is only one dimension then */
    int parts;
    int lanes;    /* threads of a block that share a sum; a power of two */
    int is_final; /* no launch follows, so this one stores what is uniform */
} ow_sweep_header;

/* Lists. */

enum {
    OW_LIST_THREADS = 512,
    OW_MEASURE_THREADS = 256,
    OW_TABLE_OPERANDS = 10, /* of an item */
    OW_TABLE_SUMS = 2,
};

/* Where the counters lie. Each item's follows. */
enum { OW_NEXT_TICKET, OW_BLOCKS_DONE, OW_FIRST_ITEM_COUNTER };

/* After it come the items, and after those the groups. */
typedef struct ow_table_header {
    /* The items' uniform operands are arrays, with an entry for each item of the job. */
    ow_word array_starts[OW_TABLE_OPERANDS], array_pitches[OW_TABLE_OPERANDS];
    ow_word counters; /* zero at the launch */
    ow_word partials; /* [chunk][sum] */
    ow_word total;    /* where to put the sum of the measures; 0 if more tables follow */
    int job_item_count, item_count, group_count;
    int chunk_length;
    int runs_first, runs_second;
    unsigned ticket_count;
    unsigned most_held; /* chunks of one item that may wait on chip for its sums */
} ow_table_header;

/* After it come the addresses of its operands that are not uniform. */
typedef struct ow_table_item {
    long long count;
    unsigned first_ticket, first_chunk;
    int index; /* in the job */
    short kind, group;
} ow_table_item;

/* After it comes a word for each setting. */
typedef struct ow_table_group {
    ow_word by_value; /* as in ow_sweep_header */
    int kind;
    int is_complete; /* no later table has items of this group */
} ow_table_group;

/* The multilabel loss. */

enum { OW_MOST_ROW_THREADS = 1024, OW_TOTAL_THREADS = 256 };

typedef struct ow_row_operand {
    ow_word address;
    long long row_stride, class_stride; /* in bytes */
    long long size;                     /* of an element */
} ow_row_operand;

typedef struct ow_row_arguments {
    ow_row_operand scores, target, is_target, loss, scores_grad;
    long long rows, classes;
    double divisor;     /* the rows for a mean, and otherwise 1 */
    ow_word row_losses; /* if they are to be added up */
    ow_word first_bad;  /* if wanted: takes the least row * classes + position of a bad label */
    /* A row works in shared memory if its room fits there, and otherwise in its block's spill. */
    ow_word spills;
    long long shared_size, spill_size;
} ow_row_arguments;

/* For each label (rounded up to a power of two) a threshold and either a running sum or a class
 * and a count; one more such pair; and a bit for each class. */
#define OW_ROOM_SIZE(classes, slots, threshold_size) \
    ((slots) * ((threshold_size) + 8) + 8 + ((classes) + 31) / 32 * 4)

#endif
