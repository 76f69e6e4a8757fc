// Moves segments of signals between memory and a team's registers.
#pragma once
#include "fft.cuh"
#include "launch.cuh"

// What a lag meets past the end of its block. See `CorrelationKind` in src/dsp/correlation/mod.rs.
enum Kind { LINEAR, BLOCK, CIRCULAR };

// The remainder that is never negative.
__device__ inline Index wrapped(Index index, Index period) {
    const Index remainder = index % period;
    return remainder < 0 ? remainder + period : remainder;
}

// Loads `len` samples from `start` on, with zeros for those outside the signal and after them.
// `len` is at most MAX_LEN, and `start` is negative only with MAY_LEAD: the compiler drops the
// tests that these rule out.
template <class Fft, int MAX_LEN, bool MAY_LEAD, class Signal>
__device__ __forceinline__ void load_segment(typename Fft::Registers& x, Signal signal, Index start,
                                             int len, int rank) {
    int first = MAY_LEAD ? int(clamp(-start, 0, len)) - rank : 0;
    int end = int(clamp(signal.rows - start, 0, len)) - rank;
#pragma unroll
    for (int i = 0; i < Fft::POINTS; i++) {
        int offset = Fft::THREADS * i;
        bool inside = offset < MAX_LEN && offset >= first && offset < end;
        x[i] = inside ? signal[start + rank + offset] : Complex<typename Fft::Real>{};
    }
}

// The sizes that a correlation's plan fixes. A block's reference is cut into segments that start
// HOP apart, and its lags into pieces of PIECE_LAGS. A replica has a REFERENCE_STEP of 0.
template <Kind KIND_, Index ROWS_, Index BLOCK_LEN_, Index REFERENCE_LEN_, Index REFERENCE_STEP_,
          Index FIRST_LAG_, Index LAGS_, int HOP_, int PIECE_LAGS_>
struct Blocks {
    static constexpr Kind KIND = KIND_;
    static constexpr Index ROWS = ROWS_;
    static constexpr Index BLOCK_LEN = BLOCK_LEN_;
    static constexpr Index REFERENCE_LEN = REFERENCE_LEN_;
    static constexpr Index REFERENCE_STEP = REFERENCE_STEP_;
    static constexpr Index FIRST_LAG = FIRST_LAG_;
    static constexpr Index LAGS = LAGS_;
    static constexpr int HOP = HOP_;
    static constexpr int PIECE_LAGS = PIECE_LAGS_;
    static constexpr int SEGMENTS = (REFERENCE_LEN + HOP - 1) / HOP;
    static constexpr int LAST_LEN = REFERENCE_LEN - (SEGMENTS - 1) * HOP;
    static constexpr Index PIECES = (LAGS + PIECE_LAGS - 1) / PIECE_LAGS;
    static constexpr Index TASKS_IN_PAGE = ROWS * PIECES;
    // For the stretches of the surveillance signal that this piece and the next one reach.
    using OneSegmentLonger = Blocks<KIND, ROWS, BLOCK_LEN, REFERENCE_LEN + HOP, REFERENCE_STEP,
                                    FIRST_LAG, LAGS, HOP, PIECE_LAGS>;
};

// One piece of one row of one page of a correlation: where its segments lie, and where its lags go.
template <class Blocks>
struct Row {
    Index piece, number, page;

    __device__ explicit Row(Index task)
        : piece(task % Blocks::PIECES), number(task / Blocks::PIECES % Blocks::ROWS),
          page(task / Blocks::TASKS_IN_PAGE) {}

    __device__ Row(Index piece, Index number, Index page)
        : piece(piece), number(number), page(page) {}

    // In a correlation of blocks, the lags of later segments meet only zeros.
    __device__ static int segments_with_samples(Index piece) {
        if (Blocks::KIND != BLOCK) return Blocks::SEGMENTS;
        const Index left = Blocks::BLOCK_LEN - Blocks::FIRST_LAG - piece * Blocks::PIECE_LAGS;
        return int(clamp((left + Blocks::HOP - 1) / Blocks::HOP, 0, Blocks::SEGMENTS));
    }

    template <class Fft, class Signal>
    __device__ __forceinline__ void load_reference(typename Fft::Registers& x, const Signal& signal,
                                                   int segment, int rank) const {
        load<Fft, false, 0>(x, signal.column(0, page), number * Blocks::REFERENCE_STEP, segment,
                            rank);
    }

    // As far as the segment's lags reach.
    template <class Fft, class Signal>
    __device__ __forceinline__ void load_surveillance(typename Fft::Registers& x,
                                                      const Signal& signal, int segment,
                                                      int rank) const {
        const Signal samples = signal.column(0, page);
        if constexpr (Blocks::KIND == LINEAR) {
            load<Fft, MAY_LEAD, OVERHANG>(x, samples, block_start() + lag(), segment, rank);
        } else if constexpr (Blocks::KIND == BLOCK) {
            load<Fft, MAY_LEAD, OVERHANG>(x, block_of(samples), lag(), segment, rank);
        } else if constexpr (Blocks::BLOCK_LEN == Fft::N && Blocks::HOP == Fft::N &&
                             Blocks::PIECES == 1 && Blocks::FIRST_LAG == 0) {
            // The block is the transform, so nothing wraps around.
#pragma unroll
            for (int i = 0; i < Fft::POINTS; i++) x[i] = block_of(samples)[rank + Fft::THREADS * i];
        } else {
            load_wrapped<Fft>(x, block_of(samples), segment, rank);
        }
    }

