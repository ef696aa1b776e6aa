// Template over f32 and f64: x^y = exp(y log x).
//
// The exponential magnifies an error in its argument, so the logarithm is carried as a pair of floats. That also makes
// the result nearly always correctly rounded, which glibc's vector form is not: 10.0**-4 must be 0.0001.

#if HAS_FMA

// The number high + low, where low is far the smaller.
typedef struct { T high, low; } FN(pair);
#define Pair FN(pair)

// sum + term, with the rounding error moved to the low part. The sum must be zero or the larger.
INLINE Pair FN(add_exactly)(Pair sum, T term) {
    T high = sum.high + term;
    return NEW(Pair){high, sum.low + ((sum.high - high) + term)};
}

INLINE Pair FN(multiply_exactly)(T a, T b) { return NEW(Pair){a * b, madd(a, b, -(a * b))}; }

// With x = m 2^e and c a twentieth near m, log x = e log 2 + log c + log(1 + r), where 1 + r = m / c.
INLINE Pair FN(fine_log)(T x) {
    T e, m = FN(split_exponent)(x, &e);
    Unsigned c = bits_of(madd(m, splat(20), splat(ROUNDER)));
    Pair ratio = FN(multiply_exactly)(m, FN(lookup)(TABLE(twentieths), c));
    T r = ratio.high - 1;
    Pair square = FN(multiply_exactly)(r, r * (E)-0.5);

    Pair sum = {
        madd(e, splat(TABLE(fine_ln2)[0]), FN(lookup)(TABLE(twentieths) + 16, c)),
        madd(e, splat(TABLE(fine_ln2)[1]), FN(lookup)(TABLE(twentieths) + 32, c)),
    };
    sum = FN(add_exactly)(FN(add_exactly)(sum, r), square.high);
    T slight = madd(ratio.low, madd(r, r - 1, splat(1)), square.low);  // the factor is the slope, 1 / (1 + r)
    T low = madd(r * r * r, POLYNOMIAL(fine_log, r), sum.low + slight);
    return FN(add_exactly)(NEW(Pair){sum.high, splat(-0.0)}, low);
}

// e^x / 2^floor(n).
INLINE Pair FN(unscaled_exp)(Pair x, T *exponent) {
    T shifted = madd(x.high, splat(LOG2_E), splat(SIXTEENTHS)), n = shifted - SIXTEENTHS;
    T high = madd(n, splat(-TABLE(fine_ln2)[0]), x.high), low = madd(n, splat(-TABLE(fine_ln2)[1]), x.low);
    T r = high + low;
    T power = FN(lookup)(TABLE(sixteenths), bits_of(shifted));
    T error = FN(lookup)(TABLE(sixteenths_error), bits_of(shifted));

    T rest = madd(r * r, POLYNOMIAL(fine_exp, r), low + madd(error, r, error));
    T leading = madd(power, high, power), lost = madd(power, high, power - leading);
    *exponent = n;
    return NEW(Pair){leading, madd(power, rest, lost)};
}

// As FN(exp), but only the last addition rounds at working precision.
INLINE T FN(fine_exp)(Pair x) {
    T n;
    Pair unscaled = FN(unscaled_exp)(x, &n);
    return FN(scale)(unscaled.high + unscaled.low, n);
}

// Negative, zero, infinite and NaN operands, and results far out of range. `usual` is |x|^y where `in_range`.
OUT_OF_LINE T FN(special_power)(T x, T y, T usual, Mask in_range) {
    T growth = y * (magnitude(x) - 1);
    T size = where(in_range, usual, where(greater(growth, splat(0)), splat(INFINITE), splat(0)));
    size = where(equal(x, splat(-1)), splat(1), size);

    Mask whole = equal(FN(rint)(y), y), odd = whole & not_equal(2 * FN(rint)(y / 2), y);
    Mask undefined = is_nan(x) | is_nan(y) | (less(x, splat(0)) & is_finite(x) & ~whole);
    T result = where(undefined, splat(NOT_A_NUMBER), where(odd, with_sign(size, x), size));
    return where(equal(x, splat(1)) | equal(y, splat(0)), splat(1), result);
}

INLINE T FN(power)(T x, T y) {
    Pair logarithm = FN(fine_log)(magnitude(x)), product = FN(multiply_exactly)(y, logarithm.high);
    T usual = FN(fine_exp)(NEW(Pair){product.high, madd(y, logarithm.low, product.low)});
    Mask in_range = less(magnitude(product.high), splat(EXP_LIMIT));
    return UNLESS(~in_range | less(x, splat(0)), FN(special_power)(x, y, usual, in_range), usual);
}

#undef Pair

#else

EACH_LANE_2(power, LIBM(pow))

#endif

#undef TYPE
#undef W
