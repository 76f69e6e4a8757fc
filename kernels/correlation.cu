// Block-by-block correlation of a reference and a surveillance signal. See
// src/dsp/correlation/mod.rs.
#include "array.cuh"
#include "segments.cuh"

// Adds up the spectra of a crew's teams in its first team. The order is fixed, so results repeat.
template <class Fft, int CREW>
__device__ __forceinline__ void sum_over_crew(typename Fft::Registers& sum,
                                              Member<typename Fft::Real> self, bool is_first) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Fft::POINTS; i++) self.buffer[self.rank + Fft::THREADS * i] = sum[i];
    __syncthreads();
    for (int other = 1; is_first && other < CREW; other++) {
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
// A thread block has TEAMS teams (see fft.cuh), in crews of CREW. A crew owns one row of one page,
// and its teams take that row's segments in turn. A crew is one team unless there are too few rows
// to fill the GPU. `lags` is the transposed output: lags × rows × pages.
template <class Fft, class Blocks, int TEAMS, int CREW, int MIN_BLOCKS, class Reference,
          class Surveillance, class Lags>
__global__ __launch_bounds__(TEAMS * Fft::THREADS, MIN_BLOCKS)
void correlate(Reference references, Surveillance surveillances, Lags lags, Index pages,
               const Complex<typename Fft::Real>* __restrict__ twiddles) {
    using Real = typename Fft::Real;
    constexpr int CREWS = TEAMS / CREW;
    constexpr int TURNS = (Blocks::SEGMENTS + CREW - 1) / CREW;
    const int team = threadIdx.x / Fft::THREADS;
    const int first_segment = team % CREW;
    const Member<Real> self = {int(threadIdx.x % Fft::THREADS),
                               shared_memory<Complex<Real>>() + team * Fft::padded(Fft::N)};
    const Index tasks = Blocks::TASKS_IN_PAGE * pages;
    const Index stride = Index(gridDim.x) * CREWS;

    // Registers leave room for few warps, too few to hide memory's latency. So each fetches its
    // next segment early.
    auto prefetch = [&](const Row<Blocks>& row, int segment) {
        if (self.rank != 0) return;
        row.prefetch_reference(references, segment);
        row.prefetch_surveillance(surveillances, segment);
    };

    await_previous_kernel<HOLDING_THE_NEXT>();
    for (Index first_task = Index(blockIdx.x) * CREWS; first_task < tasks; first_task += stride) {
        // A crew with nothing to do repeats the last task, so that it meets the others at each
        // barrier.
        const Index task = first_task + team / CREW;
        const Row<Blocks> row(min(task, tasks - 1));

        typename Fft::Registers sum = {};
#pragma unroll 1
        for (int turn = 0; turn < TURNS; turn++) {
            const int segment = first_segment + CREW * turn;
            typename Fft::Registers reference, surveillance;
            row.template load_reference<Fft>(reference, references, segment, self.rank);
            row.template load_surveillance<Fft>(surveillance, surveillances, segment, self.rank);
            Fft::forward(reference, self, self, twiddles);
            if (turn + 1 < TURNS) prefetch(row, segment + CREW);
            else if (task + stride < tasks) prefetch(Row<Blocks>(task + stride), first_segment);
            Fft::forward(surveillance, self, self, twiddles);
#pragma unroll
            for (int i = 0; i < Fft::POINTS; i++)
                sum[i] = sum[i].plus_product(surveillance[i], reference[i].conjugate());
        }
        if constexpr (CREW > 1) sum_over_crew<Fft, CREW>(sum, self, first_segment == 0);

        Fft::inverse(sum, self, twiddles);
        if (task < tasks && first_segment == 0) row.template store<Fft>(sum, lags, self.rank);
    }
}
