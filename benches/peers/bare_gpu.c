// The floors of the command on a GPU. It needs the driver alone.
//
// With no argument it only makes a context. Given a file, it also prints the seconds that eight
// threads take to read that into pinned memory and upload it: the best of five rounds.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 8, ROUNDS = 5, PIECE_BYTES = 4 << 20, NON_BLOCKING = 1, NO_TIMING = 2 };

static void *driver, *context;
static int file;
static atomic_long next_piece;
static pthread_barrier_t all;

static void require(int holds, const char* what) {
    if (holds) return;
    fprintf(stderr, "%s failed\n", what);
    exit(1);
}

// Defines a function of the driver's name, which finds the real one and checks its status.
#define DRIVER_CALL(name, parameters, arguments)            \
    static void name parameters {                           \
        static _Thread_local int(*found) parameters;        \
        if (!found) found = dlsym(driver, #name);           \
        require(found && found arguments == 0, #name);      \
    }
DRIVER_CALL(cuInit, (unsigned flags), (flags))
DRIVER_CALL(cuDevicePrimaryCtxRetain, (void** made, int gpu), (made, gpu))
DRIVER_CALL(cuCtxPushCurrent_v2, (void* entered), (entered))
DRIVER_CALL(cuStreamCreate, (void** made, unsigned flags), (made, flags))
DRIVER_CALL(cuStreamSynchronize, (void* stream), (stream))
DRIVER_CALL(cuEventCreate, (void** made, unsigned flags), (made, flags))
DRIVER_CALL(cuEventRecord, (void* event, void* stream), (event, stream))
DRIVER_CALL(cuEventSynchronize, (void* event), (event))
DRIVER_CALL(cuMemAlloc_v2, (void** made, size_t len), (made, len))
DRIVER_CALL(cuMemHostAlloc, (void** made, size_t len, unsigned flags), (made, len, flags))
DRIVER_CALL(cuMemcpyHtoDAsync_v2, (void* to, void* from, size_t len, void* stream),
            (to, from, len, stream))

// Each thread fills one of its two pieces while the other crosses.
static void* feed(void* unused) {
    void *stream, *on_gpu, *pinned[2], *crossed[2];
    cuCtxPushCurrent_v2(context);
    cuStreamCreate(&stream, NON_BLOCKING);
    cuMemAlloc_v2(&on_gpu, PIECE_BYTES);
    for (int own = 0; own < 2; own++) {
        cuMemHostAlloc(&pinned[own], PIECE_BYTES, 0);
        cuEventCreate(&crossed[own], NO_TIMING);
    }
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&all);
        for (int own = 0;; own = !own) {
            cuEventSynchronize(crossed[own]);
            ssize_t len = pread(file, pinned[own], PIECE_BYTES, next_piece++ * PIECE_BYTES);
            require(len >= 0, "reading");
            if (len == 0) break;
            cuMemcpyHtoDAsync_v2(on_gpu, pinned[own], len, stream);
            cuEventRecord(crossed[own], stream);
        }
        cuStreamSynchronize(stream);
        pthread_barrier_wait(&all);
    }
    return unused;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int count, char** arguments) {
    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    require(driver != NULL, "loading the driver");
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    if (count < 2) return 0;

    file = open(arguments[1], O_RDONLY);
    require(file >= 0, "opening the file");
    pthread_barrier_init(&all, NULL, THREADS + 1);
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++) {
        require(pthread_create(&threads[index], NULL, feed, NULL) == 0, "starting a thread");
    }
    double best = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        next_piece = 0;
        double start = now();
        pthread_barrier_wait(&all);
        pthread_barrier_wait(&all);
        double seconds = now() - start;
        if (seconds < best) best = seconds;
    }
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
    printf("%f\n", best);
}
