/* Runs a plan. */
#include "graph/run.h"

#include "core/overlap.h"
#include "ops/infer.h"
#include "run/dispatch.h"

#include <string.h>

static bool suits(const ow_feed *feed, const ow_tensor *given) {
    const ow_tensor *planned = &feed->place.type;
    if (!ow_same_type(planned, given) || (feed->must_be_row_major && !ow_is_row_major(given)))
        return false;
    return !planned->data ||
           (given->data && given->device.kind == OW_CPU &&
            memcmp(planned->data, given->data, (size_t)ow_byte_count(planned)) == 0);
}

bool ow_plan_accepts(const ow_plan *plan, const ow_tensor *feeds, int32_t feed_count) {
    if (!plan || feed_count != plan->feed_count || (feed_count > 0 && !feeds))
        return false;
    for (int32_t k = 0; k < feed_count; k++)
        if (!suits(&plan->feeds[k], &feeds[k]))
            return false;
    return true;
}

static ow_status refuse_type(const ow_tensor *given, const ow_tensor *planned) {
    OW_TRY(ow_type_validate(given));
    if (ow_same_type(given, planned))
        return ow_fail(OW_ERROR_ARGUMENT,
                       "its layout or data is not what the plan was made for; make another");
    return ow_fail(given->dtype != planned->dtype ? OW_ERROR_DTYPE : OW_ERROR_SHAPE,
                   "it is %s, but the plan is for %s", ow_type_text(given).text,
                   ow_type_text(planned).text);
}

/* Operands are numbered feeds first, then outputs. */
static ow_status check_operand(const ow_running *run, int32_t index, ow_device device,
                               ow_footprint *footprint) {
    const ow_plan *plan = run->plan;
    const ow_feed *feed = index < plan->feed_count ? &plan->feeds[index] : nullptr;
    const ow_tensor *given = feed ? &run->feeds[index] : &run->outputs[index - plan->feed_count];
    const ow_tensor *planned =
        feed ? &feed->place.type : &plan->outputs[index - plan->feed_count].type;
    const bool written = !feed || feed->written;
    if (feed ? !suits(feed, given) : !ow_same_type(planned, given))
        return refuse_type(given, planned);
    OW_TRY(ow_operand_validate(given));
    if (!planned->data)
        OW_TRY(ow_check_device(given, device, written));
    *footprint = ow_footprint_of(given, index, written);
    return feed && feed->must_be_integral ? ow_check_integral(given->data) : OW_OK;
}

static ow_text operand_text(const ow_plan *plan, int32_t index) {
    ow_text text = {""};
    if (index < plan->feed_count)
        ow_text_append(&text, "input '%.200s'", plan->feeds[index].name);
    else
        ow_text_append(&text, "output %d", index - plan->feed_count);
    return text;
}

static ow_status check_operands(const ow_running *run, ow_device device) {
    const ow_plan *plan = run->plan;
    const int32_t count = plan->feed_count + plan->output_count;
    OW_TRY(ow_queue_reserve_host(&run->queue, (size_t)count * sizeof(ow_footprint)));
    ow_footprint *footprints = run->queue.workspace->host.data;
    for (int32_t k = 0; k < count; k++) {
        const ow_status status = check_operand(run, k, device, &footprints[k]);
        if (status)
            return ow_fail_in(status, "%s", operand_text(plan, k).text);
    }
    int32_t labels[2];
    if (!ow_find_overlap(footprints, count, labels))
        return OW_OK;
    return ow_fail(OW_ERROR_ARGUMENT, "%s overlaps %s, and the run writes to it; pass a copy",
                   operand_text(plan, labels[0]).text,
                   labels[0] == labels[1] ? "itself" : operand_text(plan, labels[1]).text);
}

static ow_status launch(const ow_running *run, const ow_launch *launch) {
    ow_tensor rooms[OW_MAX_OPERANDS];
    const ow_tensor *operands[OW_MAX_OPERANDS];
    for (int32_t k = 0; k < launch->operand_count; k++) {
        operands[k] = ow_tensor_at(run, launch->operands[k], &rooms[k]);
        if (launch->op && operands[k] != &rooms[k])
            rooms[k] = *operands[k];
    }
    if (!launch->op)
        return ow_queue_run(&run->queue, &launch->program, launch->code, &launch->summary.domain,
                            launch->axes, operands);
    const ow_status status =
        ow_dispatch(&run->queue, launch->op, rooms, launch->attrs, rooms + launch->op->input_count);
    return status
               ? ow_fail_in(status, "node '%.200s': %s", launch->summary.nodes[0], launch->op->name)
               : OW_OK;
}

static ow_status launch_all(const ow_running *run) {
    const ow_plan *plan = run->plan;
    OW_TRY(ow_buffer_reserve(&run->queue.workspace->intermediates, &run->queue,
                             (size_t)plan->intermediate_size));
    for (int32_t k = 0; k < plan->launch_count;) {
        const ow_launch *next = &plan->launches[k];
        if (next->bands && ow_run_in_bands(run, next)) {
            k += next->bands->group_count;
        } else {
            OW_TRY(launch(run, next));
            k++;
        }
    }
    return OW_OK;
}

