// Template over integer types: what follows from floor division. A zero divisor gives 0.

// Has the sign of b.
INLINE T FN(remainder)(T a, T b) { return where(equal(b, splat(0)), b, a - FN(floor_divide)(a, b) * b); }

// Has the sign of a.
INLINE T FN(fmod)(T a, T b) {
    T rest = FN(remainder)(a, b);
    return where(less(a ^ b, splat(0)) & not_equal(rest, splat(0)), rest - b, rest);
}

OUT_OF_LINE T FN(gcd)(T a, T b) {
    while (any_lane(not_equal(b, splat(0)))) {
        T rest = FN(remainder)(a, b);
        a = where(equal(b, splat(0)), a, b);
        b = rest;
    }
    return magnitude(a);
}

INLINE T FN(lcm)(T a, T b) { return magnitude(FN(floor_divide)(a, FN(gcd)(a, b))) * magnitude(b); }

#undef TYPE
#undef W
