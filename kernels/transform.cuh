// What a column transform does around its FFT: pad, weight, rotate, and keep some of the bins.
#pragma once
#include "tile_fft.cuh"

// The sizes that a plan fixes. Row i of the output is bin (FIRST_BIN + i) mod NFFT, for i below
// BINS.
template <int ROWS, Index COLUMNS_, int NFFT, int FIRST_BIN, int BINS, bool WEIGHTED, bool INVERSE>
struct Transform {
    static constexpr Index COLUMNS = COLUMNS_;

    // Point `row` of the forward FFT.
    template <class Samples, class Real>
    __device__ __forceinline__ static Complex<Real> load(const Samples& samples, Position row,
                                                         const Real* weights) {
        if (ROWS < NFFT && !row.is_below(ROWS)) return {};
        Complex<Real> point = samples[row];
        if (WEIGHTED) point = point * read_table(weights + Index(row));
        return INVERSE ? point.swapped() : point;
    }

    template <class Bins, class Real>
    __device__ __forceinline__ static void store(const Bins& bins, Position bin, Complex<Real> z) {
        const int turn = FIRST_BIN > 0 && bin.is_below(FIRST_BIN) ? NFFT - FIRST_BIN : -FIRST_BIN;
        const Position row = {bin.own, bin.run, bin.offset + turn};
        if (BINS == NFFT || row.is_below(BINS)) bins.store(row, INVERSE ? z.swapped() : z);
    }

    // `index` counts the columns through the pages.
    template <class Array>
    __device__ static auto column(const Array& array, unsigned long long index) {
        return array.column(index % COLUMNS, index / COLUMNS);
    }
};
