// Runs a grid of emulated threads.
#ifndef OW_EMULATOR_GRID_H
#define OW_EMULATOR_GRID_H

#include "threads.h"

#include <cstddef>

// Memory full of a pattern, which ends at a page that faults. It is aligned to 16 bytes.
char *allocate_guarded(size_t size);
// From now on, any access to it faults.
void release_guarded(char *memory, size_t size);

struct Launch {
    const EmulatedKernel *kernel;
    EmulatedIndex grid;
    unsigned threads, shared;
    bool cooperative; // all blocks run at once; otherwise each ends before the next begins
};

// False if the threads of a block did not all come to a barrier or a shuffle.
bool run_grid(const Launch &launch, const void *arguments);

#endif
