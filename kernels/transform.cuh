// What a column transform does around its FFT: pad, weight, rotate, and keep some of the bins.
#pragma once
#include "tile_fft.cuh"

// What a transform's table of weights holds: one for each row, and with COMPLEX_WITH_BINS then one
// for each row of the output. Mirrors src/dsp/columns/operands.rs.
enum Weighting { UNWEIGHTED, REAL_WEIGHTS, COMPLEX_WEIGHTS, COMPLEX_WITH_BINS };

// The weights and twiddle factors of a 2-D transform. Mirrors src/dsp/columns/operands.rs.
template <class Real>
struct Tables {
    const Real *first_weights, *second_weights;
    const Complex<Real> *first_fft, *second_fft, *between;
};

// The sizes that a plan fixes. Row i of the output is bin (FIRST_BIN + i) mod NFFT, for i below
// BINS. If the pages are neighbours in memory, INNER_PAGES is their number, and otherwise 0.
template <int ROWS_, Index COLUMNS_, int NFFT, int FIRST_BIN, int BINS, Weighting WEIGHTING,
          bool INVERSE_, Index INNER_PAGES>
struct Transform {
    static constexpr int ROWS = ROWS_;
    static constexpr Index COLUMNS = COLUMNS_;
    static constexpr bool INVERSE = INVERSE_;

    // The bin in this row of the output.
    __device__ static unsigned bin_of(unsigned row) { return (FIRST_BIN + row) % NFFT; }

    // Point `row` of the forward FFT.
    template <class Samples, class Real>
    __device__ __forceinline__ static Complex<Real> load(const Samples& samples, Position row,
                                                         const Real* weights) {
        if (ROWS < NFFT && !row.is_below(ROWS)) return {};
        Complex<Real> point = samples[row];
        if (WEIGHTING == REAL_WEIGHTS) point = point * read_table(weights + Index(row));
        if (WEIGHTING >= COMPLEX_WEIGHTS) point = point * complex_weight(weights, row);
        return INVERSE ? point.swapped() : point;
    }

    template <class Bins, class Real>
    __device__ __forceinline__ static void store(const Bins& bins, Position bin, Complex<Real> z,
                                                 const Real* weights) {
        const int turn = FIRST_BIN > 0 && bin.is_below(FIRST_BIN) ? NFFT - FIRST_BIN : -FIRST_BIN;
        const Position row = {bin.own, bin.run, bin.offset + turn};
        if (BINS < NFFT && !row.is_below(BINS)) return;
        if (INVERSE) z = z.swapped();
        if (WEIGHTING == COMPLEX_WITH_BINS) z = z * complex_weight(weights, ROWS + Index(row));
        bins.store(row, z);
    }

    // `index` counts the columns of all pages, so that neighbours in memory follow each other.
    template <class Array>
    __device__ static auto column(const Array& array, unsigned long long index) {
        if constexpr (INNER_PAGES > 0)
            return array.column(index / INNER_PAGES, index % INNER_PAGES);
        else
            return array.column(index % COLUMNS, index / COLUMNS);
    }

private:
    template <class Real>
    __device__ static Complex<Real> complex_weight(const Real* weights, Index index) {
        return read_table(reinterpret_cast<const Complex<Real>*>(weights) + index);
    }
};
