/* A test's memory, on the host or on GPU 0. The driver is loaded at run time, so the test builds
 * without CUDA. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ambfunc.h"

typedef void (*any_function)(void);

static any_function from_driver(const char *name) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *address = driver ? dlsym(driver, name) : NULL;
    if (!address) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    any_function function;
    memcpy(&function, &address, sizeof function);
    return function;
}

#define DRIVER(name, parameters, ...) \
    do { \
        int result = ((int(*) parameters)from_driver(name))(__VA_ARGS__); \
        if (result != 0) { \
            fprintf(stderr, "%s failed with %d\n", name, result); \
            exit(2); \
        } \
    } while (0)

/* Enters the primary context, as CUDA's runtime does. */
static void open_gpu(void) {
    int gpu;
    void *context;
    DRIVER("cuInit", (unsigned), 0);
    DRIVER("cuDeviceGet", (int *, int), &gpu, 0);
    DRIVER("cuDevicePrimaryCtxRetain", (void **, int), &context, gpu);
    DRIVER("cuCtxSetCurrent", (void *), context);
}

static void *copy_to(int place, const void *cells, size_t bytes) {
    void *copy;
    if (place == AMBFUNC_HOST) {
        return memcpy(malloc(bytes), cells, bytes);
    }
    DRIVER("cuMemAlloc_v2", (void **, size_t), &copy, bytes);
    DRIVER("cuMemcpyHtoD_v2", (void *, const void *, size_t), copy, cells, bytes);
    return copy;
}

/* Nothing waits for the GPU first: the default stream has to keep the order. */
static void copy_back(void *cells, const ambfunc_array *array, size_t bytes) {
    if (array->place == AMBFUNC_HOST) {
        memcpy(cells, array->data, bytes);
    } else {
        DRIVER("cuMemcpyDtoH_v2", (void *, const void *, size_t), cells, array->data, bytes);
    }
}

static void release(const ambfunc_array *array) {
    if (array->place == AMBFUNC_HOST) {
        free(array->data);
    } else {
        DRIVER("cuMemFree_v2", (void *), array->data);
    }
}
