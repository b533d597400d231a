/* The table of a list job, and how a block takes its next chunk from it. Before this file come:
 *
 *   TABLE_WORDS   the size of the table after its header
 *   OPERANDS      of the programs: the items', and then the settings
 *   SPANS         bits, by operand: those whose addresses each item lists
 *   CARRY, SKIP   as in ow_list_job
 */
#pragma once

constexpr int SETTINGS = OPERANDS - OW_TABLE_OPERANDS;
constexpr ow_word PARTIALS_PITCH = OW_TABLE_SUMS * sizeof(f64);

DEVICE constexpr int spans_before(int operand) {
    int count = 0;
    for (int k = 0; k < operand; k++)
        count += has_bit(SPANS, k);
    return count;
}

struct Item : ow_table_item {
    ow_word spans[greater(spans_before(OW_TABLE_OPERANDS), 1)]; /* a job may have no items */
};

struct Group : ow_table_group {
    ow_word settings[SETTINGS];
};

struct Table : ow_table_header {
    ow_word words[TABLE_WORDS];

    DEVICE const Item *items() const { return reinterpret_cast<const Item *>(words); }
    DEVICE const Group *groups() const {
        return reinterpret_cast<const Group *>(items() + item_count);
    }
    DEVICE u32 *counter(int index) const { return global<u32>(counters) + index; }
};

/* A word for each operand: an address, or the value of a setting that has none. */
struct Operands {
    ow_word words[OPERANDS];
    ow_word by_value;

    DEVICE void set_group(const Group &group) {
        by_value = group.by_value;
        UNROLLED for (int k = 0; k < SETTINGS; k++)
            words[OW_TABLE_OPERANDS + k] = group.settings[k];
    }
};

struct Scalars {
    Operands &operands;

    DEVICE bool is_held(int operand) const {
        return operand >= OW_TABLE_OPERANDS && has_bit(operands.by_value, operand);
    }

    template <class T> DEVICE void load(int operand, T &scalar) const {
        load_scalar(scalar, operands.words[operand], is_held(operand));
    }

    DEVICE void store(int operand, f64 scalar) const {
        if (is_held(operand))
            operands.words[operand] = reinterpret<ow_word>(scalar);
        else
            *global<f64>(operands.words[operand]) = scalar;
    }
};

/* What a block is doing. Its first thread fills this in. */
struct Task : Operands {
    i64 start;
    ow_word counter, partials; /* the item's */
    int length;
    int item, kind;
    u32 chunk, chunks;
    bool exists, runs_first, awaits_sums, runs_second;
    bool is_aligned; /* all its spans allow whole packs */

    /* An item's tickets are: a first pass for each chunk, of which the last `most_held` go on to
     * the second pass; then a second pass for each of the others, the most recent first. */
    DEVICE void take_next(const Table &table) {
        const u32 ticket = atomicAdd(table.counter(OW_NEXT_TICKET), 1U);
        exists = ticket < table.ticket_count;
        if (!exists)
            return;
        item = find_item(table, ticket);
        const Item &found = table.items()[item];
        const bool is_last = item + 1 == table.item_count;
        const u32 tickets =
            (is_last ? table.ticket_count : table.items()[item + 1].first_ticket) -
            found.first_ticket;
        const bool runs_both = table.runs_first && table.runs_second;
        chunks = runs_both && tickets > table.most_held ? (tickets + table.most_held) / 2 : tickets;
        const u32 turn = ticket - found.first_ticket;
        chunk = turn < chunks ? turn : tickets - 1 - turn;
        runs_first = table.runs_first && turn < chunks;
        runs_second = table.runs_second && (!runs_first || chunks - turn <= table.most_held);
        awaits_sums = runs_both;
        counter = table.counters + (OW_FIRST_ITEM_COUNTER + item) * sizeof(u32);
        partials = table.partials + found.first_chunk * PARTIALS_PITCH;
        start = i64(chunk) * table.chunk_length;
        length = int(lesser<i64>(found.count - start, table.chunk_length));
        kind = found.kind;
        set_item(table, found);
    }

  private:
    /* A block's tickets only grow, so the search starts from its latest item. */
    DEVICE int find_item(const Table &table, u32 ticket) const {
        int low = item;
        for (int high = table.item_count; high - low > 1;) {
            const int middle = (low + high) / 2;
            const bool is_reached = table.items()[middle].first_ticket <= ticket;
            low = is_reached ? middle : low;
            high = is_reached ? high : middle;
        }
        return low;
    }

    DEVICE void set_item(const Table &table, const Item &found) {
        ow_word any_bits = 0;
        UNROLLED for (int k = 0; k < OW_TABLE_OPERANDS; k++) {
            words[k] = has_bit(SPANS, k)
                           ? found.spans[spans_before(k)]
                           : table.array_starts[k] + found.index * table.array_pitches[k];
            any_bits |= has_bit(SPANS, k) ? words[k] : 0;
        }
        is_aligned = any_bits % OW_PACK_BYTES == 0;
    }
};
