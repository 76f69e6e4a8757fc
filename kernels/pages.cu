// Two-dimensional transforms of pages that stay in shared memory, and sums of their powers.
// src/device/cuda/compile/tile_fft/page.rs plans them.
//
// A page is samples × chirps. The passes of kernels/tile_fft.cuh run in place, first along the
// samples and then along the chirps. A page that is too large for one thread block is cut into
// PARTS by decimation in frequency: part p has the Doppler bins p, p + PARTS, and so on. Each part
// reads the whole page, and adds up chirps that lie a part's length apart.
#include "sources.cuh"
#include "transform.cuh"

// One sample of each chirp.
template <class Reader>
struct AlongChirps {
    using Real = typename Reader::Real;
    Reader page;
    Index sample;

    __device__ Complex<Real> operator[](Index chirp) const { return page.column(chirp, 0)[sample]; }
};

// `Range` and `Doppler` are the Transforms along the samples and along the chirps. With several
// PARTS, Doppler has a run of complex weights for each. Chirps start PITCH apart in shared memory.
template <class Real_, class Range_, class Doppler, int DIFFERENCES, class OfSamples,
          class OfChirps, int PARTS_, int PITCH, int THREADS>
struct PageFft {
    using Real = Real_;
    using Sample = Complex<Real>;
    using Range = Range_;
    static constexpr int COLUMNS = Doppler::COLUMNS;
    static constexpr int PARTS = PARTS_;
    static constexpr int CHIRPS = OfChirps::product(0, OfChirps::PASSES);
    using Last = Pass<OfChirps, OfChirps::PASSES - 1>;
    // A thread is left with this many butterflies of the last pass.
    static constexpr int TURNS = (COLUMNS * Last::BUTTERFLIES + THREADS - 1) / THREADS;

    Tables<Real> tables;
    unsigned part;

    // Calls finish(turn, column, butterfly, legs) with the bins of the last pass, and ends in a
    // barrier. With UNROLLED, `turn` is a constant.
    template <bool UNROLLED, class Reader, class Finish>
    __device__ __forceinline__ void forward(const Reader& page, Finish finish) const {
        load(page);
        along_samples<1>();
        along_chirps<0, UNROLLED>(finish);
    }

    // Stores one leg of a butterfly of the last pass.
    template <class Bins>
    __device__ void store(const Bins& bins, unsigned butterfly, int leg, Sample z) const {
        const Position bin = {butterfly, Last::BINS, leg * Last::BINS};
        Doppler::store(bins, bin.spread(part, PARTS), z, tables.second_weights);
    }

    // Calls work(turn, fast, slow) for each pair of indices. Neighbouring threads go along `fast`.
    template <int FAST, int SLOW, bool UNROLLED = false, class Work>
    __device__ __forceinline__ static void share(Work work) {
        constexpr int TURNS = (FAST * SLOW + THREADS - 1) / THREADS;
#pragma unroll(UNROLLED ? TURNS : 1)
        for (int turn = 0; turn < TURNS; turn++) {
            const unsigned task = threadIdx.x + turn * THREADS;
            if (FAST * SLOW % THREADS == 0 || task < FAST * SLOW)
                work(turn, task % FAST, task / FAST);
        }
    }

private:
    // The chirps of one part, by sample.
    template <class Reader>
    struct Decimated {
        const Reader& page;
        const Real* weights;
        unsigned chirp;

        __device__ __forceinline__ Sample operator[](Index sample) const {
            const Differences<AlongChirps<Reader>, DIFFERENCES> chirps = {{page, sample}};
            Sample sum = Doppler::load(chirps, Position{chirp, CHIRPS, 0}, weights);
#pragma unroll
            for (int later = 1; later < PARTS; later++)
                sum = sum + Doppler::load(chirps, Position{chirp, CHIRPS, later * CHIRPS}, weights);
            return sum;
        }
    };

    __device__ static Sample* cells_of(unsigned chirp) {
        using First = Pass<OfChirps, 0>;
        const unsigned row = chirp / First::SPAN * First::STRIDE + chirp % First::SPAN;
        return shared_memory<Sample>() + row * PITCH;
    }

    template <class Reader>
    __device__ __forceinline__ void load(const Reader& page) const {
        using First = Pass<OfSamples, 0>;
        const Real* const weights = tables.second_weights + 2 * part * Doppler::ROWS;
        share<First::SPAN, CHIRPS>([&](int, unsigned butterfly, unsigned chirp) {
            const Decimated<Reader> samples = {page, weights, chirp};
            Sample x[First::RADIX];
#pragma unroll
            for (int leg = 0; leg < First::RADIX; leg++) {
                const Position sample = {butterfly, First::SPAN, leg * First::SPAN};
                x[leg] = Range::load(samples, sample, tables.first_weights);
            }
            dft(x);
            First::twiddle(x, butterfly, tables.first_fft);
            write<First::STRIDE>(cells_of(chirp) + butterfly, x);
        });
        __syncthreads();
    }

