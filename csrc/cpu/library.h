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

// log |gamma(x)| in double, for a negative x. Plain lgamma would have every thread write the sign to one global.
#ifdef _WIN32
#define lgamma_r(x, sign) __builtin_lgamma(x)  // which keeps no sign there
#else
double lgamma_r(double, int *);
#endif
#define NEGATIVE_LOG_GAMMA(x) (x < 0 && x > -INFINITE ? lgamma_r(x, &(int){0}) : x)

// LIBRARY_1(arcsinh, asinh) defines FN(arcsinh) as C's asinh: glibc's vector form where there is one.
#define LIBRARY_1(name, c_name) JOIN(LIBRARY_, FORM)(1, name, c_name, "v")
#define LIBRARY_2(name, c_name) JOIN(LIBRARY_, FORM)(2, name, c_name, "vv")

#define LIBRARY_SCALAR(arity, name, c_name, letters) EACH_LANE_##arity(name, LIBM(c_name))

// glibc's forms for different widths round differently. So that a value does not depend on the kernel that computes
// it, a vector that fills only part of a register is repeated to fill all of it.
#define LIBRARY_IN_REGISTERS(arity, name, c_name, letters) \
    Register FN(name##_in_full)(OPERANDS_##arity(Register)) \
        __asm__("_ZGV" ISA_LETTER "N" QUOTE(REGISTER_LANES) letters "_" #c_name BY_WIDTH("f", "")) \
        __attribute__((const)); \
    INLINE T FN(name)(OPERANDS_##arity(T)) { \
        const Register result = FN(name##_in_full)(REPEATED_##arity); \
        return *(const T *)&result; \
    }
#define OPERANDS_1(Type) Type a
#define OPERANDS_2(Type) Type a, Type b
#define REPEATED_1 REPEATED(a)
#define REPEATED_2 REPEATED(a), REPEATED(b)
#if __has_builtin(__builtin_shufflevector)
#define REPEATED(x) __builtin_shufflevector(x, x, JOIN(EACH_OF_, REGISTER_LANES)(WRAPPED, 0))
#define WRAPPED(lane) (lane % W)
#else
#define REPEATED(x) ({ Register all; UNROLLED for (int k = 0; k < REGISTER_LANES; k++) all[k] = x[k % W]; all; })
#endif

#define Register JOIN(register_f, BITS)
typedef f32 register_f32 __attribute__((vector_size(MACHINE_BITS / 8)));
typedef f64 register_f64 __attribute__((vector_size(MACHINE_BITS / 8)));
#if HAS_AVX512
#define ISA_LETTER "e"
#define REGISTER_LANES BY_WIDTH(16, 8)
#elif HAS_AVX2
#define ISA_LETTER "d"
#define REGISTER_LANES BY_WIDTH(8, 4)
#else
#define ISA_LETTER "b"
#define REGISTER_LANES BY_WIDTH(4, 2)
#endif

#if NF_LIBMVEC
#define FORM IN_REGISTERS
#else
#define FORM SCALAR
#define LACKS_VECTOR_LIBRARY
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
#ifndef _WIN32
#define COMPLEX_LIBRARY_1(name, c_name) EACH_COMPLEX_LANE(name, (T a), C_COMPLEX, LIBM(c_name)(LANE_OF(a)))
#define WIDE_COMPLEX_LIBRARY_1(name, c_name) EACH_COMPLEX_LANE(name, (T a), WIDE_COMPLEX, WIDE_LIBM(c_name)(LANE_OF(a)))
#else
// Several of Microsoft's are wrong on their branch cuts, so NumPy has its own. backends/cpu/numpy_calls.py puts the
// address of each one's loop, and that loop's last argument, in a variable.
OUT_OF_LINE double _Complex by_numpy(void *const loop[2], double _Complex z) {
    double _Complex result;
    ((void (*)(void **, i64 *, i64 *, void *))loop[0])((void *[]){&z, &result}, (i64[]){1}, (i64[]){16, 16}, loop[1]);
    return result;
}
#define COMPLEX_LIBRARY_1(name, c_name) \
    void *numpy_##c_name[2]; \
    EACH_COMPLEX_LANE(name, (T a), WIDE_COMPLEX, by_numpy(numpy_##c_name, LANE_OF(a)))
#define WIDE_COMPLEX_LIBRARY_1 COMPLEX_LIBRARY_1
#endif
#define WIDE_COMPLEX_LIBRARY_2(name, function) \
    EACH_COMPLEX_LANE(name, (T a, T b), WIDE_COMPLEX, function(LANE_OF(a), LANE_OF(b)))
