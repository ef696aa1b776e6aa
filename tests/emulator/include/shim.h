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

#define SATURATING(name, Integer, lowest, highest) \
    static inline Integer __double2##name##_rz(double x) { \
        return x != x ? 0 : x <= (lowest) ? (lowest) : x >= (highest) ? (highest) : (Integer)x; \
    } \
    static inline Integer __float2##name##_rz(float x) { return __double2##name##_rz(x); }
SATURATING(int, int, -__INT_MAX__ - 1, __INT_MAX__)
SATURATING(uint, unsigned, 0, ~0u)
SATURATING(ll, long long, -__LONG_LONG_MAX__ - 1, __LONG_LONG_MAX__)
SATURATING(ull, unsigned long long, 0, ~0ull)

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
