// Template over f32 and f64: logarithms.

// log(1 + f) for -1/4 <= f < 1/2. It is 2 atanh(s) with s = f / (2 + f), and writing 2 s as f - s f keeps the rounding
// of s out of the leading term.
INLINE T FN(log_reduced)(T f) {
    T s = f / (f + 2), z = s * s;
    return madd(s, madd(z, POLYNOMIAL(log, z), -f), f);
}

// n * (parts[0] + parts[1]) + rest
INLINE T FN(add_multiple)(T n, const E parts[2], T rest) {
    return madd(n, splat(parts[0]), madd(n, splat(parts[1]), rest));
}

INLINE T FN(log)(T x) {
    T exponent, m = FN(split_exponent)(x, &exponent);
    return FN(add_multiple)(exponent, TABLE(ln2), FN(log_reduced)(m - 1));
}

INLINE T FN(log2)(T x) {
    T exponent, m = FN(split_exponent)(x, &exponent);
    return madd(FN(log_reduced)(m - 1), splat(LOG2_E), exponent);
}

INLINE T FN(log10)(T x) {
    T exponent, m = FN(split_exponent)(x, &exponent);
    return FN(add_multiple)(exponent, TABLE(log10_2), FN(log_reduced)(m - 1) * (E)LOG10_E);
}

// What rounding takes from 1 + x comes back as a first-order term.
INLINE T FN(log1p)(T x) {
    T sum = 1 + x, lost = (x - (sum - 1)) / sum;
    return with_sign(FN(log)(sum) + where(is_nan(lost), splat(0), lost), x);
}

#undef TYPE
#undef W
