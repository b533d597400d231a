// What an emulated kernel asks of the emulator. It includes nothing, so kernels compile quickly.
#ifndef OW_EMULATOR_THREADS_H
#define OW_EMULATOR_THREADS_H

struct EmulatedIndex {
    unsigned x, y, z;
};

struct EmulatedThread {
    EmulatedIndex thread, block, block_size, grid_size;
    char *shared;
};

struct EmulatedKernel {
    void (*run)(const void *arguments);
    unsigned long argument_size;
    unsigned bounds[2]; // as given to __launch_bounds__
};

extern "C" {
const EmulatedThread *emulated_thread();
// Waits for the block, and tells whether any of its threads voted true.
bool emulated_barrier(bool vote);
// Waits for the warp, and gives what the thread in `lane` passed.
unsigned long long emulated_shuffle(unsigned long long value, unsigned lane);
void emulated_sleep();
}

#endif
