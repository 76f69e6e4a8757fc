// CFAR in one pass. A block owns one tile of a page at a time, and first loads its powers and those
// within a window's reach of it. The structs mirror src/stages/cfar/{cuda,detector,peaks}.rs, and
// the steps src/stages/cfar/band.rs.
#include "array.cuh"
#include "launch.cuh"

enum Method { CELL_AVERAGING, GREATEST_OF, SMALLEST_OF, ORDER_STATISTIC };

// What the map's cells are.
enum Scale { AMPLITUDE = 0, POWER = 1, DECIBELS = 2 };

// With WRAPS, a window takes its cells beyond one end of the axis from the other end.
template <int GUARD, int TRAIN, int TILE, bool WRAPS>
struct MapAxis {
    static constexpr int guard = GUARD;
    static constexpr int train = TRAIN;
    static constexpr int reach = GUARD + TRAIN;
    static constexpr int tile = TILE;
    static constexpr int padded = TILE + 2 * reach;
    Index len, first_excluded, end_excluded, is_circular;

    __device__ bool holds(Index index) const { return index >= 0 && index < len; }
    __device__ bool excludes(Index index) const {
        return index >= first_excluded && index < end_excluded;
    }
    // `index` is less than `len` outside the axis.
    __device__ Index wrapped(Index index) const {
        return index < 0 ? index + len : index >= len ? index - len : index;
    }
    // A cell's neighbour at `index`, which on a circular axis may be across the edge.
    __device__ Index neighbour(Index index) const { return is_circular ? wrapped(index) : index; }

    // A padded tile starts at `first`. This gives the test of whether an offset into it has a cell.
    __device__ auto holder(Index first) const {
        constexpr int BEYOND = WRAPS ? reach : 0;
        const int start = int(clamp(-BEYOND - first, 0, padded));
        const unsigned count = unsigned(clamp(len + BEYOND - first, 0, padded) - start);
        return [=](int offset) { return unsigned(offset - start) < count; };
    }
    // The cell for that offset, counted from `first`.
    __device__ Index source(Index first, int offset) const {
        return WRAPS ? wrapped(first + offset) - first : offset;
    }
    __device__ Index tiles() const { return (len + tile - 1) / tile; }

    // How far a cell's window reaches before the map ends.
    __device__ int before(Index index) const {
        return WRAPS ? reach : int(min(index, Index(reach)));
    }
    __device__ int after(Index index) const {
        return WRAPS ? reach : int(min(len - 1 - index, Index(reach)));
    }
    __device__ int margin(Index index) const { return min(before(index), after(index)); }
};

struct Rule {
    double factor, cells, outer, inner, rank;
};

template <class Rows, class Columns>
struct Scan {
    Rows rows;
    Columns columns;
    Index pages;
    const Rule* rules;
    double least_share;
    // `scratch_len` values for each block, if they do not fit in shared memory.
    double* scratch;
    Index scratch_len;
};

struct Hit {
    Index page, column, row;
    double power, noise, neighbours[4];
};

// Where decisions go. `describe` makes the Hit, so a sink that needs none does not pay for it.

struct MaskSink {
    static constexpr bool TAKES_THRESHOLDS = false;
    Plane mask;

    template <class Describe>
    __device__ void take(Index row, Index column, Index page, bool is_hit, Describe) const {
        Plane cells = mask;
        cells.move(column, page);
        *cells.at<bool, false>(row) = is_hit;
    }
};

// Counts every hit, and keeps those that there is room for, in no particular order.
struct ListSink {
    static constexpr bool TAKES_THRESHOLDS = false;
    unsigned long long* count;
    Hit* hits;
    unsigned long long capacity;

    template <class Describe>
    __device__ void take(Index, Index, Index, bool is_hit, Describe describe) const {
        if (!is_hit) return;
        const unsigned long long slot = atomicAdd(count, 1ull);
        if (slot < capacity) hits[slot] = describe();
    }
};

// As `Detector::threshold` in src/stages/cfar/detector.rs.
struct ThresholdSink {
    static constexpr bool TAKES_THRESHOLDS = true;
    Plane thresholds;
    Index scale;

