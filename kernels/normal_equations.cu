// Builds and solves the normal equations of clutter fits with no Doppler shifts. It follows
// src/stages/clutter/equations.rs, which gives the formulas.
#include "array.cuh"
#include "launch.cuh"

using Wide = Complex<double>;
using WideRun = Reader<double, double, PAIRED, true, false, false>;

// As in src/dsp/lag_sums/mod.rs.
enum Table { AUTO, CROSS, START, END, TABLES };

// These mirror src/stages/clutter/solver/.
struct Fits {
    Index count, in_frame;
    double least_load;
    // A batch's weight in a fit, by its distance from the fit's own batch.
    double weights[4];
};

struct Sizes {
    double of_auto, of_cross;
};

// The tables of the batches that one fit includes. They are up to REACH away from its own.
template <int TAPS, int REACH>
struct Measured {
    // The tables start at the fit's own batch, from which the others are counted.
    WideRun own;
    int first, last;
    const Fits& fits;

    __device__ Wide at(int batch, Table table, int tap) const {
        return own[(batch * TABLES + table) * TAPS + tap];
    }

    __device__ bool takes(int batch) const { return batch >= first && batch <= last; }
    __device__ double weight(int batch) const {
        return takes(batch) ? fits.weights[batch < 0 ? -batch : batch] : 0;
    }

    __device__ Wide summed(Table table, int tap) const {
        Wide sum = {};
#pragma unroll
        for (int batch = -REACH; batch <= REACH; batch++)
            if (takes(batch)) sum = sum + at(batch, table, tap) * weight(batch);
        return sum;
    }

    // What one step down a diagonal adds to the cell in this row and column.
    __device__ Wide step(int row, int column) const {
        Wide sum = {};
#pragma unroll
        for (int batch = -REACH; batch <= REACH + 1; batch++) {
            if (batch < first || batch > last + 1) continue;
            const auto edge = [&](int tap) {
                return batch > last ? at(batch - 1, END, tap) : at(batch, START, tap);
            };
            const double before = batch > -REACH ? weight(batch - 1) : 0;
            const double fall = before - (batch <= REACH ? weight(batch) : 0);
            sum = sum.plus_product(edge(row).conjugate() * fall, edge(column));
        }
        return sum;
    }

    // A whole warp calls this, and its first lane gets the answer.
    __device__ double largest(Table table) const {
        double most = 0;
        for (int tap = threadIdx.x % WARP; tap < TAPS; tap += WARP) {
            const Wide value = at(0, table, tap);
            const double size = fabs(value.re) + fabs(value.im);
            most = fmax(most, size >= 0 ? size : infinity());
        }
        for (int distance = WARP / 2; distance > 0; distance /= 2)
            most = fmax(most, __shfl_down_sync(~0u, most, distance));
        return most;
    }
};

// The upper triangle in shared memory, row after row, with the right-hand side as a last column.
template <int TAPS>
struct Equations {
    static constexpr int CELLS = TAPS * (TAPS + 3) / 2;
    // The block's threads form a square, which is laid over the matrix again and again. A thread
    // owns the cells that it covers.
    static constexpr int SIDE = 16;
    static constexpr int THREADS = SIDE * SIDE;
    static constexpr int DOWN = (TAPS + SIDE - 1) / SIDE;
    static constexpr int ACROSS = TAPS / SIDE + 1;
    Wide* cells;

    // The start of a row, offset so that the column number indexes it.
    __device__ Wide* row(int number) const { return cells + number * (2 * TAPS + 1 - number) / 2; }

    // The whole block calls this. It returns the largest diagonal entry.
    template <class Measured>
    __device__ double fill(const Measured& measured) const {
        double& energy = cells[CELLS].re;
        __syncthreads();
        for (int r = threadIdx.x / SIDE; r < TAPS; r += SIDE) {
            for (int c = r + threadIdx.x % SIDE; c <= TAPS; c += SIDE) {
                row(r)[c] = c == TAPS ? measured.summed(CROSS, r).conjugate()
                            : r == 0  ? measured.summed(AUTO, c)
                                      : measured.step(r - 1, c - 1);
            }
        }
        __syncthreads();
        for (int diagonal = threadIdx.x; diagonal < TAPS; diagonal += THREADS) {
            Wide sum = {};
            double most = 0;
            for (int r = 0; r + diagonal < TAPS; r++) {
                sum = sum + row(r)[r + diagonal];
                row(r)[r + diagonal] = sum;
                most = sum.re <= most ? most : sum.re;
            }
            if (diagonal == 0) energy = most;
        }
        __syncthreads();
        return energy;
    }

