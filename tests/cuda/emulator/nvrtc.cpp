// A stand-in for NVRTC. Its machine code is a shared object for the host, in which misaligned
// accesses, signed overflow and the like trap.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace {

constexpr int SUCCESS = 0, COMPILATION_FAILED = 6;
constexpr std::array CAPABILITIES = {75, 86, 90};

struct Program {
    std::filesystem::path folder;
    std::string log, code;
};

std::string read_file(const std::filesystem::path &path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
}

} // namespace

#define OUTPUT(name, member)                                         \
    int nvrtcGet##name##Size(const Program *program, size_t *size) { \
        *size = program->member.size() + 1;                          \
        return SUCCESS;                                              \
    }                                                                \
    int nvrtcGet##name(const Program *program, char *to) {           \
        to[program->member.copy(to, std::string::npos)] = '\0';      \
        return SUCCESS;                                              \
    }

extern "C" {

OUTPUT(ProgramLog, log)
OUTPUT(CUBIN, code)
OUTPUT(PTX, code)

int emulated_compilations;

int nvrtcVersion(int *major, int *minor) {
    *major = 13;
    *minor = 99; // so that a cache never takes its code for the real compiler's
    return SUCCESS;
}

const char *nvrtcGetErrorString(int /*result*/) {
    return "the host's compiler failed";
}

int nvrtcGetNumSupportedArchs(int *count) {
    *count = CAPABILITIES.size();
    return SUCCESS;
}

int nvrtcGetSupportedArchs(int *capabilities) {
    std::copy(CAPABILITIES.begin(), CAPABILITIES.end(), capabilities);
    return SUCCESS;
}

int nvrtcCreateProgram(Program **program, const char *source, const char * /*name*/, int count,
                       const char *const *headers, const char *const *names) {
    std::string folder = std::filesystem::temp_directory_path() / "kernel-XXXXXX";
    *program = new Program{mkdtemp(folder.data()), "", ""};
    std::ofstream((*program)->folder / "kernel.cpp") << source;
    for (int k = 0; k < count; k++)
        if (std::string(names[k]) != "hardware.cuh")
            std::ofstream((*program)->folder / names[k]) << headers[k];
    return SUCCESS;
}

int nvrtcCompileProgram(Program *program, int /*count*/, const char *const * /*options*/) {
    emulated_compilations++;
    const std::string command =
        "cd '" + program->folder.string() + "' && ${CXX:-g++} -I'" +
        std::filesystem::path(__FILE__).parent_path().string() +
        "' -std=c++20 -pipe -shared -fPIC -nostdlib -fvisibility=hidden -fno-exceptions"
        " -fno-asynchronous-unwind-tables -ffp-contract=off"
        " -fsanitize=alignment,bounds,float-cast-overflow,shift,signed-integer-overflow"
        " -fsanitize-undefined-trap-on-error kernel.cpp -lgcc -o kernel.so 2>log";
    // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): that is its job
    const int status = std::system(command.c_str());
    program->log = read_file(program->folder / "log");
    program->code = read_file(program->folder / "kernel.so");
    return status == 0 ? SUCCESS : COMPILATION_FAILED;
}

int nvrtcDestroyProgram(Program *const *program) {
    std::filesystem::remove_all((*program)->folder);
    delete *program;
    return SUCCESS;
}
}
