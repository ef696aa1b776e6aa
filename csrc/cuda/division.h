// Template over integer types: floor division, which gives 0 for a zero divisor and wraps for the lowest over -1.
//
// It divides magnitudes, with no branch, so that the work on a divisor that does not change can leave the loop.

INLINE T FN(floor_divide)(T a, T b) {
    typedef JOIN(u, BITS) Size;
    const Size x = a < 0 ? (-a).value : a.value, y = b < 0 ? (-b).value : b.value;
    const bool is_negative = (a ^ b) < 0 && x != 0;
    const T quotient = (E)((Size)(x - is_negative) / (y ? y : 1));
    return y == 0 ? T(0) : is_negative ? ~quotient : quotient;
}

#undef TYPE
#undef W
