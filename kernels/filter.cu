// output[n] = base[n] - Σ signal[n + m] · conj(taps[m]), by overlap-save. See
// src/dsp/filter/mod.rs.
#include "array.cuh"
#include "batches.cuh"

// Mirrors src/dsp/filter/cuda.rs.
template <class Real>
struct Segments {
    Batches batches;
    // Counts of segments. The last batch takes all of a page's remaining segments.
    Index in_batch, in_page, pages;
    // For each warp of each segment: the energy of its base, and of its output.
    Complex<Real>* energies;
};

// A thread block is one team (see fft.cuh) of whole warps. It owns a run of segments of HOP
// outputs, and keeps its taps' spectrum for as long as they lie in one batch. `base` may be the
// output: a thread reads a cell of it just before it writes that cell.
template <class Fft, int HOP, int MIN_BLOCKS, class Signal, class Taps, class Base, class Output>
__global__ __launch_bounds__(Fft::THREADS, MIN_BLOCKS)
void subtract_filtered(Delayed<Signal> signals, Taps taps, Base bases, Output outputs,
                       Segments<typename Fft::Real> segments,
                       const Complex<typename Fft::Real>* __restrict__ twiddles) {
    using Real = typename Fft::Real;
    constexpr int OVERHANG = Fft::N - HOP;
    const int rank = threadIdx.x;
    const Member<Real> self = {rank, shared_memory<Complex<Real>>()};
    const Batches batches = segments.batches;
    const Index tasks = segments.in_page * segments.pages;
    const Index run_len = (tasks + gridDim.x - 1) / gridDim.x;
    Index task = blockIdx.x * run_len;
    const Index end_task = min(task + run_len, tasks);

    await_previous_kernel<HOLDING_THE_NEXT>();
    while (task < end_task) {
        const Index page = task / segments.in_page;
        const Index segment = task % segments.in_page;
        const Index batch = min(segment / segments.in_batch, batches.count - 1);
        const Index end = batches.end(batch);
        Index start = batches.start(batch) + (segment - batch * segments.in_batch) * HOP;
        const auto signal = signals.page(page);
        const auto base = Delayed<Base>{bases, 0}.page(page);
        const Output output = outputs.column(0, page);

        typename Fft::Registers response;
        load_segment<Fft, OVERHANG + 1, false>(response, taps.column(batch, page), 0, Fft::N, rank);
        if (rank == 0) signal.prefetch(start, int(min(end - start, Index(HOP))) + OVERHANG);
        Fft::forward(response, self, self, twiddles);

#pragma unroll 1
        for (; start < end && task < end_task; start += HOP, task++) {
            const int len = int(min(end - start, Index(HOP)));
            typename Fft::Registers x, given;
            signal.template load<Fft, Fft::N>(x, start, len + OVERHANG, rank);
            if (rank == 0) base.prefetch(start, len);
            Fft::forward(x, self, self, twiddles);
#pragma unroll
            for (int i = 0; i < Fft::POINTS; i++) x[i] = x[i] * response[i].conjugate();
            if (rank == 0 && start + HOP < end) signal.prefetch(start + Fft::N, HOP);
            Fft::inverse(x, self, twiddles);
            base.template load<Fft, HOP>(given, start, len, rank);

            Complex<Real> energies = {};
#pragma unroll
            for (int i = 0; i < Fft::POINTS; i++) {
                const int offset = rank + Fft::THREADS * i;
                if (Fft::THREADS * i >= HOP || offset >= len) continue;
                const Complex<Real> residual = given[i] - x[i];
                output.store(start + offset, residual);
                energies = energies + Complex<Real>{given[i].power(), residual.power()};
            }
#pragma unroll
            for (int distance = WARP / 2; distance > 0; distance /= 2) {
                energies.re += __shfl_down_sync(~0u, energies.re, distance);
                energies.im += __shfl_down_sync(~0u, energies.im, distance);
            }
            if (rank % WARP == 0)
                segments.energies[task * (Fft::THREADS / WARP) + rank / WARP] = energies;
        }
    }
}
