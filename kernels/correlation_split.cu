// The passes before and after a correlation that is too long for one thread block.
//
// One step of decimation in frequency splits N = RADIX·PART samples into RADIX parts. The transform
// of part q is the bins q, q + RADIX, … of the whole, so the circular correlation of the whole is
// that of each part, joined again. A thread owns the samples n, n + PART, … of one task.
#include "array.cuh"
#include "butterflies.cuh"
#include "segments.cuh"

// It has the geometry of a team's FFT, so `Row` loads and stores for it.
template <class Real_, int RADIX, int PART>
struct Split {
    using Real = Real_;
    static constexpr int N = RADIX * PART;
    static constexpr int POINTS = RADIX;
    static constexpr int THREADS = PART;
    using Registers = Complex<Real>[RADIX];

    // Multiplies x[q] by exp(-2πj·nq/N). Most factors are the product of two others.
    __device__ __forceinline__ static void twiddle(Registers& x, int n) {
        constexpr int STEP = RADIX > 16 ? 6 : 4;
        Complex<Real> fine[STEP], coarse;
#pragma unroll
        for (int q = 1; q < RADIX; q++) {
            if (q < STEP) fine[q] = root(n * q);
            if (q % STEP == 0) coarse = root(n * q);
            x[q] = x[q] * (q < STEP ? fine[q] : q % STEP ? fine[q % STEP] * coarse : coarse);
        }
    }

private:
    __device__ static Complex<Real> root(int power) {
        // The angle nearest to zero is rounded least.
        return cis_pi(Real((power > N / 2 ? power - N : power) * (-2.0 / N)));
    }
};

// Fills `parts` with what each of `tasks` tasks reaches of the surveillance signal. Unless there is
// a replica, their references follow.
template <class Split, class Blocks, int THREADS, class Reference, class Surveillance>
__global__ __launch_bounds__(THREADS)
void split_blocks(Reference references, Surveillance surveillances,
                  Complex<typename Split::Real>* parts, Index first_task, Index tasks) {
    constexpr bool HAS_REFERENCE = Blocks::REFERENCE_STEP > 0;
    const Index lines = HAS_REFERENCE ? 2 * tasks : tasks;
    await_previous_kernel();
    for (Index cell = thread_in_grid(); cell < lines * Split::THREADS; cell += threads_in_grid()) {
        const Index line = cell / Split::THREADS;
        const int n = int(cell) & (Split::THREADS - 1);
        const bool is_reference = HAS_REFERENCE && line >= tasks;
        const Row<Blocks> row(first_task + (is_reference ? line - tasks : line));
        typename Split::Registers x;
        is_reference ? row.template load_reference<Split>(x, references, 0, n)
                     : row.template load_surveillance<Split>(x, surveillances, 0, n);
        dft(x);
        Split::twiddle(x, n);
#pragma unroll
        for (int q = 0; q < Split::POINTS; q++)
            parts[line * Split::N + n + q * Split::THREADS] = x[q];
    }
}

// Joins the parts' correlations. `lags` is the transposed output: lags × rows × pages.
template <class Split, class Blocks, int THREADS, class Lags>
__global__ __launch_bounds__(THREADS)
void join_parts(const Complex<typename Split::Real>* parts, Lags lags, Index first_task,
                Index tasks) {
    await_previous_kernel();
    for (Index cell = thread_in_grid(); cell < tasks * Split::THREADS; cell += threads_in_grid()) {
        const Index line = cell / Split::THREADS;
        const int n = int(cell) & (Split::THREADS - 1);
        typename Split::Registers x;
#pragma unroll
        for (int q = 0; q < Split::POINTS; q++)
            x[q] = parts[line * Split::N + n + q * Split::THREADS].swapped();
        Split::twiddle(x, n);
        dft(x);
#pragma unroll
        for (int i = 0; i < Split::POINTS; i++)
            x[i] = x[i].swapped() * typename Split::Real(1.0 / Split::POINTS);
        Row<Blocks>(first_task + line).template store<Split>(x, lags, n);
    }
}
