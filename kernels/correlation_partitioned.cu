// Uniformly partitioned correlation: segments and pieces of lags are both half a transform long.
//
// A segment of the reference then meets one stretch of the surveillance signal in one piece, and
// the next stretch in the next piece. So two pieces take no more forward transforms than one.
#include "array.cuh"
#include "segments.cuh"

// A thread block has TEAMS teams (see fft.cuh), and a team owns two pieces of one row. It sums the
// first in registers, and the second in shared memory behind its buffer. `lags` is the transposed
// output: lags × rows × pages.
template <class Fft, class Blocks, int TEAMS, int MIN_BLOCKS, class Reference, class Surveillance,
          class Lags>
__global__ __launch_bounds__(TEAMS * Fft::THREADS, MIN_BLOCKS)
void correlate_partitioned(Reference references, Surveillance surveillances, Lags lags, Index pages,
                           const Complex<typename Fft::Real>* __restrict__ twiddles) {
    using Sample = Complex<typename Fft::Real>;
    using Stretches = typename Blocks::OneSegmentLonger;
    constexpr Index TASKS_IN_PAGE = Blocks::ROWS * ((Blocks::PIECES + 1) / 2);
    const int team = threadIdx.x / Fft::THREADS;
    const Member<typename Fft::Real> self = {
        int(threadIdx.x % Fft::THREADS),
        shared_memory<Sample>() + team * (Fft::padded(Fft::N) + Fft::N)};
    Sample* const second_sum = self.buffer + Fft::padded(Fft::N) + self.rank;
    const Index tasks = TASKS_IN_PAGE * pages;
    const Index stride = Index(gridDim.x) * TEAMS;

    // The last piece may reach past the last sample that any lag needs. A NaN there is not read.
    constexpr Index END = Blocks::ROWS * Blocks::BLOCK_LEN + Blocks::FIRST_LAG + Blocks::LAGS - 1;
    if (Blocks::KIND == LINEAR) surveillances.rows = min(surveillances.rows, END);

    // Later pieces may have less to do, so the rows come first and each block gets some of all.
    const auto row_of = [](Index task) {
        return Row<Blocks>(task % TASKS_IN_PAGE / Blocks::ROWS * 2, task % Blocks::ROWS,
                           task / TASKS_IN_PAGE);
    };
    const auto prefetch = [&](const Row<Blocks>& row, int segment) {
        if (self.rank != 0) return;
        Row<Stretches>(row.piece, row.number, row.page)
            .prefetch_surveillance(surveillances, segment);
        row.prefetch_reference(references, segment);
    };

    await_previous_kernel<HOLDING_THE_NEXT>();
    for (Index first_task = Index(blockIdx.x) * TEAMS; first_task < tasks; first_task += stride) {
        // A team with nothing to do repeats the last task, so that it meets the others at each
        // barrier. For the same reason, teams that share a block all take the first piece's turns.
        const Index task = first_task + team;
        Row<Blocks> row = row_of(min(task, tasks - 1));
        const Row<Stretches> stretches(row.piece, row.number, row.page);
        const int turns = Row<Stretches>::segments_with_samples(TEAMS == 1 ? row.piece : 0);

        typename Fft::Registers reference = {}, sum = {};
#pragma unroll
        for (int i = 0; i < Fft::POINTS; i++) second_sum[Fft::THREADS * i] = {};
#pragma unroll 1
        for (int turn = 0; turn < turns; turn++) {
            if (turn + 1 < turns) prefetch(row, turn + 1);
            else if (task + stride < tasks) prefetch(row_of(task + stride), 0);
            typename Fft::Registers surveillance;
            stretches.template load_surveillance<Fft>(surveillance, surveillances, turn, self.rank);
            Fft::forward(surveillance, self, self, twiddles);
            if (turn > 0) {
#pragma unroll
                for (int i = 0; i < Fft::POINTS; i++) {
                    Sample& bin = second_sum[Fft::THREADS * i];
                    bin = bin.plus_product(surveillance[i], reference[i].conjugate());
                }
            }
            if (turn == Blocks::SEGMENTS) break;
            row.template load_reference<Fft>(reference, references, turn, self.rank);
            Fft::forward(reference, self, self, twiddles);
#pragma unroll
            for (int i = 0; i < Fft::POINTS; i++)
                sum[i] = sum[i].plus_product(surveillance[i], reference[i].conjugate());
        }

#pragma unroll 1
        for (int own = 0; own < 2; own++, row.piece++) {
            if (TEAMS == 1 && row.piece == Blocks::PIECES) break;
            Fft::inverse(sum, self, twiddles);
            if (task < tasks) row.template store<Fft>(sum, lags, self.rank);
#pragma unroll
            for (int i = 0; i < Fft::POINTS; i++) sum[i] = second_sum[Fft::THREADS * i];
        }
    }
}
