// One signal's lagged products with two others, summed over parts of batches. See
// src/dsp/lag_sums/mod.rs.
#include "array.cuh"
#include "batches.cuh"

// Mirrors src/dsp/lag_sums/cuda.rs.
struct Piece {
    Batches batches;
    Index parts_in_batch, pages;
    // The lags of this launch, and how far apart the tables lie.
    Index lags, pitch;
};

// The signal that a team transforms. OWN and OTHER equal the numbers of their tables, Auto and
// Cross.
enum Role { OWN, OTHER, LAGGED };
enum Edge { START = 2, END = 3 };

// A thread block owns one part of a batch, which is SEGMENTS segments of HOP samples. It has a team
// (see fft.cuh) of whole warps for each signal, and all transform by the same instructions. The
// lagged signal's team hands its bins to the other two, which each sum a cross spectrum.
// `sums` is tables × parts × the batches of all pages.
template <class Fft, int HOP, int SEGMENTS, int MIN_BLOCKS, class Lagged, class Own, class Other,
          class Sums>
__global__ __launch_bounds__(3 * Fft::THREADS, MIN_BLOCKS)
void sum_lags(Delayed<Lagged> lagged_pages, Delayed<Own> own_pages, Delayed<Other> other_pages,
              Sums sums, Piece piece, const Complex<typename Fft::Real>* __restrict__ twiddles) {
    using Sample = Complex<typename Fft::Real>;
    constexpr int PITCH = Fft::padded(Fft::N);
    constexpr int OVERHANG = Fft::N - HOP;
    const int role = threadIdx.x / Fft::THREADS;
    const int rank = threadIdx.x % Fft::THREADS;
    const Member<typename Fft::Real> self = {rank, shared_memory<Sample>() + role * PITCH};
    Sample* const handed = shared_memory<Sample>() + LAGGED * PITCH + rank;
    const Batches batches = piece.batches;

    await_previous_kernel<HOLDING_THE_NEXT>();
    for (Index task = blockIdx.x; task < piece.parts_in_batch * batches.count * piece.pages;
         task += gridDim.x) {
        const Index part = task % piece.parts_in_batch;
        const Index record = task / piece.parts_in_batch;
        const Index batch = record % batches.count;
        const Index page = record / batches.count;
        const auto lagged = lagged_pages.page(page);
        const auto own = own_pages.page(page);
        const auto other = other_pages.page(page);
        Index start = batches.start(batch) + part * SEGMENTS * HOP;
        int left = int(clamp(batches.end(batch) - start, 0, SEGMENTS * HOP));
        typename Fft::Registers x, sum = {};

        // The step after the last segment is the inverse transform, so that the kernel holds one
        // copy of the FFT.
#pragma unroll 1
        for (;; start += HOP, left -= HOP) {
            const int len = min(left, HOP);
            const int next_len = min(left - HOP, HOP);
            const bool prefetches = rank == 0 && next_len > 0;
            if (left <= 0) {
#pragma unroll
                for (int i = 0; i < Fft::POINTS; i++) x[i] = sum[i].swapped();
            } else if (role == LAGGED) {
                lagged.template load<Fft, Fft::N>(x, start, len + OVERHANG, rank);
                if (prefetches) lagged.prefetch(start + Fft::N, next_len);
            } else if (role == OWN) {
                own.template load<Fft, HOP>(x, start, len, rank);
            } else {
                other.template load<Fft, HOP>(x, start, len, rank);
                if (prefetches) other.prefetch(start + HOP, next_len);
            }
            // Wait until the other teams have read the lagged signal's bins.
            __syncthreads();
            Fft::forward(x, self, self, twiddles);
            if (left <= 0) break;

            Fft::sync();
            if (role == LAGGED) {
#pragma unroll
                for (int i = 0; i < Fft::POINTS; i++) handed[Fft::THREADS * i] = x[i];
            }
            __syncthreads();
            if (role != LAGGED) {
#pragma unroll
                for (int i = 0; i < Fft::POINTS; i++)
                    sum[i] = sum[i].plus_product(handed[Fft::THREADS * i], x[i].conjugate());
            }
        }

        const Sums tables = sums.column(part, record);
        if (role == LAGGED) {
            for (Index lag = rank; lag < piece.lags; lag += Fft::THREADS) {
                const auto edge = [&](Index at) { return part == 0 ? lagged[at + lag] : Sample{}; };
                tables.store(START * piece.pitch + lag, edge(batches.start(batch)));
                tables.store(END * piece.pitch + lag, edge(batches.end(batch)));
            }
        } else {
            Fft::finish_inverse(x);
#pragma unroll
            for (int i = 0; i < Fft::POINTS; i++) {
                const int lag = rank + Fft::THREADS * i;
                if (Fft::THREADS * i <= OVERHANG && lag < piece.lags)
                    tables.store(role * piece.pitch + lag, x[i]);
            }
        }
    }
}
