// Two-dimensional transforms in one kernel, with the intermediate in L2: the pages of an FMCW
// radar, and columns too long for shared memory. See src/dsp/columns/two_passes/.
//
// An item is a page or a column. The first pass transforms each of its first lines, and leaves one
// point for each of its second lines. Items go in groups, each through one slot of a small ring.
#include "sources.cuh"
#include "transform.cuh"

// Mirrors src/dsp/columns/two_passes/mod.rs.
template <class Real>
struct Ring {
    Complex<Real>* cells;
    // Zero between launches: the next ticket, the blocks that have left, and for each slot the
    // tiles that have written it and those that have read it.
    unsigned long long* counters;
    // A group's second pass is queued `lag` groups after its first.
    Index slots, lag;
};

// The lines of one pass over a group. Neighbours are the same line of neighbouring items, or
// neighbouring lines of one item: whichever are neighbours in the caller's array.
// Each item's LINES are counted as PADDED.
template <class Fft_, int ITEMS_, int LINES_, int PADDED, bool ITEMS_FIRST, Index STRIDE_>
struct Lines {
    using Fft = Fft_;
    static constexpr int ITEMS = ITEMS_;
    static constexpr int LINES = LINES_;
    static constexpr int TILES = (ITEMS * PADDED + Fft::TEAMS - 1) / Fft::TEAMS;
    // From one line's points in a slot to the next one's.
    static constexpr Index STRIDE = STRIDE_;

    unsigned item, line;
    bool exists;

    __device__ Lines(unsigned tile, unsigned team, Index items_left) {
        const unsigned index = tile * Fft::TEAMS + team;
        item = ITEMS_FIRST ? index % ITEMS : index / PADDED;
        line = ITEMS_FIRST ? index / ITEMS : index % PADDED;
        exists = item < ITEMS && item < items_left && line < LINES;
    }
};

// A line of a slot. Other multiprocessors write it, so it is never read through L1.
template <class Real_, Index STRIDE>
struct SlotLine {
    using Real = Real_;
    Complex<Real>* first;

    __device__ static float2 load(const Complex<float>* at) { return __ldcg((const float2*)at); }
    __device__ static double2 load(const Complex<double>* at) { return __ldcg((const double2*)at); }

    __device__ Complex<Real> operator[](Index row) const {
        const auto pair = load(first + row * STRIDE);
        return {pair.x, pair.y};
    }

    __device__ void store(Index row, Complex<Real> z) const { first[row * STRIDE] = z; }
};

// A transform down the columns of each page, and one along its rows.
template <class Down, class Along, int DIFFERENCES>
struct Pages {
    template <class Source, class Real>
    __device__ static auto samples(const Source& source, Tables<Real> tables, Index page,
                                   Index column) {
        return [=, samples = source.column(column, page)](Position row) {
            return Down::load(samples, row, tables.first_weights);
        };
    }

    template <class Line, class Real>
    __device__ static void put(Line line, Tables<Real> tables, Index, Position bin,
                               Complex<Real> z) {
        Down::store(line, bin, z, tables.first_weights);
    }

    template <class Line, class Real>
    __device__ static Complex<Real> take(Line line, Tables<Real> tables, Position row) {
        return Along::load(Differences<Line, DIFFERENCES>{line}, row, tables.second_weights);
    }

    template <class Output, class Real>
    __device__ static auto bins(const Output& output, Tables<Real> tables, Index page,
                                Index column) {
        return [=, bins = output.column(column, page)](Position bin, auto z) {
            Along::store(bins, bin, z, tables.second_weights);
        };
    }
};

// Cooley and Tukey's split of a column into N1 × N2. First line n2 has the rows n2 + N2·n1, and
// second line k1 gives the bins k1 + N1·k2. The twiddle factors between them are stored with the
// same neighbours as a slot.
template <class Transform, int N1, int N2, bool BINS_FIRST>
struct LongColumns {
    template <class Source, class Real>
    __device__ static auto samples(const Source& source, Tables<Real> tables, Index column,
                                   unsigned n2) {
        return [=, samples = Transform::column(source, column)](Position n1) {
            return Transform::load(samples, n1.spread(n2, N2), tables.first_weights);
        };
    }

    template <class Line, class Real>
    __device__ static void put(Line line, Tables<Real> tables, Index n2, Index k1,
                               Complex<Real> z) {
        const Index index = BINS_FIRST ? k1 + N1 * n2 : n2 + N2 * k1;
        line.store(k1, z * read_table(tables.between + index));
    }

    template <class Line, class Real>
    __device__ static Complex<Real> take(Line line, Tables<Real>, Index n2) {
        return line[n2];
    }

    template <class Output, class Real>
    __device__ static auto bins(const Output& output, Tables<Real> tables, Index column,
                                unsigned k1) {
        return [=, bins = Transform::column(output, column)](Position k2, auto z) {
            Transform::store(bins, k2.spread(k1, N1), z, tables.first_weights);
        };
    }
};

