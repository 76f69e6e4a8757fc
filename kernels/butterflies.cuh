// DFTs of a few points, in one thread's registers. Every root of unity is a constant.
#pragma once
#include "complex.cuh"

// cos(2π·part/whole). The series runs over an eighth of a turn at most, where it is exact to
// rounding.
constexpr double cosine_of_turn(int part, int whole) {
    part = (part % whole + whole) % whole;
    if (2 * part > whole) part = whole - part;
    if (4 * part > whole) return -cosine_of_turn(whole - 2 * part, 2 * whole);
    const bool is_sine = 8 * part > whole;
    const double angle = 1.57079632679489661923 * (is_sine ? whole - 4 * part : 4 * part) / whole;
    double sum = 1;
    for (int n = 20 + is_sine; n > 1; n -= 2) sum = 1 - sum * angle * angle / (n * (n - 1));
    return is_sine ? angle * sum : sum;
}

// exp(-2πj·k/N), for k below N.
template <class Real, int N>
struct Roots {
    Real re[N] = {}, im[N] = {};

    constexpr Roots() {
        for (int k = 0; k < N; k++) {
            re[k] = Real(cosine_of_turn(k, N));
            im[k] = Real(cosine_of_turn(4 * k + N, 4 * N));
        }
    }
};

// The powers of the least primitive root, which run through every residue but 0.
template <int PRIME>
struct PrimitivePowers {
    int of[PRIME] = {1};

    constexpr PrimitivePowers() {
        for (int root = 2, order = 0; order < PRIME - 1; root++) {
            for (order = 1; (of[order] = of[order - 1] * root % PRIME) != 1; order++) {}
        }
    }
};

constexpr int least_prime_factor(int n) {
    int factor = 2;
    while (n % factor != 0) factor++;
    return factor;
}

// The factor that a DFT of n points splits off: a whole prime power if n has other primes, since
// coprime factors need no twiddle factors between them.
constexpr int first_factor(int n) {
    const int prime = least_prime_factor(n);
    int power = prime;
    while (n % (power * prime) == 0) power *= prime;
    return power < n ? power : prime == 2 && n > 4 ? 4 : prime;
}

// Bins k and N - k share the products of an odd DFT: they are `even` ∓ j·`odd`, where `even` sums
// (x[n] + x[N - n])·cos and `odd` sums (x[n] - x[N - n])·sin.
template <class Real>
struct BinPair {
    Complex<Real> even, odd;

    // `root` is exp(-2πj·nk/N).
    __device__ void add(Complex<Real> sum, Complex<Real> difference, Complex<Real> root) {
        even = {fma(sum.re, root.re, even.re), fma(sum.im, root.re, even.im)};
        odd = {fma(difference.re, -root.im, odd.re), fma(difference.im, -root.im, odd.im)};
    }

    __device__ Complex<Real> low() const { return even + odd.times_minus_j(); }
    __device__ Complex<Real> high() const { return even - odd.times_minus_j(); }
};

template <int N, class Real>
__device__ __forceinline__ void odd_dft(Complex<Real> (&x)[N]) {
    constexpr Roots<Real, N> ROOTS;
    const Complex<Real> first = x[0];
    Complex<Real> sums[N / 2], differences[N / 2];
#pragma unroll
    for (int n = 1; n <= N / 2; n++) {
        sums[n - 1] = x[n] + x[N - n];
        differences[n - 1] = x[n] - x[N - n];
        x[0] = x[0] + sums[n - 1];
    }
#pragma unroll
    for (int k = 1; k <= N / 2; k++) {
        BinPair<Real> pair = {first, {}};
#pragma unroll
        for (int n = 1; n <= N / 2; n++)
            pair.add(sums[n - 1], differences[n - 1], {ROOTS.re[n * k % N], ROOTS.im[n * k % N]});
        x[k] = pair.low();
        x[N - k] = pair.high();
    }
}

// In place, and in natural order.
template <int N, class Real>
__device__ __forceinline__ void dft(Complex<Real> (&x)[N]) {
    if constexpr (N == 2) {
        const Complex<Real> low = x[0];
        x[0] = low + x[1];
        x[1] = low - x[1];
    } else if constexpr (N > 2) {
        constexpr int A = first_factor(N);
        constexpr int B = N / A;
        if constexpr (B == 1) {
            odd_dft(x);
        } else {
            // Good and Thomas's index map for coprime factors, and Cooley and Tukey's for others.
            constexpr bool COPRIME = B % least_prime_factor(A) != 0;
            constexpr Roots<Real, N> ROOTS;
            Complex<Real> rows[A][B];
#pragma unroll
            for (int b = 0; b < B; b++) {
                Complex<Real> column[A];
#pragma unroll
                for (int a = 0; a < A; a++) column[a] = x[(B * a + (COPRIME ? A * b : b)) % N];
                dft(column);
#pragma unroll
                for (int a = 0; a < A; a++) {
                    const int k = COPRIME ? 0 : a * b;
                    rows[a][b] = k == 0       ? column[a]
                                 : 4 * k == N ? column[a].times_minus_j()
                                              : column[a] * Complex<Real>{ROOTS.re[k], ROOTS.im[k]};
                }
            }
#pragma unroll
            for (int a = 0; a < A; a++) dft(rows[a]);
#pragma unroll
            for (int k = 0; k < N; k++) x[k] = rows[k % A][COPRIME ? k % B : k / A];
        }
    }
}
