// A stand-in for the CUDA driver, for one thread at a time. It is as lazy as a driver may be: work
// runs only when its stream is waited for. It loads real machine code too, but does not run it.
#include "grid.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <functional>
#include <map>
#include <string>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>
#include <vector>

namespace {

enum Result : int { // NOLINT(performance-enum-size): the size of a CUresult
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NOT_FOUND = 500,
    LAUNCH_FAILED = 719,
    COOPERATIVE_LAUNCH_TOO_LARGE = 720,
    NOT_SUPPORTED = 801,
    CAPTURE_UNSUPPORTED = 900,
    UNKNOWN = 999,
};

constexpr int PROCESSORS = 2;

// A device is its own primary context. machines.py has names for them.
struct Device {
    int capability, shared_per_processor;
    bool offers_cooperation, grants_cooperation, has_pools;
};
std::array<Device, 5> devices = {{
    {90, 228 * 1024, true, true, true},
    {75, 64 * 1024, true, false, false},
    {86, 100 * 1024, false, false, true},
    {70, 96 * 1024, true, true, true},
    {990, 228 * 1024, true, true, true},
}};

struct Function {
    const EmulatedKernel *kernel; // null for real machine code
    const Device *device;
    int most_shared = 48 * 1024;
};

enum NodeType : char { KERNEL_NODE = 0, OTHER_NODE = 1 };

struct Node {
    NodeType type;
    std::function<bool()> run;
};
using Graph = std::vector<Node>;

struct Stream {
    Graph queued;
    Graph *capture = nullptr;
};

thread_local std::vector<Device *> contexts;
std::map<void *, Stream> streams;
std::map<void *, size_t> allocations;
int calls_until_failure = -1;

bool is_any_capturing() {
    return std::any_of(streams.begin(), streams.end(),
                       [](const auto &stream) { return stream.second.capture; });
}

Result enqueue(void *handle, NodeType type, std::function<bool()> run) {
    Stream &stream = streams[handle];
    if (!stream.capture && is_any_capturing())
        return CAPTURE_UNSUPPORTED;
    (stream.capture ? *stream.capture : stream.queued).push_back({type, std::move(run)});
    return SUCCESS;
}

Result drain(Stream &stream) {
    if (is_any_capturing())
        return CAPTURE_UNSUPPORTED;
    const Graph work = std::exchange(stream.queued, {});
    const bool ran = std::all_of(work.begin(), work.end(), [](auto &node) { return node.run(); });
    return ran ? SUCCESS : LAUNCH_FAILED;
}

int blocks_per_processor(unsigned threads) {
    return threads > 512 ? 1 : threads > 256 ? 2 : 4;
}

Result launch(const Function &function, Launch launch, void *stream, void *const *arguments) {
    const unsigned blocks = launch.grid.x * launch.grid.y;
    if (function.device != contexts.back())
        return INVALID_CONTEXT;
    if (blocks == 0 || launch.grid.y > 65535 || launch.threads == 0 || launch.threads % 32 != 0 ||
        static_cast<int>(launch.shared) > function.most_shared)
        return INVALID_VALUE;
    if (launch.cooperative && !function.device->offers_cooperation)
        return INVALID_VALUE;
    if (launch.cooperative &&
        (!function.device->grants_cooperation ||
         static_cast<int>(blocks) > PROCESSORS * blocks_per_processor(launch.threads)))
        return COOPERATIVE_LAUNCH_TOO_LARGE;
    launch.kernel = function.kernel;
    if (!launch.kernel)
        return enqueue(stream, KERNEL_NODE, [] { return true; });
    if (launch.threads > launch.kernel->bounds[0] || launch.kernel->argument_size > 32764)
        return INVALID_VALUE;
    const auto *given = static_cast<const char *>(arguments[0]);
    return enqueue(stream, KERNEL_NODE,
                   [launch, copy = std::vector<char>(given, given + launch.kernel->argument_size)] {
                       return run_grid(launch, copy.data());
                   });
}

Result allocate(void **memory, size_t size) {
    *memory = allocate_guarded(size);
    allocations[*memory] = size;
    return *memory ? SUCCESS : OUT_OF_MEMORY;
}

Result release(void *memory, void *stream) {
    const auto found = allocations.extract(memory);
    if (!found)
        return INVALID_VALUE;
    if (streams[stream].capture) // the graph owns it
        return SUCCESS;
    return enqueue(stream, OTHER_NODE, [memory, size = found.mapped()] {
        release_guarded(static_cast<char *>(memory), size);
        return true;
    });
}

Result copy(void *to, const void *from, size_t size, void *stream) {
    return enqueue(stream, OTHER_NODE, [=] { return memcpy(to, from, size) != nullptr; });
}

template <class T, class Value> Result give(T *place, Value value) {
    *place = value;
    return SUCCESS;
}

} // namespace

