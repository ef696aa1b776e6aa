// Template over f64 alone: gamma, digamma (psi), Hurwitz's zeta and the logarithm of beta.

INLINE Mask FN(is_pole)(T x) { return less_equal(x, splat(0)) & equal(FN(rint)(x), x); }

// sin(pi r) / pi, for |r| <= 1/2.
INLINE T FN(sin_pi)(T r) { return madd(r * (r * r), POLYNOMIAL(sin_pi, r * r), r); }

#if HAS_FMA

// Stirling's formula with its exponent in a pair of floats, so that a factorial that a float can hold comes out exact.
INLINE T FN(far_gamma)(T x) {
    x = lesser_of(splat(200), x);
    FN(pair) logarithm = FN(fine_log)(x), sum = FN(multiply_exactly)(x - 0.5, logarithm.high);
    sum.low = madd(x - 0.5, logarithm.low, sum.low) + TABLE(stirling_constant)[1];
    sum = FN(add_exactly)(FN(add_exactly)(sum, 0.5 - x), splat(TABLE(stirling_constant)[0]));
    sum = FN(add_exactly)(sum, FN(stirling_rest)(x));
    return FN(fine_exp)(sum);
}

// Whole steps lead from x to 1 + t, between 1 and 2.
INLINE T FN(near_gamma)(T x) {
    T t = x - FN(floor)(x), one = splat(1);
    T inverse = madd(madd(t, t, -t), LEADING_LAST(gamma, t - 0.5), one);
    T above = greater_of(one, x - 1) * greater_of(one, x - 2);
    return above / (inverse * lesser_of(one, x));
}

INLINE T FN(positive_gamma)(T x) {
    Mask is_near = less(x, splat(FAR_GAMMA));
    T far = any_lane((Mask)~is_near) ? FN(far_gamma)(x) : x;
    return any_lane(is_near) ? where(is_near, FN(near_gamma)(x), far) : far;
}

OUT_OF_LINE T FN(reflected_gamma)(T x, T mirrored) {
    T whole = FN(rint)(x), sine = FN(sin_pi)(x - whole);
    sine = where(equal(2 * FN(rint)(whole / 2), whole), sine, -sine);
    T value = where(FN(is_pole)(x), splat(NOT_A_NUMBER), -1 / (sine * x) / mirrored);
    return where(greater(x, splat(-0x1p-60)), 1 / x, value);
}

INLINE T FN(gamma)(T x) {
    T usual = FN(positive_gamma)(magnitude(x));
    return UNLESS(less_equal(x, splat(0)), FN(reflected_gamma)(x, usual), usual);
}

#else

EACH_LANE_1(gamma, WIDE_LIBM(tgamma))

#endif

INLINE T FN(positive_digamma)(T x) {
    T inverse = 1 / x, square = inverse * inverse;
    T far = FN(log)(x) + madd(square, POLYNOMIAL(far_digamma, square), -0.5 * inverse);
    Mask is_near = less(x, splat(FAR_GAMMA));
    if (!any_lane(is_near)) return far;
    T t = FN(beyond_one)(x), u = FN(away_from_poles)(t);
    T from_root = (t - TABLE(digamma_root)[0]) - TABLE(digamma_root)[1];
    T step = where(FN(is_stepped_up)(x), -inverse, splat(0));
    return where(is_near, madd(from_root, LEADING_LAST(digamma, u), step), far);
}

// digamma(1 - x) - pi cot(pi x). The two cancel at each root, of which the first has a polynomial of its own.
OUT_OF_LINE T FN(reflected_digamma)(T x, T mirrored) {
    T r = x - FN(rint)(x), from_root = (x - TABLE(negative_root)[0]) - TABLE(negative_root)[1];
    T value = mirrored - PI * FN(sin_pi)(0.5 - magnitude(r)) / FN(sin_pi)(r);
    T near_root = from_root * LEADING_LAST(negative_digamma, from_root);
    value = where(less(magnitude(from_root), splat(0.125)), near_root, value);
    return where(FN(is_pole)(x), splat(NOT_A_NUMBER), value);
}

