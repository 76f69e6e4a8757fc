// An FFT of any length, on a tile of lines in shared memory. src/device/cuda/compile/tile_fft/
// plans it and makes its tables.
//
// A line of N = R0·R1·… points is an array with one axis for each radix. Pass p transforms axis p
// in place, one butterfly at a time in a thread's registers, and applies the twiddle factors. The
// first pass takes its points from the caller and the last one hands the bins back, both with
// neighbouring threads on neighbouring indices. A radix of 1 only copies, which gives a short line
// longer runs in memory.
#pragma once
#include "butterflies.cuh"
#include "launch.cuh"

// An index into a line: a thread's `own` part, which is below `run`, plus `offset`. The last two
// are constants once loops are unrolled, so most comparisons and sums cost no instruction.
struct Position {
    unsigned own;
    int run, offset;

    __device__ operator Index() const { return Index(own) + offset; }

    __device__ bool is_below(int limit) const {
        return offset + run <= limit || (offset < limit && int(own) < limit - offset);
    }

    // The index `first + step·this`, where `first` is below `step`.
    __device__ Position spread(unsigned first, int step) const {
        return {first + step * own, step * run, step * offset};
    }
};

template <int... RADIX>
struct Radices {
    static constexpr int PASSES = sizeof...(RADIX);

    // Of the radices from pass `first` up to pass `end`.
    static constexpr int product(int first, int end) {
        int product = 1, pass = 0;
        ((product *= pass >= first && pass < end ? RADIX : 1, pass++), ...);
        return product;
    }
};

// The sizes of one pass, and where its butterflies lie in a line's buffer.
template <class Radices, int PASS>
struct Pass {
    static constexpr int RADIX = Radices::product(PASS, PASS + 1);
    // The bins that earlier passes have told apart, and the points that later ones will join.
    static constexpr int BINS = Radices::product(0, PASS);
    static constexpr int SPAN = Radices::product(PASS + 1, Radices::PASSES);
    static constexpr int BUTTERFLIES = BINS * SPAN;
    // Later passes run along axis 0, and an odd stride spreads that over all banks.
    static constexpr int STRIDE = PASS == 0 ? SPAN | 1 : SPAN;

    // The table has only the powers below STEP and the multiples of STEP. The others are products.
    // `Factoring::tables` has the same rule.
    static constexpr int STEP = RADIX > 16 ? 6 : 4;
    static constexpr int FINE_POWERS = (RADIX < STEP ? RADIX : STEP) - 1;
    static constexpr int TWIDDLES = SPAN > 1 ? (FINE_POWERS + (RADIX - 1) / STEP) * SPAN : 0;

    static constexpr int first_twiddle() {
        if constexpr (PASS == 0) return 0;
        else return Pass<Radices, PASS - 1>::first_twiddle() + Pass<Radices, PASS - 1>::TWIDDLES;
    }

    // Where the points start that belong to one of the BINS.
    __device__ static unsigned start_of(unsigned bin) {
        if constexpr (PASS == 0) {
            return 0;
        } else {
            using Last = Pass<Radices, PASS - 1>;
            return Last::start_of(bin % Last::BINS) + bin / Last::BINS * Last::STRIDE;
        }
    }

    __device__ static unsigned place(unsigned butterfly) {
        return start_of(butterfly % BINS) + butterfly / BINS;
    }

    template <class Sample>
    __device__ __forceinline__ static void twiddle(Sample (&x)[RADIX], unsigned butterfly,
                                                   const Sample* tables) {
        if constexpr (TWIDDLES > 0) {
            constexpr int FIRST = first_twiddle();
            const Sample* const powers = tables + FIRST + butterfly / BINS;
            Sample fine[STEP], coarse;
#pragma unroll
            for (int k = 1; k < RADIX; k++) {
                if (k < STEP) fine[k] = read_table(powers + (k - 1) * SPAN);
                if (k % STEP == 0) coarse = read_table(powers + (STEP + k / STEP - 2) * SPAN);
                x[k] = x[k] * (k < STEP ? fine[k] : k % STEP ? fine[k % STEP] * coarse : coarse);
            }
        }
    }
};

