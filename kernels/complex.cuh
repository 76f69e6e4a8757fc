// Complex arithmetic. NVRTC has no standard headers without a toolkit, so the kernels include only
// ours.
#pragma once

using Index = long long;

template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
    Real re, im;

    __device__ Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
    __device__ Complex operator-(Complex other) const { return {re - other.re, im - other.im}; }
    __device__ Complex operator*(Real factor) const { return {re * factor, im * factor}; }
    __device__ Complex conjugate() const { return {re, -im}; }
    __device__ Complex times_minus_j() const { return {im, -re}; }
    __device__ Real power() const { return fma(re, re, im * im); }

    // Swapping the parts before and after a forward transform makes it the inverse one.
    __device__ Complex swapped() const { return {im, re}; }

    // *this + a·b, in four instructions.
    __device__ Complex plus_product(Complex a, Complex b) const {
        return {fma(a.re, b.re, fma(-a.im, b.im, re)), fma(a.re, b.im, fma(a.im, b.re, im))};
    }

    __device__ Complex operator*(Complex other) const {
        return {fma(re, other.re, -im * other.im), fma(re, other.im, im * other.re)};
    }
};

// Reads a table that no kernel writes, so that the load may move ahead of earlier stores.
__device__ inline float read_table(const float* at) { return __ldg(at); }
__device__ inline double read_table(const double* at) { return __ldg(at); }

__device__ inline Complex<float> read_table(const Complex<float>* at) {
    const float2 pair = __ldg(reinterpret_cast<const float2*>(at));
    return {pair.x, pair.y};
}

__device__ inline Complex<double> read_table(const Complex<double>* at) {
    const double2 pair = __ldg(reinterpret_cast<const double2*>(at));
    return {pair.x, pair.y};
}

// exp(jπ·half_turns).
template <class Real>
__device__ Complex<Real> cis_pi(Real half_turns) {
    Complex<Real> z;
    if constexpr (sizeof(Real) == 4) sincospif(half_turns, &z.im, &z.re);
    else sincospi(half_turns, &z.im, &z.re);
    return z;
}
