// A thread is a fiber, which runs until it has to wait. So it gets as far ahead of the others as
// the kernel allows, and a missing barrier shows. Blocks take their threads in opposite orders.
#include "grid.h"

#include <array>
#include <atomic>
#include <csetjmp>
#include <cstdint>
#include <cstring>
#include <deque>
#include <sys/mman.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

namespace {

constexpr unsigned WARP = 32, MOST_THREADS = 1024;
constexpr size_t STACK_SIZE = 64UL * 1024;
constexpr int PATTERN = 0xa5;

size_t round_up(size_t size, size_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

size_t whole_pages(size_t size) {
    return round_up(size, static_cast<size_t>(getpagesize()));
}

struct Meeting {
    unsigned arrived = 0, round = 0;
};

struct Fiber {
    EmulatedThread place{};
    jmp_buf state{};
    bool is_started = false, is_done = false;
    const Meeting *awaited = nullptr;
    unsigned awaited_round = 0;
};

struct Block {
    const Launch *launch = nullptr;
    const void *arguments = nullptr;
    std::array<Fiber, MOST_THREADS> fibers;
    Fiber *running = nullptr;
    jmp_buf scheduler{};
    Meeting barrier;
    std::array<Meeting, MOST_THREADS / WARP> warps;
    // By the parity of the round: a thread may enter the next before all have left this one.
    std::array<bool, 2> votes{};
    std::array<std::array<unsigned long long, MOST_THREADS>, 2> offered{};
};

thread_local Block *current;

// swapcontext would make a system call at each switch.
void suspend(Block &block) {
    if (_setjmp(block.running->state) == 0)
        _longjmp(block.scheduler, 1);
}

void fiber_main() {
    Block &block = *current;
    for (;;) {
        block.launch->kernel->run(block.arguments);
        block.running->is_done = true;
        suspend(block);
    }
}

void start_fiber() {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = new char[STACK_SIZE];
    context.uc_stack.ss_size = STACK_SIZE;
    context.uc_link = nullptr;
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

void resume(Block &block, Fiber &fiber) {
    block.running = &fiber;
    fiber.awaited = nullptr;
    if (_setjmp(block.scheduler) != 0)
        return;
    if (fiber.is_started)
        _longjmp(fiber.state, 1);
    fiber.is_started = true;
    start_fiber();
}

void meet(Block &block, Meeting &meeting, unsigned expected) {
    block.running->awaited = &meeting;
    block.running->awaited_round = meeting.round;
    if (++meeting.arrived == expected)
        meeting = {0, meeting.round + 1};
    suspend(block);
}

// Takes a warp as far as it can go, and tells whether it moved.
bool advance_warp(Block &block, unsigned warp, bool backwards) {
    bool has_moved = false;
    for (bool moves = true; moves; has_moved |= moves) {
        moves = false;
        for (unsigned k = 0; k < WARP; k++) {
            Fiber &fiber = block.fibers[warp * WARP + (backwards ? WARP - 1 - k : k)];
            if (fiber.is_done || (fiber.awaited && fiber.awaited->round == fiber.awaited_round))
                continue;
            resume(block, fiber);
            moves = true;
        }
    }
    return has_moved;
}

bool run_block(Block &block, const Launch &launch, const void *arguments, unsigned number) {
    current = &block;
    block.launch = &launch;
    block.arguments = arguments;
    char *shared = allocate_guarded(launch.shared);
    const EmulatedIndex index = {number % launch.grid.x, number / launch.grid.x, 0};
    for (unsigned k = 0; k < launch.threads; k++) {
        block.fibers[k].place = {{k, 0, 0}, index, {launch.threads, 1, 1}, launch.grid, shared};
        block.fibers[k].is_done = false;
    }
    const unsigned warps = launch.threads / WARP;
    const bool backwards = number % 2 == 0;
    for (bool moves = true; moves;) {
        moves = false;
        for (unsigned k = 0; k < warps; k++)
            moves |= advance_warp(block, backwards ? warps - 1 - k : k, backwards);
    }
    release_guarded(shared, launch.shared);
    bool is_done = true;
    for (unsigned k = 0; k < launch.threads; k++)
        is_done &= block.fibers[k].is_done;
    return is_done;
}

} // namespace

char *allocate_guarded(size_t size) {
    const size_t used = round_up(size, 16), usable = whole_pages(used);
    auto *start = static_cast<char *>(mmap(nullptr, usable + whole_pages(1), PROT_NONE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (start == MAP_FAILED || mprotect(start, usable, PROT_READ | PROT_WRITE) != 0)
        return nullptr;
    return static_cast<char *>(memset(start + usable - used, PATTERN, used));
}

void release_guarded(char *memory, size_t size) {
    const size_t used = round_up(size, 16), usable = whole_pages(used);
    madvise(memory + used - usable, usable, MADV_DONTNEED);
    mprotect(memory + used - usable, usable, PROT_NONE);
}

bool run_grid(const Launch &launch, const void *arguments) {
    static std::deque<Block> blocks;
    const unsigned count = launch.grid.x * launch.grid.y, at_once = launch.cooperative ? count : 1;
    if (blocks.size() < at_once)
        blocks.resize(at_once);
    // Taking blocks from both ends shows any reliance on their order.
    std::atomic<bool> is_sound = true;
    std::vector<std::thread> residents;
    for (unsigned k = 0; k < count && is_sound; k++) {
        const auto run = [&, k] {
            const unsigned number = k % 2 ? count - 1 - k / 2 : k / 2;
            if (!run_block(blocks[k % at_once], launch, arguments, number))
                is_sound = false;
        };
        if (launch.cooperative)
            residents.emplace_back(run);
        else
            run();
    }
    for (std::thread &resident : residents)
        resident.join();
    if (!is_sound)
        blocks.clear();
    return is_sound;
}

const EmulatedThread *emulated_thread() {
    return &current->running->place;
}

bool emulated_barrier(bool vote) {
    Block &block = *current;
    bool &any = block.votes[block.barrier.round % 2];
    any = vote || (any && block.barrier.arrived > 0);
    meet(block, block.barrier, block.launch->threads);
    return any;
}

unsigned long long emulated_shuffle(unsigned long long value, unsigned lane) {
    Block &block = *current;
    const unsigned thread = block.running->place.thread.x;
    Meeting &warp = block.warps[thread / WARP];
    auto &offered = block.offered[warp.round % 2];
    offered[thread] = value;
    meet(block, warp, WARP);
    return offered[thread / WARP * WARP + lane];
}

void emulated_sleep() {
    std::this_thread::yield();
}