    // The whole block calls this: Gauss's elimination, which is Cholesky's with its rows unscaled.
    // A row stays in registers until it is the pivot's. The pivot's imaginary part becomes its
    // reciprocal. False if the loaded matrix is not positive definite.
    __device__ bool eliminate(double load) const {
        const int top = threadIdx.x / SIDE;
        const int left = threadIdx.x % SIDE;
        // Cells outside the triangle, and those of rows that are done, hold nothing of use.
        Wide own[DOWN][ACROSS];
#pragma unroll
        for (int i = 0; i < DOWN; i++) {
#pragma unroll
            for (int j = i; j < ACROSS; j++) {
                const int r = top + SIDE * i;
                const int c = left + SIDE * j;
                own[i][j] = r < TAPS && c >= r && c <= TAPS ? row(r)[c] : Wide{};
                if (c == r) own[i][j].re += load;
            }
        }
#pragma unroll
        for (int band = 0; band < DOWN; band++) {
#pragma unroll 1
            for (int pivot = SIDE * band; pivot < min(SIDE * (band + 1), TAPS); pivot++) {
                Wide* const above = row(pivot);
                if (top == pivot % SIDE) {
                    if (left == top) own[band][band].im = 1 / own[band][band].re;
#pragma unroll
                    for (int j = band; j < ACROSS; j++) {
                        const int c = left + SIDE * j;
                        if (c >= pivot && c <= TAPS) above[c] = own[band][j];
                    }
                }
                __syncthreads();
                const double reciprocal = above[pivot].im;
                if (!(reciprocal > 0 && reciprocal < infinity())) return false;
                Wide scaled[ACROSS];
#pragma unroll
                for (int j = band; j < ACROSS; j++)
                    scaled[j] = above[min(left + SIDE * j, TAPS)] * -reciprocal;
#pragma unroll
                for (int i = band; i < DOWN; i++) {
                    const Wide factor = above[min(top + SIDE * i, TAPS)].conjugate();
#pragma unroll
                    for (int j = i; j < ACROSS; j++)
                        own[i][j] = own[i][j].plus_product(factor, scaled[j]);
                }
            }
        }
        return true;
    }

    // One warp calls this, and a lane owns every WARP-th row. `take` receives each weight that this
    // lane solves for.
    template <class Take>
    __device__ void substitute(Take take) const {
        constexpr int BANDS = (TAPS + WARP - 1) / WARP;
        const auto own_row = [](int band) { return min(int(threadIdx.x) + WARP * band, TAPS - 1); };
        Wide rest[BANDS];
#pragma unroll
        for (int band = 0; band < BANDS; band++) rest[band] = row(own_row(band))[TAPS];
#pragma unroll
        for (int band = BANDS - 1; band >= 0; band--) {
            const double reciprocal = row(own_row(band))[own_row(band)].im;
#pragma unroll 4
            for (int c = min(WARP * (band + 1), TAPS) - 1; c >= WARP * band; c--) {
                const Wide own = rest[band] * -reciprocal;
                const Wide minus_weight = {__shfl_sync(~0u, own.re, c % WARP),
                                           __shfl_sync(~0u, own.im, c % WARP)};
#pragma unroll
                for (int i = 0; i <= band; i++)
                    if (own_row(i) < c)
                        rest[i] = rest[i].plus_product(row(own_row(i))[c], minus_weight);
            }
            if (threadIdx.x + WARP * band < TAPS) take(own_row(band), rest[band] * reciprocal);
        }
    }
};

// A block owns one fit. `taps` gets the conjugates of its weights. Two blocks share a
// multiprocessor if their matrices fit its registers, so that one works while the other waits.
template <class Real, int TAPS, int REACH>
__global__ __launch_bounds__(Equations<TAPS>::THREADS, TAPS < 96 ? 2 : 1)
void solve_fits(WideRun tables, Complex<Real>* taps, Sizes* sizes, Fits fits) {
    const Equations<TAPS> equations = {shared_memory<Wide>()};
    await_previous_kernel();
    for (Index fit = blockIdx.x; fit < fits.count; fit += gridDim.x) {
        const Index batch = fit % fits.in_frame;
        const Measured<TAPS, REACH> measured = {tables.part(fit * TABLES * TAPS, TABLES * TAPS),
                                                -int(min(batch, Index(REACH))),
                                                int(min(fits.in_frame - 1 - batch, Index(REACH))),
                                                fits};
        bool is_silent = false;
        bool is_solved = false;
        for (double load = fits.least_load; load < 1 && !is_silent && !is_solved; load *= 4) {
            const double energy = equations.fill(measured);
            is_silent = energy == 0;
            is_solved = !is_silent && equations.eliminate(load * energy);
        }

        const auto store = [&](int tap, Wide weight) {
            taps[fit * TAPS + tap] = {Real(weight.re), Real(-weight.im)};
        };
        if (!is_solved) {
            // Only samples that are not finite leave a fit unsolved.
            const double part = is_silent ? 0 : __longlong_as_double(0x7ff8000000000000ll);
            for (int tap = threadIdx.x; tap < TAPS; tap += blockDim.x) store(tap, {part, part});
        } else if (threadIdx.x < WARP) {
            equations.substitute(store);
        }
        if (threadIdx.x / WARP == 1) {
            const Sizes own = {measured.largest(AUTO), measured.largest(CROSS)};
            if (threadIdx.x % WARP == 0) sizes[fit] = own;
        }
    }
}
