/* Stands in for NVIDIA's driver, NVRTC and cuFFT. Its one GPU copies bytes and computes nothing.
 *
 * ARCHITECTURE is the GPU's, and RELEASE is the minor version of CUDA 12 that the libraries have.
 * Functions are declared with only the leading parameters that they read. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { COMPILATION_FAILED = 6, CONTEXT_IS_DESTROYED = 709, HEADER = 256 };

/* A reset ends one generation of the primary context, and the next retain starts another. */
static uint64_t generation = 1;
static int is_active, is_compiler_broken;
static _Atomic int misuses, launches, compiles, early_compiles;

int stand_in_reset(void) { return generation++, is_active = 0; }
/* How many calls were given a handle or an allocation from before a reset. */
int stand_in_misuses(void) { return misuses; }
int stand_in_toggle_compiler(void) { return is_compiler_broken ^= 1; }
/* These three count from their last call. A compile is early if no launch has been counted. */
int stand_in_launches(void) { return atomic_exchange(&launches, 0); }
int stand_in_compiles(void) { return atomic_exchange(&compiles, 0); }
int stand_in_early_compiles(void) { return atomic_exchange(&early_compiles, 0); }

static int create(char **object, size_t bytes) {
    char *block = calloc(HEADER + bytes, 1);
    memcpy(block, &generation, sizeof generation);
    *object = block + HEADER;
    return 0;
}

static int use(const char *object) {
    if (!object || !memcmp(object - HEADER, &generation, sizeof generation)) return 0;
    misuses++;
    return CONTEXT_IS_DESTROYED;
}

#define IGNORED(name) int name(void) { return 0; }
#define CREATES(name) int name(char **handle) { return create(handle, 0); }
#define USES(name) int name(char *handle) { return use(handle); }
#define GIVES(name, type, value) int name(type *out) { *out = value; return 0; }
#define COPIES(name)                                             \
    int name(void *to, void *from, size_t bytes, char *stream) { \
        memcpy(to, from, bytes);                                 \
        return use(stream);                                      \
    }

IGNORED(cuInit) IGNORED(cuDeviceGet) IGNORED(cuDeviceGetName) IGNORED(cuPointerGetAttributes)
IGNORED(cuCtxPushCurrent_v2) IGNORED(cuCtxPopCurrent_v2) IGNORED(cuCtxSynchronize)
IGNORED(cuDevicePrimaryCtxRelease_v2) IGNORED(cuMemsetD8Async)
GIVES(cuDriverGetVersion, int, 12090) GIVES(cuDeviceGetCount, int, 1)
GIVES(cuDeviceTotalMem_v2, size_t, 1u << 31)
GIVES(cuOccupancyMaxActiveBlocksPerMultiprocessor, int, 1)
CREATES(cuStreamCreate) USES(cuStreamSynchronize) USES(cuStreamWaitEvent) USES(cuStreamDestroy_v2)
CREATES(cuEventCreate) USES(cuEventRecord) USES(cuEventSynchronize) USES(cuEventDestroy_v2)
CREATES(cuModuleLoadData) CREATES(cuModuleGetFunction) USES(cuFuncSetAttribute) USES(cuModuleUnload)
USES(cuMemFree_v2) USES(cuMemFreeHost) COPIES(cuMemcpyHtoDAsync_v2) COPIES(cuMemcpyDtoHAsync_v2)

int cuMemAlloc_v2(char **memory, size_t bytes) { return create(memory, bytes); }
int cuMemHostAlloc(char **memory, size_t bytes) { return create(memory, bytes); }
int cuLaunchKernelEx(void *config, char *function) { return launches++, use(function); }

int cuDevicePrimaryCtxRetain(void **context) {
    *context = &generation;
    is_active = 1;
    return 0;
}

int cuCtxGetId(void *context, uint64_t *id) {
    *id = generation;
    return is_active ? 0 : CONTEXT_IS_DESTROYED;
}

int cuDeviceGetAttribute(int *value, int attribute) {
    static const int values[100] = {
        [1] = 1024,               /* threads in a block */
        [5] = 1 << 30,            /* blocks in a grid */
        [12] = 64 << 10,          /* registers in a block */
        [16] = 8,                 /* multiprocessors */
        [38] = 4 << 20,           /* L2 */
        [75] = ARCHITECTURE / 10, /* compute capability */
        [76] = ARCHITECTURE % 10,
        [97] = 96 << 10,          /* shared memory in a block */
    };
    *value = values[attribute];
    return 0;
}

IGNORED(nvrtcCreateProgram) IGNORED(nvrtcAddNameExpression)
IGNORED(nvrtcGetProgramLogSize) IGNORED(nvrtcGetProgramLog) IGNORED(nvrtcDestroyProgram)
IGNORED(nvrtcGetCUBINSize) IGNORED(nvrtcGetCUBIN) IGNORED(nvrtcGetPTXSize) IGNORED(nvrtcGetPTX)
GIVES(nvrtcGetNumSupportedArchs, int, 1) GIVES(nvrtcGetSupportedArchs, int, RELEASE < 8 ? 90 : 120)

int nvrtcCompileProgram(void) {
    compiles++, early_compiles += !launches;
    return is_compiler_broken ? COMPILATION_FAILED : 0;
}

int nvrtcVersion(int *major, int *minor) { return *major = 12, *minor = RELEASE, 0; }
int nvrtcGetLoweredName(void *program, char *name, char **lowered) { return *lowered = name, 0; }

IGNORED(cufftCreate) IGNORED(cufftSetAutoAllocation) IGNORED(cufftMakePlanMany64)
IGNORED(cufftSetStream) IGNORED(cufftSetWorkArea) IGNORED(cufftExecC2C) IGNORED(cufftExecZ2Z)
IGNORED(cufftDestroy) GIVES(cufftGetVersion, int, RELEASE < 8 ? 11008 : 11303)
