// Template over f32 and f64: arithmetic and functions on pairs of floats, which have ten bits or more to spare.
// Complex functions are made of these, and round once. The operands must be far from the ends of the range.

#if HAS_FMA

#define Pair FN(pair)

INLINE Pair FN(paired)(T x) { return NEW(Pair){x, splat(0)}; }
INLINE Pair FN(scaled_pair)(Pair a, T power_of_two) { return NEW(Pair){a.high * power_of_two, a.low * power_of_two}; }
INLINE Pair FN(negated)(Pair a) { return NEW(Pair){-a.high, -a.low}; }
INLINE Pair FN(either)(Mask mask, Pair a, Pair b) {
    return NEW(Pair){where(mask, a.high, b.high), where(mask, a.low, b.low)};
}

// Its high part is the plain sum of the high parts, so after a cancellation the low part may be the larger.
INLINE Pair FN(loose_sum)(Pair a, Pair b) {
    T high = a.high + b.high, from_b = high - a.high;
    return NEW(Pair){high, (a.high - (high - from_b)) + (b.high - from_b) + (a.low + b.low)};
}

// Its high part is the rounded value.
INLINE Pair FN(tight)(Pair a) { return FN(add_exactly)(NEW(Pair){a.high, splat(-0.0)}, a.low); }
INLINE Pair FN(plus)(Pair a, Pair b) { return FN(tight)(FN(loose_sum)(a, b)); }
INLINE Pair FN(minus)(Pair a, Pair b) { return FN(plus)(a, FN(negated)(b)); }

INLINE Pair FN(times_float)(Pair a, T b) {
    Pair product = FN(multiply_exactly)(a.high, b);
    return NEW(Pair){product.high, madd(a.low, b, product.low)};
}

INLINE Pair FN(times)(Pair a, Pair b) {
    Pair product = FN(times_float)(a, b.high);
    return NEW(Pair){product.high, madd(a.high, b.low, product.low)};
}

INLINE Pair FN(over)(Pair a, Pair b) {
    T high = a.high / b.high;
    return NEW(Pair){high, madd(-high, b.low, madd(-high, b.high, a.high) + a.low) / b.high};
}

INLINE Pair FN(root)(Pair a) {
    T high = FN(sqrt)(a.high);
    return NEW(Pair){high, (madd(-high, high, a.high) + a.low) / greater_of(high + high, splat(SMALLEST_NORMAL))};
}

// a^2 + b^2
INLINE Pair FN(squares)(Pair a, T b) { return FN(plus)(FN(times)(a, a), FN(multiply_exactly)(b, b)); }

INLINE Pair FN(pair_log)(Pair a) {
    Pair logarithm = FN(fine_log)(a.high);
    return FN(plus)(logarithm, FN(paired)(a.low / a.high));
}

INLINE Pair FN(pair_log1p)(Pair a) { return FN(pair_log)(FN(plus)(FN(paired)(splat(1)), a)); }

INLINE Pair FN(pair_exp)(T x) {
    T n;
    Pair unscaled = FN(tight)(FN(unscaled_exp)(FN(paired)(FN(within)(x, EXP_LIMIT)), &n));
    return NEW(Pair){FN(scale)(unscaled.high, n), FN(scale)(unscaled.low, n)};
}

// The angle of the point (x, y), for y >= 0. Within an eighth of a turn, it starts from the nearest slope k / 15.
INLINE Pair FN(pair_angle)(Pair y, Pair x) {
    const Pair quarter_turn = {splat(TABLE(half_pi)[0]), splat(TABLE(half_pi)[1])};
    Mask is_left = less(x.high, splat(0));
    x = FN(either)(is_left, FN(negated)(x), x);
    Mask is_steep = greater(y.high, x.high);
    Pair rise = FN(either)(is_steep, x, y), run = FN(either)(is_steep, y, x);
    Unsigned k = bits_of(madd(rise.high / run.high, splat(15), splat(ROUNDER)));
    T slope = FN(lookup)(TABLE(fifteenths), k);
    Pair t = FN(over)(FN(minus)(rise, FN(times_float)(run, slope)), FN(plus)(run, FN(times_float)(rise, slope)));
    T z = t.high * t.high;
    t.low = madd(t.high * z, POLYNOMIAL(fine_arctan, z), madd(-z, t.low, t.low));
    Pair angle = FN(plus)(NEW(Pair){FN(lookup)(TABLE(fifteenths) + 16, k), FN(lookup)(TABLE(fifteenths) + 32, k)}, t);
    T quarters = where(is_steep, splat(1), where(is_left, splat(2), splat(0)));
    return FN(plus)(FN(scaled_pair)(quarter_turn, quarters), FN(either)(is_steep ^ is_left, FN(negated)(angle), angle));
}

// These have a bit or two to spare, for an angle that is not far; see trigonometry.h.
INLINE void FN(pair_sin_cos)(Pair angle, Pair *sine, Pair *cosine) {
    T quadrant = madd(angle.high, splat(2 / PI), splat(ROUNDER)), n = quadrant - ROUNDER;
    Pair near = {madd(n, splat(-TABLE(half_pi)[0]), angle.high), madd(n, splat(-TABLE(half_pi)[2]), angle.low)};
    Pair r = FN(plus)(near, FN(multiply_exactly)(n, splat(-TABLE(half_pi)[1])));
    Pair square = FN(times)(r, r);
    T z = square.high, slight = madd(z * z, POLYNOMIAL(fine_cos, z), square.low * (E)-0.5);
    Pair c = FN(add_exactly)(NEW(Pair){splat(1), slight}, z * (E)-0.5);
    Pair s = {r.high, madd(r.high * z, LEADING_LAST(sin, z), r.low * c.high)};
    c = FN(tight)(c), s = FN(tight)(s);
    Mask odd = FN(has_bit)(quadrant, 0);
    T sign = where(FN(has_bit)(quadrant, 1), splat(-1), splat(1));
    *sine = FN(scaled_pair)(FN(either)(odd, c, s), sign);
    *cosine = FN(scaled_pair)(FN(either)(odd, FN(negated)(s), c), sign);
    sine->high = where(equal(angle.high, splat(0)) & equal(angle.low, splat(0)), angle.high, sine->high);
}

// The sum of the parts. A zero keeps the sign of the high one.
INLINE T FN(rounded)(Pair a) { return where(equal(a.low, splat(0)), a.high, a.high + a.low); }

// Whether squares and their products stay well within range.
INLINE Mask FN(is_moderate)(T x) {
    const E limit = BY_WIDTH(0x1p32, 0x1p256);
    return less(magnitude(x), splat(limit)) & (greater(magnitude(x), splat(1 / limit)) | equal(x, splat(0)));
}

#undef Pair

#endif

#undef TYPE
#undef W