// A thread block transforms TEAMS lines of LEN points, with a team of THREADS for each. The teams'
// buffers start PITCH apart. Neighbouring threads go along a line, or with ACROSS from line to
// line: whichever way the caller's neighbours lie. The block may have threads to spare.
//
// If the radices' product is not LEN, it is the length of Bluestein's convolution. With PAIRS, the
// last radix is a prime too large for one thread, and a thread sums that many pairs of its bins.
template <class Real_, int LEN_, class Radices, int PAIRS, int TEAMS_, int THREADS, int PITCH,
          bool LOAD_ACROSS, bool STORE_ACROSS>
struct TileFft {
    using Real = Real_;
    using Sample = Complex<Real>;
    static constexpr int LEN = LEN_;
    static constexpr int TEAMS = TEAMS_;

    // The line for which this thread's `load` is called, and the one for its `store`.
    __device__ static unsigned loading_team() { return team<LOAD_ACROSS>(); }
    __device__ static unsigned storing_team() { return team<STORE_ACROSS>(); }

    // Calls load(n) for each Position n below LEN, and store(k, bin k) once for each k. A line that
    // does not exist has `loads` and `stores` false. All threads of the block call this together,
    // and leave it through a barrier.
    template <class Load, class Store>
    __device__ __forceinline__ static void forward(const Sample* tables, bool loads,
                                                   Load load, bool stores, Store store) {
        const Seat loader = seat<LOAD_ACROSS>(loads);
        const Seat storer = seat<STORE_ACROSS>(stores);
        if constexpr (N != LEN) {
            convolve(tables, loader, load, storer, store);
        } else if constexpr (LAST == 0) {
            static_assert(LOAD_ACROSS == STORE_ACROSS && PAIRS == 0);
            const auto read = [&](unsigned, int n) { return load(Position{0, 1, n}); };
            each_butterfly<0>(loader, read, storing(store));
        } else {
            first_pass(tables, loader, load);
            // A line that was copied in has few butterflies. Across the lines they fill warps.
            middle_passes<1>(tables, First::RADIX == 1 ? seat<true>(true) : storer);
            if constexpr (PAIRS > 0) sum_prime_pass(storer, store);
            else each_butterfly<LAST>(storer, reading<LAST>(storer), storing(store));
        }
        __syncthreads();
    }

private:
    static constexpr int LAST = Radices::PASSES - 1;
    static constexpr int N = Radices::product(0, Radices::PASSES);
    using First = Pass<Radices, 0>;
    using Last = Pass<Radices, LAST>;
    // A thread has this many loads under way, if its radix is no larger.
    static constexpr int LOADS = 128 / sizeof(Sample);
    // The rank of a thread that has no line. It is past every butterfly.
    static constexpr unsigned IDLE = 1 << 30;

    struct Seat {
        unsigned rank;
        Sample* buffer;
    };

    template <bool ACROSS>
    __device__ static unsigned team() {
        return ACROSS ? threadIdx.x % TEAMS : threadIdx.x / THREADS;
    }

    template <bool ACROSS>
    __device__ static Seat seat(bool has_line) {
        const unsigned rank = ACROSS ? threadIdx.x / TEAMS : threadIdx.x % THREADS;
        return {has_line && threadIdx.x < TEAMS * THREADS ? rank : IDLE,
                shared_memory<Sample>() + team<ACROSS>() * PITCH};
    }

