// What a column transform reads. `column(j, page)` gives something that is indexed by row.
// These mirror structs in src/dsp/columns/operands.rs.
#pragma once
#include "acquisition.cuh"
#include "array.cuh"

// MATLAB's diff(column, ORDER).
template <class Reader, int ORDER>
struct Differences {
    Reader column;

    __device__ Complex<typename Reader::Real> operator[](Index row) const {
        if constexpr (ORDER == 0) {
            return column[row];
        } else {
            const Differences<Reader, ORDER - 1> lower = {column};
            return lower[row + 1] - lower[row];
        }
    }
};

// A matrix whose columns are rotated so that `first_column` comes first.
template <class Reader, int DIFFERENCES>
struct Matrix {
    using Real = typename Reader::Real;
    Reader cells;
    Index columns, first_column;

    __device__ Differences<Reader, DIFFERENCES> column(Index column, Index page) const {
        column += first_column;
        return {cells.column(column < columns ? column : column - columns, page)};
    }
};

// Row n of column j is y[n + first_lag + j] · conj(x[n]).
template <class Reader>
struct LagProducts {
    using Real = typename Reader::Real;
    Reader x, y;
    Index first_lag;

    __device__ LagProducts column(Index column, Index page) const {
        return {x.column(0, page), y.column(0, page), first_lag + column};
    }

    __device__ Complex<Real> operator[](Index row) const {
        return y.or_zero(row + first_lag) * x[row].conjugate();
    }
};
