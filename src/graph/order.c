#include "graph/order.h"

enum { UNSEEN = -1, OPEN = -2 };

ow_status ow_order_create(ow_order *order, ow_arena *arena, int32_t items, const ow_wait *waits,
                          int32_t wait_count) {
    *order = (ow_order){};
    int32_t **by_item[] = {&order->list,        &order->position, &order->first_before,
                           &order->visit_start, &order->stack,    &order->next_before,
                           &order->seen_in};
    for (int32_t k = 0; k < OW_LENGTH(by_item); k++)
        OW_TAKE(arena, *by_item[k], items + 1);
    OW_TAKE(arena, order->befores, wait_count);
    OW_TAKE(arena, order->cycles, wait_count);
    for (int32_t k = 0; k < wait_count; k++)
        order->first_before[waits[k].item]++;
    for (int32_t item = 0; item < items; item++) {
        order->first_before[item + 1] += order->first_before[item];
        order->position[item] = UNSEEN;
    }
    for (int32_t k = wait_count - 1; k >= 0; k--)
        order->befores[--order->first_before[waits[k].item]] = waits[k].before;
    return OW_OK;
}

static void open_item(ow_order *order, int32_t item, int32_t *depth) {
    order->position[item] = OPEN;
    order->visit_start[item] = order->count;
    order->next_before[item] = order->first_before[item];
    order->stack[(*depth)++] = item;
}

void ow_order_visit(ow_order *order, int32_t item) {
    int32_t depth = 0;
    if (order->position[item] == UNSEEN)
        open_item(order, item, &depth);
    while (depth > 0) {
        item = order->stack[depth - 1];
        if (order->next_before[item] == order->first_before[item + 1]) {
            order->position[item] = order->count;
            order->list[order->count++] = item;
            depth--;
            continue;
        }
        const int32_t before = order->befores[order->next_before[item]++];
        if (order->position[before] == UNSEEN)
            open_item(order, before, &depth);
        else if (order->position[before] == OPEN)
            order->cycles[order->cycle_count++] = (ow_wait){item, before};
    }
}

/* Only items between the two can be on the way, and all that an item's visit listed is behind it.
 * So a search is usually over at once. */
bool ow_order_waits_for(ow_order *order, int32_t item, int32_t before) {
    const int32_t goal = order->position[before];
    int32_t depth = 0;
    order->search++;
    if (order->position[item] > goal)
        order->stack[depth++] = item;
    while (depth > 0) {
        item = order->stack[--depth];
        if (order->visit_start[item] <= goal)
            return true;
        OW_EACH_BEFORE(order, item, next) {
            if (*next == before)
                return true;
            if (order->position[*next] > goal && order->seen_in[*next] != order->search) {
                order->seen_in[*next] = order->search;
                order->stack[depth++] = *next;
            }
        }
    }
    return false;
}
