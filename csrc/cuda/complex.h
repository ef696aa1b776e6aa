// The complex functions that ops/ leaves to a library. Here that is the Thrust that comes with CuPy.
#pragma once

#include <cupy/complex.cuh>

// No type is wider than double.
#define WIDE_COMPLEX thrust::complex<double>
#define WIDE_LIBM(name) library_##name

static __device__ inline WIDE_COMPLEX operator/(int a, WIDE_COMPLEX b) { return WIDE_COMPLEX(a) / b; }
static __device__ inline double library_creal(WIDE_COMPLEX z) { return z.real(); }

#define library_cexp thrust::exp
#define library_clog thrust::log
#define library_cpow thrust::pow
#define library_csqrt thrust::sqrt
#define library_csin thrust::sin
#define library_ccos thrust::cos
#define library_ctan thrust::tan
#define library_csinh thrust::sinh
#define library_ccosh thrust::cosh
#define library_ctanh thrust::tanh
#define library_casin thrust::asin
#define library_cacos thrust::acos
#define library_catan thrust::atan
#define library_casinh thrust::asinh
#define library_cacosh thrust::acosh
#define library_catanh thrust::atanh

#define THROUGH_LIBRARY(name, parameters, expression) \
    OUT_OF_LINE T FN(name) parameters { \
        const auto value = expression; \
        return {(Real)value.real(), (Real)value.imag()}; \
    }
#define WIDENED(z) WIDE_COMPLEX(z.re, z.im)
#define COMPLEX_LIBRARY_1(name, c_name) \
    THROUGH_LIBRARY(name, (T a), library_##c_name(thrust::complex<Real>(a.re, a.im)))
#define WIDE_COMPLEX_LIBRARY_1(name, c_name) THROUGH_LIBRARY(name, (T a), library_##c_name(WIDENED(a)))
#define WIDE_COMPLEX_LIBRARY_2(name, function) THROUGH_LIBRARY(name, (T a, T b), function(WIDENED(a), WIDENED(b)))