    template <class Signal>
    __device__ void prefetch_reference(const Signal& signal, int segment) const {
        prefetch<false, 0>(signal, number * Blocks::REFERENCE_STEP, segment);
    }

    // Near a block's ends this fetches what a linear correlation would read, which is about right.
    template <class Signal>
    __device__ void prefetch_surveillance(const Signal& signal, int segment) const {
        prefetch<MAY_LEAD, OVERHANG>(signal, block_start() + lag(), segment);
    }

    // `lags` is the transposed output: lags × rows × pages.
    template <class Fft, class Lags>
    __device__ __forceinline__ void store(const typename Fft::Registers& x, const Lags& lags,
                                          int rank) const {
        const Lags output = lags.column(number, page);
        const Index first = piece * Blocks::PIECE_LAGS;
        const int count = int(min(Blocks::LAGS - first, Index(Blocks::PIECE_LAGS)));
#pragma unroll
        for (int i = 0; i < Fft::POINTS; i++) {
            const int offset = Fft::THREADS * i;
            if (offset < Blocks::PIECE_LAGS && rank < count - offset)
                output.store(first + rank + offset, x[i]);
        }
    }

private:
    static constexpr bool MAY_LEAD = Blocks::FIRST_LAG < 0;
    static constexpr int OVERHANG = Blocks::PIECE_LAGS - 1;

    __device__ Index lag() const { return Blocks::FIRST_LAG + piece * Blocks::PIECE_LAGS; }
    __device__ Index block_start() const { return number * Blocks::BLOCK_LEN; }
    __device__ static int len(int segment) {
        return segment + 1 < Blocks::SEGMENTS ? Blocks::HOP : Blocks::LAST_LEN;
    }

    template <class Signal>
    __device__ Signal block_of(const Signal& samples) const {
        return samples.part(block_start(), Blocks::BLOCK_LEN);
    }

    // Most rows lie wholly inside the signal, and need few tests. Segment 0 starts at `first`.
    template <bool LEADS, int BEYOND, class Signal>
    __device__ static bool is_inside(const Signal& signal, Index first) {
        return (!LEADS || first >= 0) && first + Blocks::REFERENCE_LEN + BEYOND <= signal.rows;
    }

    // A segment, and BEYOND samples after it. A segment past the last is empty.
    template <class Fft, bool LEADS, int BEYOND, class Signal>
    __device__ __forceinline__ static void load(typename Fft::Registers& x, const Signal& samples,
                                                Index first, int segment, int rank) {
        constexpr int SHORTEST = Blocks::LAST_LEN + BEYOND;
        constexpr int LONGEST = Blocks::HOP + BEYOND;
        const Index start = first + segment * Blocks::HOP;
        const int count = segment < Blocks::SEGMENTS ? len(segment) + BEYOND : 0;
        if (count == 0 || !is_inside<LEADS, BEYOND>(samples, first))
            return load_segment<Fft, LONGEST, LEADS>(x, samples, start, count, rank);
#pragma unroll
        for (int i = 0; i < Fft::POINTS; i++) {
            const int offset = Fft::THREADS * i;
            const bool is_sample =
                offset + Fft::THREADS <= SHORTEST || (offset < LONGEST && offset < count - rank);
            x[i] = is_sample ? samples[start + rank + offset] : Complex<typename Fft::Real>{};
        }
    }

    template <class Fft, class Signal>
    __device__ __forceinline__ void load_wrapped(typename Fft::Registers& x, const Signal& block,
                                                 int segment, int rank) const {
        constexpr Index PERIOD = Blocks::BLOCK_LEN;
        const Index start = wrapped(lag() + segment * Blocks::HOP + rank, PERIOD);
        const int count = segment < Blocks::SEGMENTS ? len(segment) + OVERHANG : 0;
        // The first offset that has gone round. Any past the transform would do as well.
        const int turning = int(min(PERIOD - start, Index(Fft::N)));
#pragma unroll
        for (int i = 0; i < Fft::POINTS; i++) {
            const int offset = Fft::THREADS * i;
            const int step = offset % PERIOD;
            const bool is_sample = offset < Blocks::HOP + OVERHANG && offset < count - rank;
            x[i] = is_sample ? block[(step < turning ? start : start - PERIOD) + step]
                             : Complex<typename Fft::Real>{};
        }
    }

    // After the first segment, the overhang of the one before has brought the start.
    template <bool LEADS, int BEYOND, class Signal>
    __device__ void prefetch(const Signal& signal, Index first, int segment) const {
        if (segment >= Blocks::SEGMENTS || !is_inside<LEADS, BEYOND>(signal, first)) return;
        const int known = segment > 0 ? BEYOND : 0;
        signal.column(0, page).prefetch(first + segment * Blocks::HOP + known,
                                        len(segment) + BEYOND - known);
    }
};