// Tells L2 that it need not write back what a second tile has read. Each row of the tile has to be
// a run of whole cache lines.
template <class First, class Second, class Sample>
__device__ void discard(Sample* slot, unsigned tile) {
#if __CUDA_ARCH__ >= 800
    constexpr int CACHE_LINE = 128 / sizeof(Sample);
    constexpr int IN_ROW = Second::Fft::TEAMS / CACHE_LINE;
    for (unsigned i = threadIdx.x; i < First::LINES * IN_ROW; i += blockDim.x) {
        Sample* const first =
            slot + i / IN_ROW * First::STRIDE + (tile * IN_ROW + i % IN_ROW) * CACHE_LINE;
        asm volatile("discard.global.L2 [%0], 128;" ::"l"(first) : "memory");
    }
    __syncthreads();
#endif
}

// Counts a tile as done, after all that its block wrote before the last barrier.
__device__ inline void count_done(unsigned long long* counter) {
#if __CUDA_ARCH__ >= 700
    asm volatile("red.release.gpu.global.add.u64 [%0], 1;" ::"l"(counter) : "memory");
#else
    __threadfence();
    atomicAdd(counter, 1);
#endif
}

// It needs no acquire, which would empty L1: the block's reads of a slot follow a barrier, and go
// to L2, where the counted tiles have written.
__device__ inline void await_count(const volatile unsigned long long* counter, Index count) {
    while (Index(*counter) < count) {}
}

// Blocks draw tickets for tiles, in the order: first pass of group g, second pass of group
// g - lag, first pass of group g + 1. A tile waits only for tiles with earlier tickets, which
// running blocks hold, so the kernel ends however few of its blocks run at once.
template <class Job, class First, class Second, Index ITEM_STRIDE, Index SLOT_LEN, bool DISCARDS,
          int THREADS, int MIN_BLOCKS, class Source, class Output>
__global__ __launch_bounds__(THREADS, MIN_BLOCKS)
void transform_in_two_passes(Source source, Output output, Index items,
                             Tables<typename Source::Real> tables,
                             Ring<typename Source::Real> ring) {
    using Real = typename Source::Real;
    constexpr int TILES = First::TILES + Second::TILES;
    const Index groups = (items + First::ITEMS - 1) / First::ITEMS;
    struct Task {
        int group;
        unsigned slot, tile;
    };
    constexpr int NONE_LEFT = -1;
    __shared__ Task next;
    const auto counters_of = [&](unsigned slot) { return ring.counters + 2 + 2 * slot; };

    await_previous_kernel<HOLDING_THE_NEXT>();
    unsigned long long ticket = threadIdx.x == 0 ? atomicAdd(ring.counters, 1) : 0;
    while (true) {
        if (threadIdx.x == 0) {
            for (;; ticket = atomicAdd(ring.counters, 1)) {
                const unsigned tile = ticket % TILES;
                const bool is_first = tile < First::TILES;
                const Index step = ticket / TILES;
                const Index group = is_first ? step : step - ring.lag;
                if (step >= groups + ring.lag) {
                    next.group = NONE_LEFT;
                    break;
                }
                if (group < 0 || group >= groups) continue;
                const unsigned round = unsigned(group) / unsigned(ring.slots);
                const unsigned slot = unsigned(group) % unsigned(ring.slots);
                await_count(counters_of(slot) + is_first,
                            is_first ? Index(round) * Second::TILES
                                     : Index(round + 1) * First::TILES);
                next = {int(group), slot, tile};
                // The answer comes while the tile is worked on.
                ticket = atomicAdd(ring.counters, 1);
                break;
            }
        }
        __syncthreads();
        const Task task = next;
        if (task.group == NONE_LEFT) break;
        const Index first_item = Index(task.group) * First::ITEMS;
        Complex<Real>* const slot = ring.cells + task.slot * SLOT_LEN;
        const bool is_first = task.tile < First::TILES;

        if (is_first) {
            using Fft = typename First::Fft;
            const First loaded(task.tile, Fft::loading_team(), items - first_item);
            const First stored(task.tile, Fft::storing_team(), items - first_item);
            const SlotLine<Real, Second::STRIDE> line = {slot + stored.item * ITEM_STRIDE +
                                                         stored.line * First::STRIDE};
            Fft::forward(tables.first_fft, loaded.exists,
                         Job::samples(source, tables, first_item + loaded.item, loaded.line),
                         stored.exists, [&](Position bin, Complex<Real> z) {
                             Job::put(line, tables, stored.line, bin, z);
                         });
        } else {
            using Fft = typename Second::Fft;
            const Second loaded(task.tile - First::TILES, Fft::loading_team(), items - first_item);
            const Second stored(task.tile - First::TILES, Fft::storing_team(), items - first_item);
            const SlotLine<Real, First::STRIDE> line = {slot + loaded.item * ITEM_STRIDE +
                                                        loaded.line * Second::STRIDE};
            Fft::forward(
                tables.second_fft, loaded.exists,
                [&](Position row) { return Job::take(line, tables, row); }, stored.exists,
                Job::bins(output, tables, first_item + stored.item, stored.line));
            if constexpr (DISCARDS) discard<First, Second>(slot, task.tile - First::TILES);
        }
        // Another warp than the first, which may be waiting for this very count.
        if (threadIdx.x == WARP) count_done(counters_of(task.slot) + !is_first);
    }

    if (threadIdx.x == WARP) {
        __threadfence();
        if (atomicAdd(ring.counters + 1, 1) == gridDim.x - 1) {
            for (Index i = 0; i < 2 + 2 * ring.slots; i++) ring.counters[i] = 0;
        }
    }
}
