/* Ordering things that wait for each other, without recursion. */
#ifndef OW_GRAPH_ORDER_H
#define OW_GRAPH_ORDER_H

#include "core/error.h"
#include "core/memory.h"

typedef struct ow_wait {
    int32_t item, before;
} ow_wait;

/* A depth-first order puts an item's inputs just ahead of it, so they are still in the cache. */
typedef struct ow_order {
    int32_t *list, count;
    int32_t *position; /* by item; negative until it is listed */
    int32_t *first_before,
        *befores;    /* item k waits for befores[first_before[k] .. first_before[k + 1]) */
    ow_wait *cycles; /* waits that were ignored, because each closes a cycle */
    int32_t cycle_count;

    int32_t *visit_start; /* by item: the position from which on its own visit listed items */
    int32_t *stack, *next_before, *seen_in;
    int32_t search;
} ow_order;

/* Starts with nothing listed. An item's waits are followed in the order given. */
ow_status ow_order_create(ow_order *order, ow_arena *arena, int32_t items, const ow_wait *waits,
                          int32_t wait_count);

/* Lists all that `item` waits for and is not listed yet, and then the item. */
void ow_order_visit(ow_order *order, int32_t item);

/* Whether a chain of waits leads from `item` back to `before`. Both are listed. */
bool ow_order_waits_for(ow_order *order, int32_t item, int32_t before);

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable
#define OW_EACH_BEFORE(order, item, before)                                      \
    for (const int32_t *before = (order)->befores + (order)->first_before[item]; \
         (before) < (order)->befores + (order)->first_before[(item) + 1]; (before)++)
// NOLINTEND(bugprone-macro-parentheses)

#endif
