// Work across the channels of a frame, which are consecutive pages. See src/dsp/channels/mod.rs.
// A thread owns one cell of a frame at a time, and its neighbours the next cells of the column.
#include "array.cuh"
#include "launch.cuh"

// Mirrors src/dsp/channels/cuda.rs.
struct Sizes {
    Index rows, columns, frames;
    // The pages of one frame.
    Index read, written;
};

struct Cell {
    Index row, column, page;

    // The cell with this `number`, in column-major order.
    __device__ Cell(Index number, Sizes sizes) {
        const Index line = number / sizes.rows;
        row = number - line * sizes.rows;
        page = line / sizes.columns;
        column = line - page * sizes.columns;
    }
};

// Powers are added in `Real` in runs of this many, and the runs in double.
constexpr int RUN = 64;

// The root of a sum whose powers are out of range, from the cells over their largest part.
template <class Maps, class Real = typename Maps::Real>
__device__ __noinline__ Real root_out_of_range(Maps maps, Index row, Index step, Index terms) {
    Real largest = 0;
    for (Index term = 0; term < terms; term++) {
        const auto z = maps.column(0, term * step)[row];
        largest = max(largest, max(abs(z.re), abs(z.im)));
    }
    if (largest == 0 || largest == infinity()) return largest;
    double sum = 0;
    for (Index term = 0; term < terms; term++) {
        const auto z = maps.column(0, term * step)[row];
        sum += Complex<Real>{z.re / largest, z.im / largest}.power();
    }
    return largest * sqrt(Real(sum));
}

template <class Maps, class Output>
__global__ void sum_powers(Maps maps, Output output, Sizes sizes) {
    using Real = typename Maps::Real;
    await_previous_kernel();
    const Index terms = sizes.read / sizes.written;
    const Index cells = sizes.rows * sizes.columns * sizes.written * sizes.frames;
    for (Index number = thread_in_grid(); number < cells; number += threads_in_grid()) {
        const Cell cell(number, sizes);
        const Index frame = cell.page / sizes.written;
        const Index channel = cell.page - frame * sizes.written;
        const Maps first = maps.column(cell.column, frame * sizes.read + channel);
        double total = 0;
        for (Index start = 0; start < terms; start += RUN) {
            const int count = int(min(Index(RUN), terms - start));
            Real run = 0;
#pragma unroll 4
            for (int term = 0; term < count; term++)
                run += first.column(0, (start + term) * sizes.written)[cell.row].power();
            total += run;
        }
        const Real sum = Real(total);
        const bool is_out_of_range = sum < Real(1e-30) || sum == infinity();
        const Real root =
            is_out_of_range ? root_out_of_range(first, cell.row, sizes.written, terms) : sqrt(sum);
        output.column(cell.column, cell.page).store(cell.row, {root, 0});
    }
}

// A thread sums this many outputs at once, for each time that it reads its cell's channels.
constexpr int OUTPUTS = 16;

// `weights` has a column for each output, and a row for each channel that is used.
template <class Maps, class Weights, class Output>
__global__ void combine_channels(Maps maps, Weights weights, Output output, Sizes sizes) {
    await_previous_kernel();
    const Index cells = sizes.rows * sizes.columns * sizes.frames;
    for (Index number = thread_in_grid(); number < cells; number += threads_in_grid()) {
        const Cell cell(number, sizes);
        const Maps channels = maps.column(cell.column, cell.page * sizes.read);
        const Output outputs = output.column(cell.column, cell.page * sizes.written);
        for (Index first = 0; first < sizes.written; first += OUTPUTS) {
            const int count = int(min(Index(OUTPUTS), sizes.written - first));
            Complex<typename Maps::Real> sums[OUTPUTS] = {};
            for (Index channel = 0; channel < weights.rows; channel++) {
                const auto z = channels.column(0, channel)[cell.row];
#pragma unroll
                for (int index = 0; index < OUTPUTS; index++) {
                    const Weights own = weights.column(first + index, 0);
                    if (index < count) sums[index] = sums[index].plus_product(own[channel], z);
                }
            }
#pragma unroll
            for (int index = 0; index < OUTPUTS; index++)
                if (index < count) outputs.column(0, first + index).store(cell.row, sums[index]);
        }
    }
}

// `places` holds a row, a column and a frame for each column of `output`, which has a row for each
// channel.
template <class Maps, class Output>
__global__ void gather_channels(Maps maps, const Index* places, Output output, Index channels,
                                Index count) {
    await_previous_kernel();
    for (Index number = thread_in_grid(); number < channels * count; number += threads_in_grid()) {
        const Index column = number / channels;
        const Index channel = number - column * channels;
        const Index* place = places + 3 * column;
        const auto z = maps.column(place[1], place[2] * channels + channel)[place[0]];
        output.column(column, 0).store(channel, z);
    }
}