    // `level` is the threshold as a power, and `z` is the cell as a map of SCALE holds it.
    template <Scale SCALE, class Real>
    __device__ void store(Index row, Index column, Index page, bool is_hit, double level,
                          Complex<Real> z) const {
        constexpr bool IS_SINGLE = sizeof(Real) == sizeof(float);
        constexpr Real LARGEST = Real(IS_SINGLE ? 0x1.fffffep127 : 0x1.fffffffffffffp1023);
        constexpr Real SMALLEST = Real(IS_SINGLE ? 0x1p-126 : 0x1p-1022);
        constexpr Real EPSILON = Real(IS_SINGLE ? 0x1p-23 : 0x1p-52);
        Real value = SCALE != AMPLITUDE   ? z.re
                     : scale == AMPLITUDE ? (z.im == 0 ? fabs(z.re) : Magnitude::of(z, 0))
                     : scale == POWER     ? Power::of(z, 0)
                                          : Db::of(z, 0);
        Real threshold = Real(scale == AMPLITUDE ? sqrt(level)
                              : scale == POWER   ? level
                                                 : 10 * log10(level));
        // Rounding must not put the threshold on the wrong side of its cell.
        if (!is_hit) {
            threshold = fmax(threshold, value);
        } else if (threshold >= value) {
            value = fmin(value, LARGEST);
            threshold = value - fmax(fabs(value) * EPSILON, SMALLEST);
        }
        Plane cells = thresholds;
        cells.move(column, page);
        *cells.at<Real, false>(row) = threshold;
    }
};

// What cannot be a power, NaN included, becomes infinite.
template <Scale SCALE, class Real>
__device__ double power_of(Complex<Real> z) {
    const double re = z.re;
    const double im = z.im;
    const double power = SCALE == AMPLITUDE ? re * re + im * im
                         : SCALE == POWER   ? re
                                            : exp10(re / 10);
    return power >= 0 ? power : infinity();
}

// A column-major matrix in a block's scratch.
struct Matrix {
    double* first;
    int pitch;

    __device__ double& operator()(int row, int column) const { return first[column * pitch + row]; }
};

// Sets sum(line, i), for i < COUNT, to the sum of WIDTH values from value(line, i) on. Each is a
// suffix of one run of WIDTH values and a prefix of the next, so nothing is subtracted. A thread
// owns one such run of sums at a time.
template <int LINES, int COUNT, int WIDTH, class Value, class Sum>
__device__ void window_sums(Value value, Sum sum) {
    constexpr int STEP = WIDTH > 0 ? WIDTH : 1;
    // The suffixes of a short run wait in registers, and those of a long one where the sums go.
    constexpr bool IS_SHORT = STEP <= 16;
    constexpr int UNROLLED = IS_SHORT ? STEP : 1;
    for (int task = threadIdx.x; task < LINES * ((COUNT + STEP - 1) / STEP); task += blockDim.x) {
        const int line = task % LINES;
        const int first = task / LINES * STEP;
        double held[UNROLLED] = {};
        const auto waiting = [&](int i) -> double& {
            return IS_SHORT ? held[i] : sum(line, first + i);
        };
        double suffix = 0;
        double prefix = 0;
#pragma unroll UNROLLED
        for (int i = WIDTH - 1; i >= 0; --i) {
            suffix += value(line, first + i);
            if (IS_SHORT || first + i < COUNT) waiting(i) = suffix;
        }
#pragma unroll UNROLLED
        for (int i = 1; i < WIDTH; ++i) {
            if (first + i >= COUNT) continue;
            prefix += value(line, first + i + WIDTH - 1);
            waiting(i) += prefix;
        }
        if constexpr (IS_SHORT) {
#pragma unroll
            for (int i = 0; i < STEP; ++i)
                if (first + i < COUNT) sum(line, first + i) = held[i];
        }
    }
}

// The tile's cell (r, c) has the power powers(r + rows.reach, c + columns.reach), so its window
// starts at (r, c).
template <class Rows, class Columns>
struct Tile {
    Rows rows;
    Columns columns;
    Matrix powers;
    // Sums down the columns, as long as the training rows on one side and as all the guard rows.
    Matrix training, guarded;
    // Sums along the rows of strips: of whole ones as long as the training columns on one side, and
    // of those without the guard rows as long as the guard columns on one side.
    Matrix far, near;

