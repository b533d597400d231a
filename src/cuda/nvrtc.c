#include "cuda/nvrtc.h"

#include "cuda/nvrtc_search.h"

#include <dlfcn.h>
#include <string.h>

#define FUNCTIONS(X)                                                                            \
    X(int, nvrtcVersion, int *major, int *minor)                                                \
    X(const char *, nvrtcGetErrorString, int result)                                            \
    X(int, nvrtcGetNumSupportedArchs, int *count)                                               \
    X(int, nvrtcGetSupportedArchs, int *capabilities)                                           \
    X(int, nvrtcCreateProgram, void **program, const char *source, const char *name, int count, \
      const char *const *headers, const char *const *header_names)                              \
    X(int, nvrtcDestroyProgram, void **program)                                                 \
    X(int, nvrtcCompileProgram, void *program, int count, const char *const *options)           \
    X(int, nvrtcGetProgramLogSize, void *program, size_t *size)                                 \
    X(int, nvrtcGetProgramLog, void *program, char *log)                                        \
    X(int, nvrtcGetCUBINSize, void *program, size_t *size)                                      \
    X(int, nvrtcGetCUBIN, void *program, char *code)                                            \
    X(int, nvrtcGetPTXSize, void *program, size_t *size)                                        \
    X(int, nvrtcGetPTX, void *program, char *code)

enum { MOST_CAPABILITIES = 64 };

static struct {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
    FUNCTIONS(DECLARE)
#undef DECLARE
    int version;
    int capabilities[MOST_CAPABILITIES], capability_count; /* in rising order */
    uint64_t files_hash;
} nvrtc;

/* Defines file_names and file_texts. */
#include "device_files.h"

/* C++20 is the newest that NVRTC 12 has. Contraction would let fusion change bits. */
#define OPTIONS "--std=c++20", "--fmad=false", "--device-as-default-execution-space"

static ow_status check(int result, const char *function) {
    return result == 0 ? OW_OK
                       : ow_fail(OW_ERROR_DEVICE, "%s failed: %s", function,
                                 nvrtc.nvrtcGetErrorString(result));
}

#define CALL(function, ...) check(nvrtc.function(__VA_ARGS__), #function)

ow_status ow_nvrtc_load(int driver_version) {
    void *library = nullptr;
    OW_TRY(ow_nvrtc_open(driver_version, &library));
    bool is_whole = true;
#define FIND(result, name, ...)                             \
    nvrtc.name = (typeof(nvrtc.name))dlsym(library, #name); \
    is_whole &= nvrtc.name != nullptr;
    FUNCTIONS(FIND)
#undef FIND
    int major = 0, minor = 0;
    if (is_whole)
        OW_TRY(CALL(nvrtcVersion, &major, &minor));
    if (major < 12)
        return ow_fail(OW_ERROR_DEVICE, "the library loaded as NVRTC is not NVRTC 12 or later");
    nvrtc.version = 1000 * major + 10 * minor;
    ow_nvrtc_open_builtins((const void *)nvrtc.nvrtcVersion, major, minor);
    OW_TRY(CALL(nvrtcGetNumSupportedArchs, &nvrtc.capability_count));
    if (nvrtc.capability_count > MOST_CAPABILITIES)
        return ow_fail(OW_ERROR_LIMIT, "NVRTC knows more than %d architectures", MOST_CAPABILITIES);
    nvrtc.files_hash = 0;
    for (int32_t k = 0; k < OW_LENGTH(file_texts); k++)
        nvrtc.files_hash = ow_hash(nvrtc.files_hash, file_texts[k], strlen(file_texts[k]));
    return CALL(nvrtcGetSupportedArchs, nvrtc.capabilities);
}

int ow_nvrtc_version(void) {
    return nvrtc.version;
}

void ow_nvrtc_identify(int capability, ow_bytes *identity) {
    const char *const options[] = {OPTIONS};
    ow_bytes_print(identity, "// NVRTC %d, capability %d, files %016" PRIx64 ",", nvrtc.version,
                   capability, nvrtc.files_hash);
    for (int32_t k = 0; k < OW_LENGTH(options); k++)
        ow_bytes_print(identity, " %s", options[k]);
    ow_bytes_print(identity, "\n");
}

static ow_status take_output(void *program, int (*get_size)(void *, size_t *),
                             int (*get)(void *, char *), ow_bytes *output) {
    size_t size = 0;
    OW_TRY(check(get_size(program, &size), "measuring NVRTC's output"));
    char *place = ow_bytes_extend(output, size);
    return place ? check(get(program, place), "reading NVRTC's output") : output->status;
}

static ow_status fail_with_log(void *program, int result) {
    ow_bytes log;
    ow_bytes_begin(&log);
    const ow_status status =
        take_output(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, &log);
    return ow_bytes_end(&log, ow_fail(OW_ERROR_DEVICE, "NVRTC could not compile a kernel: %s\n%s",
                                      nvrtc.nvrtcGetErrorString(result), status ? "" : log.data));
}

static ow_status compile(void *program, int capability, ow_bytes *image) {
    int target = capability;
    for (int k = 0; k < nvrtc.capability_count && nvrtc.capabilities[k] <= capability; k++)
        target = nvrtc.capabilities[k];
    const bool is_native = target == capability;
    ow_text architecture = {""};
    ow_text_append(&architecture, "--gpu-architecture=%s_%d", is_native ? "sm" : "compute", target);
    const char *const options[] = {architecture.text, OPTIONS};
    const int result = nvrtc.nvrtcCompileProgram(program, OW_LENGTH(options), options);
    if (result != 0)
        return fail_with_log(program, result);
    return is_native ? take_output(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, image)
                     : take_output(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX, image);
}

ow_status ow_nvrtc_compile(const char *source, int capability, ow_bytes *image) {
    void *program = nullptr;
    OW_TRY(CALL(nvrtcCreateProgram, &program, source, "opweld.cu", OW_LENGTH(file_texts),
                file_texts, file_names));
    const ow_status status = compile(program, capability, image);
    const int destroyed = nvrtc.nvrtcDestroyProgram(&program);
    return status ? status : check(destroyed, "nvrtcDestroyProgram");
}