    // Calls finish(butterfly, legs) for each of a thread's butterflies, with read(butterfly, leg).
    template <int PASS, int POINTS = 1, class Read, class Finish>
    __device__ __forceinline__ static void each_butterfly(Seat self, Read read, Finish finish) {
        using Own = Pass<Radices, PASS>;
        constexpr int TURNS = (Own::BUTTERFLIES + THREADS - 1) / THREADS;
        constexpr int WANTED = POINTS > Own::RADIX ? POINTS / Own::RADIX : 1;
        constexpr int BATCH = WANTED < TURNS ? WANTED : TURNS;
#pragma unroll 1
        for (unsigned first = self.rank; first < Own::BUTTERFLIES; first += BATCH * THREADS) {
            Sample x[BATCH][Own::RADIX];
#pragma unroll
            for (int turn = 0; turn < BATCH; turn++) {
                // Past the end it reads the last butterfly again, so that no load is conditional.
                const unsigned wanted = first + turn * THREADS;
                const unsigned butterfly = turn > 0 ? min(wanted, Own::BUTTERFLIES - 1u) : first;
#pragma unroll
                for (int leg = 0; leg < Own::RADIX; leg++) x[turn][leg] = read(butterfly, leg);
            }
#pragma unroll
            for (int turn = 0; turn < BATCH; turn++) {
                const unsigned butterfly = first + turn * THREADS;
                if (butterfly < Own::BUTTERFLIES) finish(butterfly, x[turn]);
            }
            if (BATCH == TURNS) break;
        }
    }

    template <int PASS>
    __device__ static auto reading(Seat self) {
        return [=](unsigned butterfly, int leg) {
            using Own = Pass<Radices, PASS>;
            return (self.buffer + Own::place(butterfly))[leg * Own::STRIDE];
        };
    }

    template <int PASS, int RADIX>
    __device__ static void write(Seat self, unsigned butterfly, Sample (&x)[RADIX]) {
        Sample* const legs = self.buffer + Pass<Radices, PASS>::place(butterfly);
#pragma unroll
        for (int leg = 0; leg < RADIX; leg++) legs[leg * Pass<Radices, PASS>::STRIDE] = x[leg];
    }

    template <int PASS>
    __device__ static auto splitting(const Sample* tables, Seat self) {
        return [=](unsigned butterfly, auto& x) {
            dft(x);
            Pass<Radices, PASS>::twiddle(x, butterfly, tables);
            write<PASS>(self, butterfly, x);
        };
    }

    template <class Store>
    __device__ static auto storing(Store& store) {
        return [&](unsigned butterfly, auto& x) {
            dft(x);
#pragma unroll
            for (int k = 0; k < Last::RADIX; k++)
                store(Position{butterfly, Last::BINS, k * Last::BINS}, x[k]);
        };
    }

    template <class Load>
    __device__ __forceinline__ static void first_pass(const Sample* tables, Seat self,
                                                      Load load) {
        const auto read = [&](unsigned butterfly, int n) {
            return load(Position{butterfly, First::SPAN, n * First::SPAN});
        };
        each_butterfly<0, LOADS>(self, read, splitting<0>(tables, self));
        __syncthreads();
    }

    template <int PASS>
    __device__ __forceinline__ static void middle_passes(const Sample* tables,
                                                         Seat self) {
        if constexpr (PASS < LAST) {
            each_butterfly<PASS>(self, reading<PASS>(self), splitting<PASS>(tables, self));
            __syncthreads();
            middle_passes<PASS + 1>(tables, self);
        }
    }

    // The middle passes transposed, which takes bins in the order that they leave them.
    template <int PASS>
    __device__ __forceinline__ static void middle_passes_back(const Sample* tables,
                                                              Seat self) {
        if constexpr (PASS > 0) {
            each_butterfly<PASS>(self, reading<PASS>(self), [&](unsigned butterfly, auto& x) {
                Pass<Radices, PASS>::twiddle(x, butterfly, tables);
                dft(x);
                write<PASS>(self, butterfly, x);
            });
            __syncthreads();
            middle_passes_back<PASS - 1>(tables, self);
        }
    }