/* An operand on the host, and its row-major twins there and on the device. */
typedef struct transfer {
    ow_tensor packed;
    ow_buffer host, device;
} transfer;

static ow_status send(const ow_running *run, const ow_queue *host, const ow_tensor *given,
                      bool has_data, transfer *transfer, ow_tensor *sent) {
    const size_t size = (size_t)ow_byte_count(given);
    transfer->packed = *given;
    if (!ow_is_row_major(given)) {
        OW_TRY(ow_buffer_reserve(&transfer->host, host, size));
        transfer->packed.data = transfer->host.data;
        ow_set_row_major(&transfer->packed);
        if (has_data)
            OW_TRY(ow_queue_copy(host, &transfer->packed, given));
    }
    OW_TRY(ow_buffer_reserve(&transfer->device, &run->queue, size));
    *sent = transfer->packed;
    sent->data = transfer->device.data;
    sent->device = run->queue.device;
    return has_data && size > 0
               ? run->queue.backend->write(&run->queue, sent->data, transfer->packed.data, size)
               : OW_OK;
}

static ow_status launch_with_transfers(const ow_running *given, transfer *transfers,
                                       ow_tensor *sent) {
    const ow_plan *plan = given->plan;
    const int32_t count = plan->feed_count + plan->output_count;
    ow_workspace unused;
    ow_queue host;
    OW_TRY(ow_queue_open(&host, (ow_device){OW_CPU, 0}, nullptr, &unused));
    for (int32_t k = 0; k < count; k++) {
        const bool is_feed = k < plan->feed_count;
        const ow_tensor *operand =
            is_feed ? &given->feeds[k] : &given->outputs[k - plan->feed_count];
        sent[k] = *operand;
        if (operand->dtype != OW_NUMBER)
            OW_TRY(send(given, &host, operand, is_feed, &transfers[k], &sent[k]));
    }
    ow_running there = {plan, sent, sent + plan->feed_count, given->queue};
    there.queue.wait = true;
    OW_TRY(launch_all(&there));
    for (int32_t k = 0; k < count; k++) {
        const bool is_feed = k < plan->feed_count;
        const transfer *each = &transfers[k];
        if (!each->device.data || (is_feed && !plan->feeds[k].written))
            continue;
        OW_TRY(there.queue.backend->read(&there.queue, each->packed.data, each->device.data,
                                         each->device.size));
        if (each->host.data)
            OW_TRY(ow_queue_copy(&host,
                                 is_feed ? &given->feeds[k] : &given->outputs[k - plan->feed_count],
                                 &each->packed));
    }
    return OW_OK;
}

static ow_status launch_from_host(const ow_running *run) {
    const size_t count = (size_t)run->plan->feed_count + (size_t)run->plan->output_count;
    ow_arena arena = {};
    transfer *transfers = ow_arena_take(&arena, count, sizeof *transfers);
    ow_tensor *sent = transfers ? ow_arena_take(&arena, count, sizeof *sent) : nullptr;
    const ow_status status = sent ? launch_with_transfers(run, transfers, sent) : OW_ERROR_MEMORY;
    for (size_t k = 0; transfers && k < count; k++) {
        ow_buffer_release(&transfers[k].host);
        ow_buffer_release(&transfers[k].device);
    }
    ow_arena_release(&arena);
    return status;
}

static ow_status start(ow_running run, int32_t feed_count, int32_t output_count,
                       const ow_context *context, bool from_host) {
    const ow_plan *plan = run.plan;
    if (!plan || (feed_count > 0 && !run.feeds) || (output_count > 0 && !run.outputs))
        return ow_fail(OW_ERROR_ARGUMENT, "the plan, its feeds or its outputs are null");
    if (feed_count != plan->feed_count || output_count != plan->output_count)
        return ow_fail(OW_ERROR_ARGUMENT, "the plan has %d feeds and %d outputs, not %d and %d",
                       plan->feed_count, plan->output_count, feed_count, output_count);
    ow_workspace spare;
    OW_TRY(ow_queue_open(&run.queue, plan->device, context, &spare));
    ow_status status = check_operands(&run, from_host ? (ow_device){OW_CPU, 0} : plan->device);
    if (status == OW_OK)
        status =
            from_host && plan->device.kind != OW_CPU ? launch_from_host(&run) : launch_all(&run);
    return ow_queue_close(&spare, status);
}

ow_status ow_plan_run(const ow_plan *plan, const ow_tensor *feeds, int32_t feed_count,
                      const ow_tensor *outputs, int32_t output_count, const ow_context *context) {
    return start((ow_running){plan, feeds, outputs}, feed_count, output_count, context, false);
}

ow_status ow_plan_run_from_host(const ow_plan *plan, const ow_tensor *feeds, int32_t feed_count,
                                const ow_tensor *outputs, int32_t output_count,
                                const ow_context *context) {
    return start((ow_running){plan, feeds, outputs}, feed_count, output_count, context, true);
}
