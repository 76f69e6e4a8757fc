// What the column transforms of an acquisition read. See sources.cuh for their form. These mirror
// structs in src/stages/exact/acquisition/.
#pragma once
#include "array.cuh"

// Row n of column j is signal[n] · exp(-j2π·turns[j]·n), where no turns[j]·n exceeds one turn.
template <class Reader>
struct MixedDown {
    using Real = typename Reader::Real;
    Reader signal;
    const double* turns;

    struct Column {
        Reader signal;
        double half_turns;

        __device__ Complex<Real> operator[](Index row) const {
            return signal[row] * cis_pi(Real(half_turns * int(row)));
        }
    };

    __device__ Column column(Index column, Index page) const {
        return {signal.column(0, page), -2 * turns[column]};
    }
};

struct Shift {
    Index spectrum, bins;
};

// Row k of column j is spectrum[(k + bins) mod LEN] · conj(code[k]) / LEN, for shifts[j].
template <class Reader, unsigned LEN>
struct CrossSpectra {
    using Real = typename Reader::Real;
    Reader code, spectra;
    const Shift* shifts;

    struct Column {
        Reader code, spectrum;
        unsigned bins;

        __device__ Complex<Real> operator[](Index row) const {
            // Below LEN, the difference wraps around to a larger number.
            const unsigned rotated = min(unsigned(row) + bins, unsigned(row) + bins - LEN);
            return spectrum[rotated] * (code[row].conjugate() * Real(1.0 / LEN));
        }
    };

    __device__ Column column(Index column, Index page) const {
        const Shift shift = shifts[column];
        return {code.column(0, page), spectra.column(shift.spectrum, page), unsigned(shift.bins)};
    }
};
