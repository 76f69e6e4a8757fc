// How a kernel joins its stream, and how its threads share out a range.
#pragma once
#include "complex.cuh"

constexpr int WARP = 32;

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000ll); }

// The next kernel's blocks would crowd onto the few multiprocessors that a kernel which fills the
// GPU leaves first.
enum Handover { RELEASING_THE_NEXT, HOLDING_THE_NEXT };

// From sm_90 on, a kernel is launched while the one before it still runs, which hides the launch.
// Every kernel calls this before it reads or writes an array.
template <Handover HANDOVER = RELEASING_THE_NEXT>
__device__ void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    if (HANDOVER == RELEASING_THE_NEXT) asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline Index thread_in_grid() { return Index(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline Index threads_in_grid() { return Index(gridDim.x) * blockDim.x; }

__device__ inline Index clamp(Index value, Index low, Index high) {
    return min(max(value, low), high);
}

template <class T>
__device__ T* shared_memory() {
    extern __shared__ __align__(16) char bytes[];
    return reinterpret_cast<T*>(bytes);
}
