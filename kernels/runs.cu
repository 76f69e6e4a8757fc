// Sums over short runs of two signals, and gains that change from run to run. See
// src/dsp/runs/mod.rs.
#include "array.cuh"
#include "launch.cuh"

// A thread owns one run. It writes the cross product, and the two energies as one complex number.
template <class X, class Y>
__global__ void measure_runs(X x, Y y, Complex<double>* products, Index run_len, Index runs) {
    using Real = typename X::Real;
    await_previous_kernel();
    for (Index run = thread_in_grid(); run < runs; run += threads_in_grid()) {
        Complex<Real> cross = {}, energies = {};
#pragma unroll 8
        for (Index n = run * run_len; n < (run + 1) * run_len; n++) {
            const Complex<Real> first = x[n], second = y[n];
            cross = cross.plus_product(first, second.conjugate());
            energies = energies + Complex<Real>{first.power(), second.power()};
        }
        products[2 * run] = {cross.re, cross.im};
        products[2 * run + 1] = {energies.re, energies.im};
    }
}

// A thread owns one sample at a time. `gains` has a pair for the middle of each run.
template <class X, class Y, class Gains, class Output>
__global__ void mix_runs(X x, Y y, Gains gains, Output sum, Index run_len, Index samples) {
    using Real = typename X::Real;
    const Index last = gains.rows / 2 - 1;
    await_previous_kernel();
    for (Index n = thread_in_grid(); n < samples; n += threads_in_grid()) {
        // In half samples from the middle of run -1, and the first run whose middle lies later.
        const Index place = 2 * n + 1 + run_len;
        const Index next = place / (2 * run_len);
        const Real t = Real(place - 2 * next * run_len) / Real(2 * run_len);
        const auto gain = [&](int which) {
            const Complex<Real> before = gains[2 * clamp(next - 1, 0, last) + which];
            return before + (gains[2 * min(next, last) + which] - before) * t;
        };
        sum.store(n, (gain(0) * x[n]).plus_product(gain(1), y[n]));
    }
}