// Defines a function of the driver that may be made to fail; and one that also needs a context.
#define FALLIBLE(name, parameters, ...) \
    Result name parameters {            \
        if (calls_until_failure-- == 0) \
            return UNKNOWN;             \
        __VA_ARGS__;                    \
    }
#define IN_CONTEXT(name, parameters, ...) \
    FALLIBLE(name, parameters, if (contexts.empty()) return INVALID_CONTEXT; __VA_ARGS__)

extern "C" {

int emulated_driver_version = 13000;

// Makes the call after that many others fail. Gives what was left of the last such count.
int emulated_fail_after(int calls) {
    return std::exchange(calls_until_failure, calls);
}

size_t emulated_allocations() {
    return allocations.size();
}

Result cuGetErrorString(Result /*result*/, const char **text) {
    return give(text, "an emulated error");
}

// The real NVRTC asks for private interfaces, and does without them.
Result cuGetExportTable(const void **table, const void * /*id*/) {
    *table = nullptr;
    return NOT_SUPPORTED;
}

FALLIBLE(cuInit, (unsigned flags), return flags ? INVALID_VALUE : SUCCESS)
FALLIBLE(cuDriverGetVersion, (int *version), return give(version, emulated_driver_version))
FALLIBLE(cuDeviceGetCount, (int *count), return give(count, static_cast<int>(devices.size())))
FALLIBLE(cuDeviceGet, (int *device, int index), return give(device, index))
FALLIBLE(cuDeviceGetName, (char *name, int size, int device), {
    (void)snprintf(name, static_cast<size_t>(size), "Emulator %d", device);
    return SUCCESS;
})
FALLIBLE(cuDeviceGetAttribute, (int *value, int attribute, int index), {
    const Device &device = devices.at(static_cast<size_t>(index));
    switch (attribute) {
    case 16: return give(value, PROCESSORS);
    case 75: return give(value, device.capability / 10);
    case 76: return give(value, device.capability % 10);
    case 81: return give(value, device.shared_per_processor);
    case 95: return give(value, device.offers_cooperation);
    case 115: return give(value, device.has_pools);
    default: return INVALID_VALUE;
    }
})

FALLIBLE(cuDevicePrimaryCtxRetain, (Device * *context, int device),
         return give(context, &devices.at(static_cast<size_t>(device))))
FALLIBLE(cuCtxGetCurrent, (Device * *context),
         return give(context, contexts.empty() ? nullptr : contexts.back()))
FALLIBLE(cuCtxPushCurrent_v2, (Device * context), contexts.push_back(context); return SUCCESS)
Result cuCtxPopCurrent_v2(Device **context) {
    *context = contexts.back();
    contexts.pop_back();
    return calls_until_failure-- == 0 ? UNKNOWN : SUCCESS;
}

IN_CONTEXT(cuMemAlloc_v2, (void **memory, size_t size), return allocate(memory, size))
IN_CONTEXT(cuMemAllocAsync, (void **memory, size_t size, void * /*stream*/),
           return contexts.back()->has_pools ? allocate(memory, size) : NOT_SUPPORTED)
IN_CONTEXT(cuMemFreeAsync, (void *memory, void *stream), return release(memory, stream))
IN_CONTEXT(cuMemFree_v2, (void *memory), {
    for (auto &stream : streams)
        if (const Result result = drain(stream.second))
            return result;
    return release(memory, nullptr);
})
IN_CONTEXT(cuMemcpyHtoDAsync_v2, (void *to, const void *from, size_t size, void *stream),
           return copy(to, from, size, stream))
IN_CONTEXT(cuMemcpyDtoHAsync_v2, (void *to, const void *from, size_t size, void *stream),
           return copy(to, from, size, stream))
IN_CONTEXT(cuMemsetD32Async, (unsigned *memory, unsigned value, size_t count, void *stream),
           return enqueue(stream, OTHER_NODE,
                          [=] { return std::fill_n(memory, count, value) != nullptr; }))

IN_CONTEXT(cuStreamCreate, (void **stream, unsigned /*flags*/), return give(stream, new char))
IN_CONTEXT(cuStreamSynchronize, (void *stream), return drain(streams[stream]))
IN_CONTEXT(cuStreamIsCapturing, (void *stream, int *status),
           return give(status, streams[stream].capture != nullptr))
IN_CONTEXT(cuStreamBeginCapture_v2, (void *stream, int /*mode*/),
           return give(&streams[stream].capture, new Graph))
IN_CONTEXT(cuStreamEndCapture, (void *stream, Graph **graph),
           return give(graph, std::exchange(streams[stream].capture, nullptr)))
FALLIBLE(cuThreadExchangeStreamCaptureMode, (int *mode), return give(mode, 0))
IN_CONTEXT(cuGraphInstantiateWithFlags, (Graph * *instance, Graph *graph, unsigned long long),
           return give(instance, graph))
IN_CONTEXT(cuGraphNodeGetType, (const Node *node, int *type), return give(type, node->type))
IN_CONTEXT(cuGraphGetNodes, (Graph * graph, Node **nodes, size_t *count), {
    *count = std::min(*count, graph->size());
    for (size_t k = 0; k < *count; k++)
        nodes[k] = &(*graph)[k];
    return SUCCESS;
})
IN_CONTEXT(cuGraphLaunch, (const Graph *graph, void *stream), {
    for (const Node &node : *graph)
        enqueue(stream, node.type, node.run);
    return SUCCESS;
})

// The module of real machine code or PTX is null.
IN_CONTEXT(cuModuleLoadData, (void **module, const char *image), {
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    if (memcmp(image, ELFMAG, SELFMAG) != 0)
        return strstr(image, ".target sm_") ? give(module, nullptr) : INVALID_IMAGE;
    if (header.e_machine == EM_CUDA)
        return give(module, nullptr);
    // The file stays open, or the loader would take the next of that name for this one.
    const int file = memfd_create("kernel", MFD_CLOEXEC);
    if (write(file, image, header.e_shoff + size_t{header.e_shnum} * header.e_shentsize) < 0)
        return OUT_OF_MEMORY;
    *module = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
    return *module ? SUCCESS : INVALID_IMAGE;
})
IN_CONTEXT(cuModuleUnload, (void *module), return module && dlclose(module) ? UNKNOWN : SUCCESS)
IN_CONTEXT(cuModuleGetFunction, (Function * *function, void *module, const char *name), {
    const auto *kernel = module ? static_cast<EmulatedKernel *>(dlsym(module, name)) : nullptr;
    return module && !kernel ? NOT_FOUND : give(function, new Function{kernel, contexts.back()});
})
IN_CONTEXT(cuFuncSetAttribute, (Function * function, int attribute, int value), {
    const bool is_valid = attribute == 8 && value < function->device->shared_per_processor;
    return is_valid ? give(&function->most_shared, value) : INVALID_VALUE;
})
IN_CONTEXT(cuOccupancyMaxActiveBlocksPerMultiprocessor,
           (int *blocks, Function *, int threads, size_t /*shared*/),
           return give(blocks, blocks_per_processor(static_cast<unsigned>(threads))))

#define LAUNCH(name, cooperative)                                                               \
    IN_CONTEXT(name,                                                                            \
               (const Function *function, unsigned x, unsigned y, unsigned z, unsigned threads, \
                unsigned, unsigned, unsigned shared, void *stream, void *const *arguments),     \
               return launch(*function, {nullptr, {x, y, z}, threads, shared, cooperative},     \
                             stream, arguments))
LAUNCH(cuLaunchKernel, false)
LAUNCH(cuLaunchCooperativeKernel, true)
}