INLINE T FN(psi)(T x) {
    Mask is_negative = less(x, splat(0));
    T usual = FN(positive_digamma)(where(is_negative, 1 - x, x));
    return UNLESS(is_negative, FN(reflected_digamma)(x, usual), usual);
}

INLINE T FN(inverse_power)(T x, T count) {
    T power = x;
    for (Mask more; any_lane(more = greater(count, splat(1))); count = count - 1) power = where(more, power * x, power);
    return 1 / power;
}

// Nine terms, and Euler and Maclaurin's formula for the rest. They are added from the smallest up.
OUT_OF_LINE T FN(positive_zeta)(T s, T q) {
    T far = q + 9, step = 1 / (far * far), sum = splat(0);
    UNROLLED for (int k = LENGTH(bernoulli) - 1; k >= 0; k--)
        sum = madd(sum, (s + (2 * k + 1)) * (s + (2 * k + 2)) * step, splat(TABLE(bernoulli)[k]));
    sum = FN(inverse_power)(far, s - 1) * (1 / (s - 1) + madd(sum * s, step, 0.5 / far));
    for (int k = 8; k >= 0; k--) sum = sum + FN(inverse_power)(q + k, s);
    return sum;
}

// The terms on each side of zero are summed apart.
OUT_OF_LINE T FN(negative_zeta)(T s, T q) {
    T below = FN(positive_zeta)(s, FN(ceil)(q) - q) - FN(positive_zeta)(s, 1 - q);
    T sum = FN(positive_zeta)(s, q - FN(floor)(q)) + where(equal(2 * FN(rint)(s / 2), s), below, -below);
    return where(FN(is_pole)(q), splat(INFINITE), sum);
}

// The sum of (q + k)^-s from k = 0, for a small whole s >= 2.
INLINE T FN(zeta)(T s, T q) {
    T usual = FN(positive_zeta)(s, q);
    return UNLESS(less_equal(q, splat(0)), FN(negative_zeta)(s, q), usual);
}

OUT_OF_LINE T FN(shared_gammaln)(T x) { return FN(gammaln)(x); }

// For p <= q. Where Stirling's formula holds for q and p + q, its large terms are cancelled on paper.
OUT_OF_LINE T FN(ordered_betaln)(T p, T q) {
    T sum = p + q, value = sum;
    Mask is_far = greater_equal(lesser_of(q, sum), splat(FAR_GAMMA)), are_far = greater_equal(p, splat(FAR_GAMMA));
    T of_p = any_lane((Mask)~are_far) ? FN(shared_gammaln)(p) : p;
    if (any_lane(is_far)) {
        T ratio = p / q, growth = FN(log1p)(ratio), log_q = FN(log)(q);
        T rest = FN(stirling_rest)(q) - FN(stirling_rest)(sum);
        value = madd(-p, log_q, of_p) + (madd(0.5 - sum, growth, p) + rest);
        if (any_lane(are_far)) {
            rest = madd(log_q, splat(-0.5), rest + FN(stirling_rest)(p) + 0.5 + TABLE(stirling_constant)[0]);
            value = where(are_far, madd(p - 0.5, FN(log)(ratio) - growth, madd(-q, growth, rest)), value);
        }
        value = where(is_inf(q), (p - p) - p * q, value);
    }
    if (!any_lane((Mask)~is_far)) return value;
    return where(is_far, value, of_p + (FN(shared_gammaln)(q) - FN(shared_gammaln)(sum)));
}

// Poles above and below the line may cancel.
OUT_OF_LINE T FN(betaln_at_pole)(T p, T q) {
    T mirrored = 1 - (p + q), limit = FN(ordered_betaln)(lesser_of(mirrored, q), greater_of(mirrored, q));
    Mask cancel = greater(q, splat(0)) & FN(is_pole)(-q) & FN(is_pole)(p + q) & is_finite(p);
    return where(cancel, limit, splat(INFINITE));
}

INLINE T FN(betaln)(T a, T b) {
    T p = FN(minimum)(a, b), q = FN(maximum)(a, b), usual = FN(ordered_betaln)(p, q);
    return UNLESS(FN(is_pole)(a) | FN(is_pole)(b), FN(betaln_at_pole)(p, q), usual);
}

#undef TYPE
#undef W
