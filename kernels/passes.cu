// Element-wise operations and reductions. See src/dsp/passes/mod.rs. Every sum has a fixed order,
// so results repeat.
#include "array.cuh"
#include "launch.cuh"

__device__ inline double from_lane_above(double value, int distance) {
    return __shfl_down_sync(~0u, value, distance);
}

// The sum over a warp, in its first lane.
__device__ inline double warp_sum(double value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += from_lane_above(value, distance);
    return value;
}

// A Complex<double> as Rust aligns it, for the structs below, which mirror src/dsp/passes/.
struct Parts64 {
    double re, im;

    template <class Real>
    __device__ Complex<Real> as() const {
        return {Real(re), Real(im)};
    }
};

struct Correction {
    Parts64 offset, image;

    template <class Real>
    __device__ Complex<Real> of(Complex<Real> sample) const {
        const Complex<Real> centred = sample - offset.as<Real>();
        return centred - image.as<Real>() * centred.conjugate();
    }
};

struct Moments {
    Parts64 sum, squares, step_squares;
    double energy, step_energy;
};

struct Shifts {
    double turns[16];
    Index pages;

    // Indexing by a variable would copy the whole argument to local memory.
    __device__ double of(int page) const {
        double chosen = 0;
#pragma unroll
        for (int other = 0; other < 16; other++) chosen = other == page ? turns[other] : chosen;
        return chosen;
    }
};

// exp(j2π·turns·m). The phase is reduced to one cycle before it is rounded to Real.
template <class Real>
__device__ Complex<Real> phasor(double turns, Index m) {
    double sine, cosine;
    sincospi(2 * fma(turns, double(m), -rint(turns * m)), &sine, &cosine);
    return {Real(cosine), Real(sine)};
}

// output[m, 0, p] = signal[m - delay] · exp(j2π·turns[p]·m). A warp owns WARP steps of WARP samples
// in one page. Each lane works out two phasors: its own within a step, and one step's first.
template <class Signal, class Output, bool CORRECTS>
__global__ void shift_signal(Signal signal, Output output, Index len, Index delay, Shifts shifts,
                             Correction correction) {
    using Real = typename Signal::Real;
    constexpr int RUN = WARP * WARP;
    // This many loads are under way at once.
    constexpr int BATCH = 8;
    const int lane = threadIdx.x % WARP;
    const Index tasks = (len + RUN - 1) / RUN * shifts.pages;
    await_previous_kernel();
    for (Index task = thread_in_grid() / WARP; task < tasks; task += threads_in_grid() / WARP) {
        // Neighbouring warps read the same samples.
        const int page = int(task % shifts.pages);
        const Index start = task / shifts.pages * RUN;
        const double turns = shifts.of(page);
        const Complex<Real> within = phasor<Real>(turns, lane);
        const Complex<Real> firsts = phasor<Real>(turns, start + lane * WARP);
        const Output shifted = output.column(0, page);
#pragma unroll 1
        for (int step = 0; step < WARP; step += BATCH) {
            const Index m = start + step * WARP + lane;
            Complex<Real> samples[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) samples[i] = signal.or_zero(m + i * WARP - delay);
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const Complex<Real> first = {__shfl_sync(~0u, firsts.re, step + i),
                                             __shfl_sync(~0u, firsts.im, step + i)};
                const Index source = m + i * WARP - delay;
                if (CORRECTS && source >= 0 && source < signal.rows)
                    samples[i] = correction.of(samples[i]);
                if (turns != 0) samples[i] = samples[i] * (first * within);
                if (m + i * WARP < len) shifted.store(m + i * WARP, samples[i]);
            }
        }
    }
}

// A thread owns one cell at a time, counted in column-major order.
template <class Cells, class Output>
__global__ void map_cells(Cells cells, Output output, Index columns, Index pages) {
    await_previous_kernel();
    for (Index cell = thread_in_grid(); cell < cells.rows * columns * pages;
         cell += threads_in_grid()) {
        const Index row = cell % cells.rows;
        const Index column = cell / cells.rows % columns;
        const Index page = cell / cells.rows / columns;
        output.column(column, page).store(row, cells.column(column, page)[row]);
    }
}

// `output` is the array of `cells`. A thread owns one cell at a time.
template <class Cells, class Output>
__global__ void multiply_cells(Cells cells, Output output, Cells factors, Cells row_factors,
                               Index columns, double sign) {
    using Real = typename Cells::Real;
    await_previous_kernel();
    for (Index cell = thread_in_grid(); cell < cells.rows * columns; cell += threads_in_grid()) {
        const Index row = cell % cells.rows;
        const Index column = cell / cells.rows;
        Complex<Real> value = cells.column(column, 0)[row];
        value.im *= Real(sign);
        const Complex<Real> factor = factors.column(column, 0)[row] * row_factors[row];
        output.column(column, 0).store(row, value * factor);
    }
}

