// Template over f32 and f64: the logarithms in likelihoods.

// The odds less one keep their digits near 1/2. They overflow only where 1 - p is 1, or outside (0, 1).
INLINE T FN(logit)(T p) {
    T lean = 2 * p - 1, lesser = lesser_of(1 - p, p), usual = FN(log1p)(magnitude(lean) / lesser);
    return with_sign(UNLESS(less(lesser, splat(SMALLEST_NORMAL)), FN(log)(lesser), usual), lean);
}

INLINE T FN(log_expit)(T x) { return -(greater_of(splat(0), -x) + FN(log1p)(FN(exp)(-magnitude(x)))); }

INLINE T FN(unless_zero)(T x, T y, T product) { return where(equal(x, splat(0)) & ~is_nan(y), splat(0), product); }
INLINE T FN(xlogy)(T x, T y) { return FN(unless_zero)(x, y, x * FN(log)(y)); }
INLINE T FN(xlog1py)(T x, T y) { return FN(unless_zero)(x, y, x * FN(log1p)(y)); }

#undef TYPE
#undef W
