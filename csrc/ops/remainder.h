// Template over f32 and f64: Python's // and %, and C's fmod.

EACH_LANE_2(fmod_each, LIBM(fmod))

// While the quotient is small, a fused multiply-add gives the remainder exactly. The rounded quotient may be one too
// large, never too small.
INLINE T FN(fmod)(T a, T b) {
    T divisor = magnitude(b), quotient = FN(trunc)(magnitude(a) / divisor);
    T rest = madd(-quotient, divisor, magnitude(a));
    rest = where(less(rest, splat(0)), rest + divisor, rest);
    Mask rare = ~(less(quotient, splat(HAS_FMA ? FIRST_WITHOUT_FRACTION : 2)) & is_finite(b));
    return UNLESS(rare, FN(fmod_each)(a, b), with_sign(rest, a));
}

INLINE Mask FN(opposes)(T rest, T b) {
    return (less(rest, splat(0)) ^ less(b, splat(0))) & not_equal(rest, splat(0));
}

INLINE T FN(remainder)(T a, T b) {
    T rest = FN(fmod)(a, b);
    return with_sign(where(FN(opposes)(rest, b), rest + b, rest), b);
}

INLINE T FN(floor_divide)(T a, T b) {
    T rest = FN(fmod)(a, b);
    T quotient = (a - rest) / b - where(FN(opposes)(rest, b), splat(1), splat(0));
    T whole = FN(floor)(quotient);  // the quotient is whole but for rounding, so snap it to the nearest
    whole = where(greater(quotient - whole, splat(0.5)), whole + 1, whole);
    return where(equal(b, splat(0)), a / b, with_sign(whole, from_bits(bits_of(a) ^ bits_of(b))));
}

#undef TYPE
#undef W
