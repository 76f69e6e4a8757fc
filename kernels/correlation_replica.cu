// Overlap-save against a replica whose spectrum the plan holds. See src/dsp/correlation/mod.rs.
#include "array.cuh"
#include "segments.cuh"

// A thread block has TEAMS teams (see fft.cuh), and a team owns one piece of one row's lags.
//
// `responses` holds RESPONSES conjugated spectra, scaled for the inverse transform. The rows,
// counted through the pages, use them in turn. `lags` is the transposed output: lags × rows ×
// pages. `twiddles_again` is the same table as `twiddles`. If the compiler knew that, it would keep
// the first transform's factors for the second, and run out of registers.
template <class Fft, class Blocks, int RESPONSES, int TEAMS, int MIN_BLOCKS, class Signal,
          class Lags>
__global__ __launch_bounds__(TEAMS * Fft::THREADS, MIN_BLOCKS)
void correlate_with_replica(Signal signals, Lags lags, Index pages,
                            const Complex<typename Fft::Real>* __restrict__ responses,
                            const Complex<typename Fft::Real>* __restrict__ twiddles,
                            const Complex<typename Fft::Real>* __restrict__ twiddles_again) {
    using Sample = Complex<typename Fft::Real>;
    const int team = threadIdx.x / Fft::THREADS;
    const Member<typename Fft::Real> self = {int(threadIdx.x % Fft::THREADS),
                                             shared_memory<Sample>() + team * Fft::padded(Fft::N)};
    const Index tasks = Blocks::TASKS_IN_PAGE * pages;
    const Index stride = Index(gridDim.x) * TEAMS;

    await_previous_kernel<HOLDING_THE_NEXT>();
    for (Index first_task = Index(blockIdx.x) * TEAMS; first_task < tasks; first_task += stride) {
        // A team with nothing to do repeats the last task, so that it meets the others at each
        // barrier.
        const Index task = first_task + team;
        const Row<Blocks> row(min(task, tasks - 1));
        const Sample* const response =
            responses + task / Blocks::PIECES % RESPONSES * Fft::N + self.rank;
        if (self.rank == 0 && task + stride < tasks)
            Row<Blocks>(task + stride).prefetch_surveillance(signals, 0);

        typename Fft::Registers x;
        row.template load_surveillance<Fft>(x, signals, 0, self.rank);
        Fft::forward(x, self, self, twiddles);
        // Conjugating before and after a forward transform makes it the inverse one.
#pragma unroll
        for (int i = 0; i < Fft::POINTS; i++)
            x[i] = (x[i] * response[Fft::THREADS * i]).conjugate();
        Fft::forward(x, self, self, twiddles_again);
#pragma unroll
        for (int i = 0; i < Fft::POINTS; i++) x[i] = x[i].conjugate();
        if (task < tasks) row.template store<Fft>(x, lags, self.rank);
    }
}
