// The column transform in one kernel: pad, weight, FFT, rotate, and store a function of each bin.
#include "sources.cuh"
#include "transform.cuh"

// A thread block owns a tile of neighbouring columns, which may be of several pages.
template <class Fft, class Transform, int THREADS, int MIN_BLOCKS, class Source, class Output>
__global__ __launch_bounds__(THREADS, MIN_BLOCKS)
void transform_columns(Source source, Output output, Index columns,
                       const typename Fft::Real* __restrict__ weights,
                       const typename Fft::Sample* __restrict__ tables) {
    await_previous_kernel();
    // The last tile comes first: what the kernel before wrote last is still in L2.
    for (Index tile = ((columns - 1) / Fft::TEAMS - blockIdx.x) * Fft::TEAMS; tile >= 0;
         tile -= Index(gridDim.x) * Fft::TEAMS) {
        const Index loaded = tile + Fft::loading_team();
        const Index stored = tile + Fft::storing_team();
        const auto samples = Transform::column(source, loaded);
        const auto bins = Transform::column(output, stored);
        Fft::forward(
            tables, loaded < columns,
            [&](Position row) { return Transform::load(samples, row, weights); }, stored < columns,
            [&](Position bin, auto z) { Transform::store(bins, bin, z, weights); });
    }
}