// A warp owns one run of samples.
template <class Signal>
__global__ void sum_moments(Signal signal, Moments* moments, Index run_len) {
    const auto wide = [&](Index n) {
        const auto sample = signal[n];
        return Complex<double>{sample.re, sample.im};
    };
    await_previous_kernel();
    for (Index run = thread_in_grid() / WARP; run * run_len < signal.rows;
         run += threads_in_grid() / WARP) {
        const Index end = min((run + 1) * run_len, signal.rows);
        Complex<double> sum = {}, squares = {}, step_squares = {};
        double energy = 0, step_energy = 0;
#pragma unroll 4
        for (Index n = run * run_len + threadIdx.x % WARP; n < end; n += WARP) {
            const Complex<double> sample = wide(n);
            const Complex<double> step = sample - wide(max(n - 1, Index(0)));
            sum = sum + sample;
            squares = squares.plus_product(sample, sample);
            step_squares = step_squares.plus_product(step, step);
            energy += sample.power();
            step_energy += step.power();
        }
        const auto total = [](Complex<double> value) {
            return Parts64{warp_sum(value.re), warp_sum(value.im)};
        };
        const Moments of_run = {total(sum), total(squares), total(step_squares), warp_sum(energy),
                                warp_sum(step_energy)};
        if (threadIdx.x % WARP == 0) moments[run] = of_run;
    }
}

// A warp owns COLUMNS neighbouring columns, counted through the pages. Its lanes lie across them
// and then down, so that they read a row-major array's sectors whole. `Cells` reads in double.
template <class Cells>
__global__ void sum_columns(Cells cells, Complex<double>* sums, Index columns, Index pages) {
    constexpr int COLUMNS = 4;
    const int lane = threadIdx.x % WARP;
    await_previous_kernel();
    for (Index first = thread_in_grid() / WARP * COLUMNS; first < columns * pages;
         first += threads_in_grid() / WARP * COLUMNS) {
        const Index task = first + lane % COLUMNS;
        const Index rows = task < columns * pages ? cells.rows : 0;
        const Cells column = cells.column(task % columns, task / columns);
        Complex<double> sum = {};
#pragma unroll 8
        for (Index row = lane / COLUMNS; row < rows; row += WARP / COLUMNS) sum = sum + column[row];
        for (int distance = WARP / 2; distance >= COLUMNS; distance /= 2) {
            sum.re += from_lane_above(sum.re, distance);
            sum.im += from_lane_above(sum.im, distance);
        }
        if (lane < COLUMNS && task < columns * pages) sums[task] = sum;
    }
}

// Mirrors `WarpPeakAndEnergy` in src/dsp/passes/cuda.rs. An index is exact as a double.
struct PeakAndEnergy {
    double energy, peak_power, peak_index;

    __device__ void add(PeakAndEnergy other) {
        energy += other.energy;
        if (other.peak_power > peak_power ||
            (other.peak_power == peak_power && other.peak_index < peak_index)) {
            peak_power = other.peak_power;
            peak_index = other.peak_index;
        }
    }
};

// A warp owns one run of a column at a time. It writes the peak and the energy of all its runs, for
// the host to add up. `Cells` reads in double.
template <class Cells>
__global__ void peak_and_energy(Cells cells, PeakAndEnergy* partials, Index columns, Index pages) {
    // This many loads are under way at once.
    constexpr int BATCH = 8;
    const Index runs_in_column = (cells.rows + BATCH * WARP - 1) / (BATCH * WARP);
    await_previous_kernel();
    PeakAndEnergy own = {0, -1, 0};
    for (Index run = thread_in_grid() / WARP; run < runs_in_column * columns * pages;
         run += threads_in_grid() / WARP) {
        const Index number = run / runs_in_column;
        const Index first = run % runs_in_column * BATCH * WARP + threadIdx.x % WARP;
        const Cells column = cells.column(number % columns, number / columns);
        const double first_cell = double(number * cells.rows + first);
        Complex<double> values[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) values[i] = column[min(first + i * WARP, cells.rows - 1)];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            const double power = values[i].power();
            if (first + i * WARP < cells.rows) own.add({power, power, first_cell + i * WARP});
        }
    }
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        own.add({from_lane_above(own.energy, distance), from_lane_above(own.peak_power, distance),
                 from_lane_above(own.peak_index, distance)});
    }
    if (threadIdx.x % WARP == 0) partials[thread_in_grid() / WARP] = own;
}
