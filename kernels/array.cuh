// Reads and writes arrays of any layout. `Plane`, `Reader` and `Writer` mirror structs in
// src/device/cuda/compile/operands.rs.
#pragma once
#include "complex.cuh"

struct Plane {
    char* first;
    Index row_stride, column_stride, page_stride;  // in bytes

    __device__ void move(Index column, Index page) {
        first += column * column_stride + page * page_stride;
    }

    // With DENSE the stride is a constant, which the compiler folds into each instruction's offset.
    template <class Item, bool DENSE>
    __device__ Item* at(Index row) const {
        return reinterpret_cast<Item*>(first + row * (DENSE ? Index(sizeof(Item)) : row_stride));
    }
};

// The built-in type that moves this many bytes at once.
template <int BYTES> struct Bits;
template <> struct Bits<1> { using Type = char; };
template <> struct Bits<2> { using Type = short; };
template <> struct Bits<4> { using Type = int; };
template <> struct Bits<8> { using Type = int2; };
template <> struct Bits<16> { using Type = int4; };

// A STREAMED item is the first to leave the caches, which keeps a kernel's intermediate in L2.
template <bool STREAMED, class Item>
__device__ Item read_item(const Item* at) {
    if constexpr (STREAMED) {
        const auto bits = __ldcs(reinterpret_cast<const typename Bits<sizeof(Item)>::Type*>(at));
        Item item;
        memcpy(&item, &bits, sizeof(Item));
        return item;
    } else {
        return *at;
    }
}

template <bool STREAMED, class Item>
__device__ void write_item(Item* at, Item item) {
    if constexpr (STREAMED) {
        typename Bits<sizeof(Item)>::Type bits;
        memcpy(&bits, &item, sizeof(Item));
        __stcs(reinterpret_cast<decltype(bits)*>(at), bits);
    } else {
        *at = item;
    }
}

enum Parts { REAL, PAIRED, SPLIT };

// Gives any stored type as Complex<Real>. Integers arrive as they were recorded and are converted
// here.
template <class Real_, class Stored, Parts PARTS, bool DENSE, bool SCALED, bool STREAMED>
struct Reader {
    using Real = Real_;
    Plane re, im;
    double scale, offset;
    Index rows;

    // The same array, with row 0 of this column and page as its origin.
    __device__ Reader column(Index column, Index page) const {
        Reader moved = *this;
        moved.re.move(column, page);
        moved.im.move(column, page);
        return moved;
    }

    // `count` rows from `first` on.
    __device__ Reader part(Index first, Index count) const {
        Reader moved = *this;
        moved.re.first += first * re.row_stride;
        moved.im.first += first * im.row_stride;
        moved.rows = count;
        return moved;
    }

    __device__ Complex<Real> operator[](Index row) const {
        if constexpr (PARTS == PAIRED) {
            Complex<Stored> pair = read_item<STREAMED>(re.at<Complex<Stored>, DENSE>(row));
            return {convert(pair.re), convert(pair.im)};
        }
        return {convert(read_item<STREAMED>(re.at<Stored, DENSE>(row))),
                PARTS == SPLIT ? convert(read_item<STREAMED>(im.at<Stored, DENSE>(row))) : Real(0)};
    }

    __device__ Complex<Real> or_zero(Index row) const {
        return row >= 0 && row < rows ? (*this)[row] : Complex<Real>{};
    }

    // Asks for some of the rows to be brought into L2, without waiting for them. One thread's call
    // is enough.
    __device__ void prefetch(Index first, int count) const {
#if __CUDA_ARCH__ >= 900
        if constexpr (DENSE && PARTS == PAIRED) {
            // The instruction takes whole 16-byte units, so the range is rounded inwards.
            const Index start = Index(re.at<Complex<Stored>, true>(first));
            const int skipped = -int(start) & 15;
            const int bytes = (count * int(2 * sizeof(Stored)) - skipped) & ~15;
            if (bytes > 0)
                asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(start + skipped),
                             "r"(bytes));
        }
#endif
    }

private:
    __device__ Real convert(Stored part) const {
        if constexpr (!SCALED) return Real(part);
        // Single precision cannot hold wider integers before their offset is gone.
        else if constexpr (sizeof(Stored) > 2) return Real((double(part) - offset) * scale);
        else return (Real(part) - Real(offset)) * Real(scale);
    }
};

// Stores Function of each complex value it is given.
template <class Real, class Function, Parts PARTS, bool DENSE, bool STREAMED>
struct Writer {
    Plane re, im;
    double threshold;

    __device__ Writer column(Index column, Index page) const {
        Writer moved = *this;
        moved.re.move(column, page);
        moved.im.move(column, page);
        return moved;
    }

    __device__ void store(Index row, Complex<Real> z) const {
        auto value = Function::of(z, threshold);
        if constexpr (PARTS == SPLIT) {
            write_item<STREAMED>(re.at<Real, DENSE>(row), value.re);
            write_item<STREAMED>(im.at<Real, DENSE>(row), value.im);
        } else {
            write_item<STREAMED>(re.at<decltype(value), DENSE>(row), value);
        }
    }
};

// The functions that a Writer can store.

struct Identity {
    template <class Real>
    __device__ static Complex<Real> of(Complex<Real> z, double) {
        return z;
    }
};

struct Power {
    template <class Real>
    __device__ static Real of(Complex<Real> z, double) {
        return z.power();
    }
};

struct Magnitude {
    template <class Real>
    __device__ static Real of(Complex<Real> z, double) {
        // The square of a large or a tiny magnitude is out of range, and hypot is too slow for the
        // rest.
        Real power = z.power();
        return power > Real(1e-30) && power < Real(1e30) ? power * rsqrt(power) : out_of_range(z);
    }

    template <class Real>
    __device__ __noinline__ static Real out_of_range(Complex<Real> z) {
        return hypot(z.re, z.im);
    }
};

struct Db {
    template <class Real>
    __device__ static Real of(Complex<Real> z, double) {
        return Real(20) * log10(Magnitude::of(z, 0));
    }
};

template <class Function>
struct Above {
    template <class Real>
    __device__ static bool of(Complex<Real> z, double threshold) {
        return Function::of(z, 0) > threshold;
    }
};
