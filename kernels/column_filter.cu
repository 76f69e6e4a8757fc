// Short filters down a matrix's columns. See src/dsp/column_filter/mod.rs.
#include "array.cuh"
#include "launch.cuh"

// Mirrors src/dsp/column_filter/cuda.rs.
template <class Real>
struct Terms {
    const Real* taps;
    const Complex<Real>* factors;
    Index tap_count, removes_mean, columns;
};

// TEAM threads share a column: one thread, or a whole warp.
template <int TEAM, class Column>
__device__ Complex<typename Column::Real> mean_of(Column column, int lane) {
    using Real = typename Column::Real;
    Complex<double> sum = {};
    for (Index row = lane; row < column.rows; row += TEAM) {
        const Complex<Real> sample = column[row];
        sum = sum + Complex<double>{sample.re, sample.im};
    }
    for (int distance = TEAM / 2; distance > 0; distance /= 2) {
        sum.re += __shfl_xor_sync(~0u, sum.re, distance);
        sum.im += __shfl_xor_sync(~0u, sum.im, distance);
    }
    return {Real(sum.re / column.rows), Real(sum.im / column.rows)};
}

template <class Matrix, class Output, int TEAM>
__global__ void filter_columns(Matrix matrices, Output output, Terms<typename Matrix::Real> terms,
                               Index pages) {
    using Sample = Complex<typename Matrix::Real>;
    await_previous_kernel();
    const int lane = threadIdx.x % TEAM;
    for (Index line = thread_in_grid() / TEAM; line < terms.columns * pages;
         line += threads_in_grid() / TEAM) {
        const Index page = line / terms.columns;
        const Index index = line - page * terms.columns;
        const Matrix column = matrices.column(index, page);
        const Output filtered = output.column(index, page);
        const Sample mean = terms.removes_mean ? mean_of<TEAM>(column, lane) : Sample{};
        for (Index row = lane; row < column.rows; row += TEAM) {
            Sample sum = {};
            for (Index tap = 0; tap < min(terms.tap_count, row + 1); tap++)
                sum = sum + (column[row - tap] - mean) * read_table(terms.taps + tap);
            if (terms.factors) sum = sum * read_table(terms.factors + index * column.rows + row);
            filtered.store(row, sum);
        }
    }
}
