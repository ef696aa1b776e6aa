// Template over f32 and f64: hypot, cbrt and ldexp.

EACH_LANE_2(hypot_each, LIBM(hypot))

INLINE T FN(hypot)(T a, T b) {
    T squares = madd(a, a, b * b);
    Mask ordinary = greater(squares, splat(SMALLEST_NORMAL * FIRST_WITHOUT_FRACTION)) & less(squares, splat(INFINITE));
    Mask rare = ~(ordinary | equal(magnitude(a) + magnitude(b), splat(0)));
    return UNLESS(rare, FN(hypot_each)(a, b), FN(sqrt)(squares));
}

#ifdef LACKS_VECTOR_LIBRARY
INLINE T FN(cbrt_roughly)(T x) { return with_sign(FN(exp2)(FN(log2)(magnitude(x)) * (E)(1.0 / 3)), x); }
#else
LIBRARY_1(cbrt_roughly, cbrt)
#endif

// One step of Newton's method makes the root of a perfect cube exact.
INLINE T FN(cbrt)(T x) {
    T root = FN(cbrt_roughly)(x);
    T step = (x / (root * root) - root) * (E)(1.0 / 3);
    return where(is_nan(step), root, root + step);
}

#define LDEXP_OF_FLOATS(x, n) LIBM(ldexp)(x, (int)n)
EACH_LANE_2(ldexp_each, LDEXP_OF_FLOATS)

// n is a whole number.
INLINE T FN(ldexp)(T x, T n) {
    n = lesser_of(greater_of(n, splat(-3 * EXPONENT_BIAS)), splat(3 * EXPONENT_BIAS));
    Mask rare = greater_equal(magnitude(n), splat(EXPONENT_BIAS));
    return UNLESS(rare, FN(ldexp_each)(x, n), x * FN(power_of_two)(n));
}

#undef TYPE
#undef W
