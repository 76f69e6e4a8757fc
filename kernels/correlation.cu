// Block-by-block correlation of a reference and a surveillance signal. See
// src/dsp/correlation/mod.rs.
#include "array.cuh"
#include "segments.cuh"

// Adds up the spectra of a row's teams in its first team. The order is fixed, so results repeat.
template <class Fft, int IN_ROW>
__device__ __forceinline__ void sum_over_teams(typename Fft::Registers& sum,
                                               Member<typename Fft::Real> self, bool is_first) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Fft::POINTS; i++) self.buffer[self.rank + Fft::THREADS * i] = sum[i];
    __syncthreads();
    for (int other = 1; is_first && other < IN_ROW; other++) {
#pragma unroll
        for (int i = 0; i < Fft::POINTS; i++) {
            sum[i] =
                sum[i] + self.buffer[other * Fft::padded(Fft::N) + self.rank + Fft::THREADS * i];
        }
    }
    __syncthreads();
}

// Summed overlap-save, from the samples to the lags without a trip to memory between.
//
// A thread block has TEAMS teams (see fft.cuh). IN_ROW of them own one row of one page, and take
// its segments in turn. IN_ROW is 1 unless there are too few rows to fill the GPU. `lags` is the
// transposed output: lags × rows × pages.
template <class Fft, class Blocks, int TEAMS, int IN_ROW, int MIN_BLOCKS, class Reference,
          class Surveillance, class Lags>
__global__ __launch_bounds__(TEAMS * Fft::THREADS, MIN_BLOCKS)
void correlate(Reference references, Surveillance surveillances, Lags lags, Index pages,
               const Complex<typename Fft::Real>* __restrict__ twiddles) {
    using Real = typename Fft::Real;
    constexpr int ROWS = TEAMS / IN_ROW;
    constexpr int TURNS = (Blocks::SEGMENTS + IN_ROW - 1) / IN_ROW;
    const int team = threadIdx.x / Fft::THREADS;
    const int first_segment = team % IN_ROW;
    const Member<Real> self = {int(threadIdx.x % Fft::THREADS),
                               shared_memory<Complex<Real>>() + team * Fft::padded(Fft::N)};
    const Index tasks = Blocks::TASKS_IN_PAGE * pages;
    const Index stride = Index(gridDim.x) * ROWS;

    // Registers leave room for few warps, too few to hide memory's latency. So each fetches its
    // next segment early, before the loads, while it has registers to spare.
    auto prefetch = [&](const Row<Blocks>& row, int segment) {
        if (self.rank != 0) return;
        row.prefetch_reference(references, segment);
        row.prefetch_surveillance(surveillances, segment);
    };

    await_previous_kernel<HOLDING_THE_NEXT>();
    for (Index first_task = Index(blockIdx.x) * ROWS; first_task < tasks; first_task += stride) {
        // A team with nothing to do repeats the last task, so that it meets the others at each
        // barrier.
        const Index task = first_task + team / IN_ROW;
        const Row<Blocks> row(min(task, tasks - 1));

        typename Fft::Registers sum = {};
#pragma unroll 1
        for (int turn = 0; turn < TURNS; turn++) {
            const int segment = first_segment + IN_ROW * turn;
            if (turn + 1 < TURNS) prefetch(row, segment + IN_ROW);
            else if (task + stride < tasks) prefetch(Row<Blocks>(task + stride), first_segment);
            typename Fft::Registers reference, surveillance;
            row.template load_reference<Fft>(reference, references, segment, self.rank);
            row.template load_surveillance<Fft>(surveillance, surveillances, segment, self.rank);
            Fft::forward(reference, self, self, twiddles);
            Fft::forward(surveillance, self, self, twiddles);
#pragma unroll
            for (int i = 0; i < Fft::POINTS; i++)
                sum[i] = sum[i].plus_product(surveillance[i], reference[i].conjugate());
        }
        if constexpr (IN_ROW > 1) sum_over_teams<Fft, IN_ROW>(sum, self, first_segment == 0);

        Fft::inverse(sum, self, twiddles);
        if (task < tasks && first_segment == 0) row.template store<Fft>(sum, lags, self.rank);
    }
}
