// Template over f32 and f64: what floats need from the device, beyond operators.

#define LIBM(name) BY_WIDTH(name##f, name)

INLINE T FN(absolute)(T x) { return LIBM(fabs)(x); }
INLINE T FN(copysign)(T x, T sign) { return LIBM(copysign)(x, sign); }
INLINE Mask FN(isnan)(T x) { return x != x; }
INLINE Mask FN(isinf)(T x) { return magnitude(x) == (E)INFINITE; }
INLINE Mask FN(isfinite)(T x) { return magnitude(x) < (E)INFINITE; }
INLINE Mask FN(has_bit)(T x, int bit) { return bits_of(x).value >> bit & 1; }

// NaN in either operand passes on, and a tie gives b.
INLINE T FN(minimum)(T a, T b) { return a != a || a < b ? a : b; }
INLINE T FN(maximum)(T a, T b) { return a != a || a > b ? a : b; }

INLINE T FN(fma)(T a, T b, T c) { return LIBM(fma)(a, b, c); }
INLINE T FN(sqrt)(T x) { return LIBM(sqrt)(x); }
INLINE T FN(rint)(T x) { return LIBM(rint)(x); }
INLINE T FN(floor)(T x) { return LIBM(floor)(x); }
INLINE T FN(ceil)(T x) { return LIBM(ceil)(x); }
INLINE T FN(trunc)(T x) { return LIBM(trunc)(x); }

#undef TYPE
#undef W