    // `scratch_len` in src/stages/cfar/cuda.rs counts these. Odd pitches keep neighbouring columns
    // in different banks.
    __device__ Tile(const Scan<Rows, Columns>& scan, double* scratch)
        : rows(scan.rows), columns(scan.columns) {
        const int tall = (rows.padded + 1) | 1;
        const int low = rows.tile | 1;
        const int width = columns.padded + 1;
        powers = {scratch, tall};
        training = {powers.first + tall * width, tall};
        guarded = {training.first + tall * width, low};
        far = {guarded.first + low * width, low};
        near = {far.first + low * width, low};
    }

    // Column c's part of the windows of row r, without the guard rows.
    __device__ double strip(int r, int c) const {
        return training(r, c) + training(r + rows.reach + rows.guard + 1, c);
    }

    // The whole block calls this. The tile's first cell is (top, left) in the map.
    template <Scale SCALE, int THREADS, class Map>
    __device__ void load(const Map& maps, Index top, Index left, Index page) const {
        constexpr int CELLS = Rows::padded * Columns::padded;
        // This many loads are under way at once.
        constexpr int BATCH = 6;
        const Index first_row = top - rows.reach;
        const Index first_column = left - columns.reach;
        const auto holds_row = rows.holder(first_row);
        const auto holds_column = columns.holder(first_column);
        const Map corner = maps.column(first_column, page).part(first_row, 0);
        for (unsigned first = threadIdx.x; first < CELLS; first += BATCH * THREADS) {
            Complex<typename Map::Real> values[BATCH] = {};
            bool is_held[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const unsigned cell = first + i * THREADS;
                const int r = cell % rows.padded;
                const int c = cell / rows.padded;
                is_held[i] = holds_row(r) && holds_column(c);
                const Map column = corner.column(columns.source(first_column, c), 0);
                if (is_held[i]) values[i] = column[rows.source(first_row, r)];
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const unsigned cell = first + i * THREADS;
                const double power = is_held[i] ? power_of<SCALE>(values[i]) : 0;
                if (cell < CELLS) powers(cell % rows.padded, cell / rows.padded) = power;
            }
        }
        __syncthreads();
    }

    // The whole block calls this.
    __device__ void sum() const {
        window_sums<Columns::padded, Rows::tile + Rows::reach + Rows::guard + 1, Rows::train>(
            [&](int c, int r) { return powers(r, c); },
            [&](int c, int r) -> double& { return training(r, c); });
        window_sums<Columns::padded, Rows::tile, 2 * Rows::guard + 1>(
            [&](int c, int r) { return powers(r + rows.train, c); },
            [&](int c, int r) -> double& { return guarded(r, c); });
        __syncthreads();
        constexpr int NEAR_SUMS = Columns::tile + Columns::guard + 1;
        window_sums<Rows::tile, NEAR_SUMS + Columns::reach, Columns::train>(
            [&](int r, int c) { return strip(r, c) + guarded(r, c); }, far);
        window_sums<Rows::tile, NEAR_SUMS, Columns::guard>(
            [&](int r, int c) { return strip(r, c + columns.train); }, near);
        __syncthreads();
    }

    // The sums of the training cells left of, in and right of a cell's column.
    struct Sides {
        double left, own, right;
    };

    __device__ Sides sides(int r, int c) const {
        return {far(r, c) + near(r, c), strip(r, c + columns.reach),
                far(r, c + columns.reach + columns.guard + 1) + near(r, c + columns.guard + 1)};
    }

    // As `Detector::rules_out` in src/stages/cfar/detector.rs.
    template <Method METHOD>
    __device__ bool rules_out(int r, int c, double power, double least_share) const {
        const auto [left, own, right] = sides(r, c);
        return power <
               least_share * (METHOD == CELL_AVERAGING ? left + own + right : fmin(left, right));
    }

    template <Method METHOD>
    __device__ double average(int r, int c, Index column, const Rule& rule) const {
        const auto [left, own, right] = sides(r, c);
        if (METHOD == CELL_AVERAGING || rule.outer == 0) return (left + own + right) / rule.cells;
        const bool is_left_outer = 2 * column < columns.len;
        const double outer = (is_left_outer ? left : right) / rule.outer;
        const double inner = (is_left_outer ? right : left) / rule.inner;
        return METHOD == GREATEST_OF ? fmax(outer, inner) : fmin(outer, inner);
    }