    // Several threads share a butterfly. With g a primitive root, share s has the pairs of bins
    // ±m·g^i for m = g^(s·PAIRS). Since bin m·k of x[n] is bin k of x[n/m], every share multiplies
    // by the same constants, and only reads the points in another order.
    template <class Store>
    __device__ __forceinline__ static void sum_prime_pass(Seat self, Store& store) {
        constexpr unsigned PRIME = Last::RADIX;
        constexpr int SHARES = (PRIME / 2 + PAIRS - 1) / PAIRS;
        constexpr Roots<Real, PRIME> ROOTS;
        constexpr PrimitivePowers<PRIME> POWERS;
#pragma unroll 1
        for (unsigned task = self.rank; task < Last::BINS * SHARES; task += THREADS) {
            const unsigned butterfly = task % Last::BINS;
            const unsigned share = task / Last::BINS;
            unsigned m = 1, inverse = 1;
#pragma unroll
            for (int s = 1; s < SHARES; s++) {
                if (share != s) continue;
                m = POWERS.of[s * PAIRS];
                inverse = POWERS.of[PRIME - 1 - s * PAIRS];
            }
            const Sample* const x = self.buffer + Last::place(butterfly);
            Sample total = x[0];
            BinPair<Real> pairs[PAIRS];
#pragma unroll
            for (int i = 0; i < PAIRS; i++) pairs[i] = {total, {}};
            unsigned index = 0;
#pragma unroll
            for (int n = 1; n <= PRIME / 2; n++) {
                index = min(index + inverse, index + inverse - PRIME);
                const Sample sum = x[index] + x[PRIME - index];
                const Sample difference = x[index] - x[PRIME - index];
                total = total + sum;
#pragma unroll
                for (int i = 0; i < PAIRS; i++) {
                    const int turn = n * POWERS.of[i] % PRIME;
                    pairs[i].add(sum, difference, {ROOTS.re[turn], ROOTS.im[turn]});
                }
            }
            if (share == 0) store(Position{butterfly, Last::BINS, 0}, total);
#pragma unroll
            for (int i = 0; i < PAIRS; i++) {
                if (share * PAIRS + i >= PRIME / 2) break;
                const unsigned k = m * POWERS.of[i] % PRIME;
                store(Position{butterfly + k * Last::BINS, N, 0}, pairs[i].low());
                store(Position{butterfly + (PRIME - k) * Last::BINS, N, 0}, pairs[i].high());
            }
        }
    }

    // Bluestein's method: the bins are chirp · ((chirp · points) convolved with conj(chirp)). The
    // spectrum of the convolution stays in scrambled order, and `response` is in that order too.
    template <class Load, class Store>
    __device__ __forceinline__ static void convolve(const Sample* tables, Seat loader,
                                                    Load& load, Seat storer, Store& store) {
        constexpr int TWIDDLES = Last::first_twiddle();
        const Sample* const chirp = tables + TWIDDLES;
        const Sample* const response = chirp + LEN;
        first_pass(tables, loader, [&](Position n) {
            return n.is_below(LEN) ? load(n) * read_table(chirp + Index(n)) : Sample{};
        });
        middle_passes<1>(tables, storer);
        each_butterfly<LAST>(storer, reading<LAST>(storer), [&](unsigned butterfly, auto& x) {
            dft(x);
#pragma unroll
            for (int k = 0; k < Last::RADIX; k++)
                x[k] = (x[k] * read_table(response + butterfly + k * Last::BINS)).swapped();
            dft(x);
            write<LAST>(storer, butterfly, x);
        });
        __syncthreads();
        middle_passes_back<LAST - 1>(tables, storer);
        each_butterfly<0>(storer, reading<0>(storer), [&](unsigned butterfly, auto& x) {
            First::twiddle(x, butterfly, tables);
            dft(x);
#pragma unroll
            for (int leg = 0; leg < First::RADIX; leg++) {
                const Position k = {butterfly, First::SPAN, leg * First::SPAN};
                if (k.is_below(LEN)) store(k, x[leg].swapped() * read_table(chirp + Index(k)));
            }
        });
    }
};
