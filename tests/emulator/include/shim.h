// CUDA's words for a host compiler. A thread is a fiber of fibers.cpp, and the math library is the host's.
#pragma once

#define __global__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(threads, blocks)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define memcpy __builtin_memcpy

struct Dimensions { unsigned x, y; };

extern "C" {
extern Dimensions threadIdx, blockIdx, blockDim;
void __syncthreads();
void __syncwarp(unsigned mask);
unsigned __shfl_sync(unsigned mask, unsigned value, int source, int width);

// math.h takes longer to parse than a kernel.
#define MATH(name) float name##f(float); double name(double);
#define MATH_2(name, Single, Double) float name##f(float, Single); double name(double, Double);
MATH(fabs) MATH(sqrt) MATH(rint) MATH(floor) MATH(ceil) MATH(trunc) MATH(cbrt) MATH(exp) MATH(expm1) MATH(log)
MATH(log1p) MATH(sin) MATH(cos) MATH(tan) MATH(asin) MATH(acos) MATH(atan) MATH(sinh) MATH(cosh) MATH(tanh)
MATH(asinh) MATH(acosh) MATH(atanh) MATH(erf) MATH(erfc) MATH(lgamma)
MATH_2(copysign, float, double) MATH_2(atan2, float, double) MATH_2(hypot, float, double) MATH_2(fmod, float, double)
MATH_2(ldexp, int, int) MATH_2(frexp, int *, int *)
float fmaf(float, float, float);
double fma(double, double, double);
}

static inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

// As PTX's cvt: NaN gives 0 from a float to 32 bits, and otherwise just the top bit.
#define SATURATING(name, Integer, lowest, highest) \
    static inline Integer __double2##name##_rz(double x) { \
        if (x != x) return 1ull << (8 * sizeof(Integer) - 1); \
        return x <= (lowest) ? (lowest) : x >= (highest) ? (highest) : (Integer)x; \
    } \
    static inline Integer __float2##name##_rz(float x) { \
        return x != x && sizeof(Integer) == 4 ? 0 : __double2##name##_rz(x); \
    }
SATURATING(int, int, -__INT_MAX__ - 1, __INT_MAX__)
SATURATING(uint, unsigned, 0, ~0u)
SATURATING(ll, long long, -__LONG_LONG_MAX__ - 1, __LONG_LONG_MAX__)
SATURATING(ull, unsigned long long, 0, ~0ull)

// One thread runs at a time, so the others get a turn between its reading a word and its swapping it.
extern "C" void let_others_run();
#define ATOMIC(name, Type, update) \
    static inline Type atomic##name(Type *p, Type v) { \
        const Type old = *p; \
        *p = update; \
        return old; \
    }
#define ATOMIC_EXTREMES(Type) ATOMIC(Max, Type, old < v ? v : old) ATOMIC(Min, Type, v < old ? v : old)
ATOMIC(Add, float, old + v) ATOMIC(Add, double, old + v)
ATOMIC(Add, unsigned, old + v) ATOMIC(Add, unsigned long long, old + v)
ATOMIC_EXTREMES(int) ATOMIC_EXTREMES(unsigned) ATOMIC_EXTREMES(long long) ATOMIC_EXTREMES(unsigned long long)
template <class Bits> Bits atomicCAS(Bits *p, Bits expected, Bits wanted) {
    let_others_run();
    const Bits old = *p;
    if (old == expected) *p = wanted;
    return old;
}

// The three instructions that the headers write as PTX.
static inline float single_from_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
template <class Real> unsigned short half_from(Real x) { return __builtin_bit_cast(unsigned short, (_Float16)x); }

template <class A> struct Member { A a; };  // a reference takes the room of a pointer

// Calls a kernel with arguments as the driver takes them: an array of pointers to their bytes.
template <class A, class B, class C> void call_kernel(void (*kernel)(A, B, C), void **arguments) {
    kernel(*(A *)arguments[0], *(B *)arguments[1], *(C *)arguments[2]);
}

template <class A, class B, class C> void call_kernel(void (*kernel)(A &, B, C), void **arguments) {
    kernel(**(A **)arguments[0], *(B *)arguments[1], *(C *)arguments[2]);
}

template <class A, class B, class C> long argument_size(void (*)(A, B, C), int position) {
    const long sizes[] = {sizeof(Member<A>), sizeof(B), sizeof(C)};
    return sizes[position];
}
