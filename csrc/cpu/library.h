// Macros that define a function on vectors by way of the C library.
#pragma once

#define LIBM(name) BY_WIDTH(__builtin_##name##f, __builtin_##name)

// Defines FN(name), which calls a scalar function on each lane.
#define EACH_LANE_1(name, function) \
    OUT_OF_LINE T FN(name)(T x) { \
        for (int lane = 0; lane < W; lane++) x[lane] = function(x[lane]); \
        return x; \
    }
#define EACH_LANE_2(name, function) \
    OUT_OF_LINE T FN(name)(T a, T b) { \
        for (int lane = 0; lane < W; lane++) a[lane] = function(a[lane], b[lane]); \
        return a; \
    }

// LIBRARY_1(arcsinh, asinh) defines FN(arcsinh) as C's asinh: glibc's vector form where there is one.
#define LIBRARY_1(name, c_name) JOIN(LIBRARY_, FORM)(1, name, c_name, "v", (T))
#define LIBRARY_2(name, c_name) JOIN(LIBRARY_, FORM)(2, name, c_name, "vv", (T, T))

#define LIBRARY_SCALAR(arity, name, c_name, letters, parameters) EACH_LANE_##arity(name, LIBM(c_name))
#define LIBRARY_SSE(...) LIBMVEC("b", __VA_ARGS__)
#define LIBRARY_AVX2(...) LIBMVEC("d", __VA_ARGS__)
#define LIBRARY_AVX512(...) LIBMVEC("e", __VA_ARGS__)
#define LIBMVEC(isa, arity, name, c_name, letters, parameters) \
    T FN(name) parameters __asm__("_ZGV" isa "N" QUOTE(W) letters "_" #c_name BY_WIDTH("f", "")) __attribute__((const));

// Before glibc 2.35, libmvec had only functions that ops/ defines for itself.
#if defined(__x86_64__) && NF_LIBMVEC >= 35
#define FORM NAME(FORM_, BITS, W)
#define FORM_32x2 SCALAR
#define FORM_32x4 SSE
#define FORM_64x2 SSE
#define FORM_32x8 AVX2
#define FORM_64x4 AVX2
#define FORM_32x16 AVX512
#define FORM_64x8 AVX512
#else
#define FORM SCALAR
#endif

// Complex functions, at the operands' precision or a wider one.
#define C_COMPLEX BY_WIDTH(float, double) _Complex
#define WIDE_COMPLEX BY_WIDTH(double, long double) _Complex
#define WIDE_LIBM(name) BY_WIDTH(__builtin_##name, __builtin_##name##l)
#define EACH_COMPLEX_LANE(name, parameters, Working, expression) \
    OUT_OF_LINE T FN(name) parameters { \
        for (int lane = 0; lane < W; lane++) { \
            Working value = expression; \
            a.re[lane] = __real__ value; \
            a.im[lane] = __imag__ value; \
        } \
        return a; \
    }
#define LANE_OF(z) __builtin_complex(z.re[lane], z.im[lane])
#define COMPLEX_LIBRARY_1(name, c_name) EACH_COMPLEX_LANE(name, (T a), C_COMPLEX, LIBM(c_name)(LANE_OF(a)))
#define WIDE_COMPLEX_LIBRARY_1(name, c_name) EACH_COMPLEX_LANE(name, (T a), WIDE_COMPLEX, WIDE_LIBM(c_name)(LANE_OF(a)))
#define WIDE_COMPLEX_LIBRARY_2(name, function) \
    EACH_COMPLEX_LANE(name, (T a, T b), WIDE_COMPLEX, function(LANE_OF(a), LANE_OF(b)))