    // Neighbouring threads take neighbouring chirps, which an odd pitch puts in different banks.
    template <int PASS>
    __device__ __forceinline__ void along_samples() const {
        if constexpr (PASS < OfSamples::PASSES) {
            using Own = Pass<OfSamples, PASS>;
            share<CHIRPS, Own::BUTTERFLIES>([&](int, unsigned chirp, unsigned butterfly) {
                Sample* const legs = cells_of(chirp) + Own::place(butterfly);
                Sample x[Own::RADIX];
                read<Own::STRIDE>(legs, x);
                dft(x);
                Own::twiddle(x, butterfly, tables.first_fft);
                write<Own::STRIDE>(legs, x);
            });
            __syncthreads();
            along_samples<PASS + 1>();
        }
    }

    // Only the range bins that the output keeps are transformed.
    template <int PASS, bool UNROLLED, class Finish>
    __device__ __forceinline__ void along_chirps(Finish finish) const {
        using Own = Pass<OfChirps, PASS>;
        constexpr bool IS_LAST = PASS + 1 == OfChirps::PASSES;
        const auto work = [&](int turn, unsigned column, unsigned butterfly) {
            using Scrambled = Pass<OfSamples, OfSamples::PASSES>;
            Sample* const legs = shared_memory<Sample>() + Own::place(butterfly) * PITCH +
                                 Scrambled::start_of(Range::bin_of(column));
            Sample x[Own::RADIX];
            read<Own::STRIDE * PITCH>(legs, x);
#pragma unroll
            for (Sample& z : x) z = PASS == 0 && Range::INVERSE ? z.swapped() : z;
            dft(x);
            if constexpr (IS_LAST) {
                finish(turn, column, butterfly, x);
            } else {
                Own::twiddle(x, butterfly, tables.second_fft);
                write<Own::STRIDE * PITCH>(legs, x);
            }
        };
        share<COLUMNS, Own::BUTTERFLIES, IS_LAST && UNROLLED>(work);
        __syncthreads();
        if constexpr (!IS_LAST) along_chirps<PASS + 1, UNROLLED>(finish);
    }

    template <int STRIDE, int RADIX>
    __device__ static void read(const Sample* legs, Sample (&x)[RADIX]) {
#pragma unroll
        for (int leg = 0; leg < RADIX; leg++) x[leg] = legs[leg * STRIDE];
    }

    template <int STRIDE, int RADIX>
    __device__ static void write(Sample* legs, const Sample (&x)[RADIX]) {
#pragma unroll
        for (int leg = 0; leg < RADIX; leg++) legs[leg * STRIDE] = x[leg];
    }
};

// A thread block takes one part of a frame at a time. With several CHANNELS it goes through that
// many pages, and stores the root of the sum of their powers.
template <class Fft, int CHANNELS, int THREADS, int MIN_BLOCKS, class Reader, class Output>
__global__ __launch_bounds__(THREADS, MIN_BLOCKS)
void transform_pages(Reader pages, Output output, Index frames, Tables<typename Fft::Real> tables) {
    using Real = typename Fft::Real;
    using Last = typename Fft::Last;
    using Range = typename Fft::Range;
    await_previous_kernel();
    for (Index task = blockIdx.x; task < frames * Fft::PARTS; task += gridDim.x) {
        const Index frame = task / Fft::PARTS;
        const Fft fft = {tables, unsigned(task % Fft::PARTS)};
        if constexpr (CHANNELS == 1) {
            const auto store = [&](int, unsigned column, unsigned butterfly, auto& x) {
                const auto bins = output.column(column, frame);
#pragma unroll
                for (int leg = 0; leg < Last::RADIX; leg++) fft.store(bins, butterfly, leg, x[leg]);
            };
            fft.template forward<false>(pages.column(0, frame), store);
        } else {
            Real sums[Fft::TURNS][Last::RADIX] = {};
            const auto add = [&](int turn, unsigned, unsigned, auto& x) {
#pragma unroll
                for (int leg = 0; leg < Last::RADIX; leg++) sums[turn][leg] += x[leg].power();
            };
#pragma unroll 1
            for (int channel = 0; channel < CHANNELS; channel++) {
                const Index page = frame * CHANNELS + channel;
                // Few blocks are resident, so no other hides the latency of the next page's loads.
                const Index chirp = fft.part * Fft::CHIRPS + threadIdx.x;
                if (channel + 1 < CHANNELS && threadIdx.x < Fft::CHIRPS && chirp < Range::COLUMNS)
                    pages.column(chirp, page + 1).prefetch(0, Range::ROWS);
                fft.template forward<true>(pages.column(0, page), add);
            }
            const auto store = [&](int turn, unsigned column, unsigned butterfly) {
                const auto bins = output.column(column, frame);
#pragma unroll
                for (int leg = 0; leg < Last::RADIX; leg++)
                    fft.store(bins, butterfly, leg, {sqrt(sums[turn][leg]), 0});
            };
            Fft::template share<Fft::COLUMNS, Last::BUTTERFLIES, true>(store);
        }
    }
}
