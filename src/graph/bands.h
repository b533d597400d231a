/* Groups that only a sum along rows keeps apart, as in a softmax, need not each pass over memory.
 * They can take the rows a band at a time, and find each band still in a core's own cache. */
#ifndef OW_GRAPH_BANDS_H
#define OW_GRAPH_BANDS_H

#include <opweld/tensor.h>

/* The domains begin with the same `depth` extents, not counting ones, and no sum is along those. A
 * band has one index of each but the last, which is cut into `cuts` nearly equal lengths. None of
 * this depends on the number of threads, so neither does the order of a sum. */
typedef struct ow_bands {
    int32_t group_count;
    int32_t depth;
    int64_t extents[OW_MAX_RANK];
    int64_t cuts, count;
} ow_bands;

#endif