    // Whether the order statistic of the cell (r, c), which is (row, column) in the map, is below
    // `limit`.
    __device__ bool is_rank_below(double limit, int r, int c, Index row, Index column,
                                  const Rule& rule) const {
        const int up = rows.before(row);
        const int down = rows.after(row);
        const int right = columns.after(column);
        int spare = int(rule.cells - rule.rank);
        for (int j = -columns.before(column); j <= right && spare >= 0; ++j) {
            const double* centre = &powers(r + rows.reach, c + columns.reach + j);
            const bool is_guarded = abs(j) <= columns.guard;
            for (int i = -up; i <= down; ++i)
                spare -= centre[i] >= limit && !(is_guarded && abs(i) <= rows.guard);
        }
        return spare >= 0;
    }

    // The order statistic itself, bit by bit: doubles that are not negative are ordered as
    // their bits are.
    __device__ double order_statistic(int r, int c, Index row, Index column,
                                      const Rule& rule) const {
        long long bits = 0;
        for (long long bit = 1ll << 62; bit != 0; bit >>= 1) {
            if (!is_rank_below(__longlong_as_double(bits | bit), r, c, row, column, rule))
                bits |= bit;
        }
        return __longlong_as_double(bits);
    }
};

template <Method METHOD, Scale SCALE, class Map, class Sink, class Rows, class Columns,
          bool IS_SHARED, int THREADS>
__global__ __launch_bounds__(THREADS, 2)
void test_cells(Map maps, Sink sink, Scan<Rows, Columns> scan) {
    const Rows rows = scan.rows;
    const Columns columns = scan.columns;
    const Tile<Rows, Columns> tile(
        scan, IS_SHARED ? shared_memory<double>() : scan.scratch + blockIdx.x * scan.scratch_len);
    const Index tiles_down = rows.tiles();
    const Index tiles_in_page = tiles_down * columns.tiles();
    await_previous_kernel();
    for (Index task = blockIdx.x; task < tiles_in_page * scan.pages; task += gridDim.x) {
        const Index page = task / tiles_in_page;
        const Index own = task % tiles_in_page;
        const Index top = own % tiles_down * rows.tile;
        const Index left = own / tiles_down * columns.tile;
        const auto power_at = [&](Index row, Index column) {
            row = rows.neighbour(row);
            column = columns.neighbour(column);
            const bool is_held = rows.holds(row) && columns.holds(column);
            return is_held ? power_of<SCALE>(maps.column(column, page)[row]) : 0;
        };

        tile.template load<SCALE, THREADS>(maps, top, left, page);
        if constexpr (METHOD != ORDER_STATISTIC) tile.sum();

        for (int cell = threadIdx.x; cell < rows.tile * columns.tile; cell += THREADS) {
            const int r = cell % rows.tile;
            const int c = cell / rows.tile;
            const Index row = top + r;
            const Index column = left + c;
            if (!rows.holds(row) || !columns.holds(column)) continue;
            const double power = tile.powers(r + rows.reach, c + columns.reach);
            if constexpr (!Sink::TAKES_THRESHOLDS && METHOD != ORDER_STATISTIC) {
                if (tile.template rules_out<METHOD>(r, c, power, scan.least_share)) {
                    sink.take(row, column, page, false, [] { return Hit{}; });
                    continue;
                }
            }
            const Rule rule =
                scan.rules[columns.margin(column) * (rows.reach + 1) + rows.margin(row)];
            const auto noise = [&] {
                return METHOD == ORDER_STATISTIC
                           ? tile.order_statistic(r, c, row, column, rule)
                           : tile.template average<METHOD>(r, c, column, rule);
            };
            const bool is_admitted =
                power < infinity() && !rows.excludes(row) && !columns.excludes(column);
            const bool is_hit =
                is_admitted &&
                (METHOD == ORDER_STATISTIC
                     ? tile.is_rank_below(power / rule.factor, r, c, row, column, rule)
                     : power > rule.factor * noise());
            if constexpr (Sink::TAKES_THRESHOLDS) {
                const bool is_tested = is_admitted && rule.factor < infinity();
                const double level = is_tested ? rule.factor * noise() : infinity();
                sink.template store<SCALE>(row, column, page, is_hit, level,
                                           maps.column(column, page)[row]);
            } else {
                sink.take(row, column, page, is_hit, [&] {
                    return Hit{page,
                               column,
                               row,
                               power,
                               noise(),
                               {power_at(row - 1, column), power_at(row + 1, column),
                                power_at(row, column - 1), power_at(row, column + 1)}};
                });
            }
        }
        // The next tile's powers replace these.
        __syncthreads();
    }
}
