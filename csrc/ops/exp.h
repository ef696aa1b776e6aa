// Template over f32 and f64: exponentials.

// Adding this rounds to a multiple of 1 / 16, and leaves the count of sixteenths in the low bits.
#define SIXTEENTHS (ROUNDER / 16)
// Beyond this in either direction, exp is zero or infinite.
#define EXP_LIMIT BY_WIDTH(105, 750)

// 2^n * e^r, where n = shifted - SIXTEENTHS and |r| <= log(2) / 32.
INLINE T FN(exp_reduced)(T shifted, T r) {
    T power = FN(lookup)(TABLE(sixteenths), bits_of(shifted));
    T excess = madd(r * r, POLYNOMIAL(exp, r), r);
    return FN(scale)(madd(power, excess, power), shifted - SIXTEENTHS);
}

INLINE T FN(within)(T x, E limit) { return lesser_of(splat(limit), greater_of(splat(-limit), x)); }

INLINE T FN(exp)(T x) {
    x = FN(within)(x, EXP_LIMIT);
    T shifted = madd(x, splat(LOG2_E), splat(SIXTEENTHS)), n = shifted - SIXTEENTHS;
    T r = madd(n, splat(-TABLE(ln2)[1]), madd(n, splat(-TABLE(ln2)[0]), x));
    return FN(exp_reduced)(shifted, r);
}

INLINE T FN(exp2)(T x) {
    x = FN(within)(x, BY_WIDTH(152, 1080));
    T shifted = x + SIXTEENTHS;
    return FN(exp_reduced)(shifted, (x - (shifted - SIXTEENTHS)) * (E)LN_2);
}

INLINE T FN(expit)(T x) {
    T small = FN(exp)(-magnitude(x));
    return where(less(x, splat(0)), small, splat(1)) / (1 + small);
}

#undef TYPE
#undef W
