// Template over f32 and f64: the logarithm of the gamma function, and the pieces that the rest of its family share.
#include "special_coefficients.h"

// From here on, the asymptotic forms serve.
#define FAR_GAMMA 4

// What Stirling's formula leaves out of log gamma(x), for x >= FAR_GAMMA.
INLINE T FN(stirling_rest)(T x) {
    T inverse = 1 / x;
    return inverse * POLYNOMIAL(stirling, inverse * inverse);
}

// Below FAR_GAMMA, a function of x is found from that of 1 + t. The t is exact: x if this holds, and otherwise x - 1.
INLINE Mask FN(is_stepped_up)(T x) { return less(x, splat(0.75)); }
INLINE T FN(beyond_one)(T x) { return where(FN(is_stepped_up)(x), x, x - 1); }

// The variable of their polynomials in t. It sends the poles to |u| >= 1.
INLINE T FN(away_from_poles)(T t) { return (t - (E)0.75) / (t + (E)2.75); }

// Its zeros are a pair between each two poles, where no reflection formula keeps the relative error small.
EACH_LANE_1(negative_gammaln, NEGATIVE_LOG_GAMMA)

INLINE T FN(near_gammaln)(T x, T logarithm) {
    T t = FN(beyond_one)(x), u = FN(away_from_poles)(t);
    T near = madd(t * (t - 1), LEADING_LAST(gammaln, u), where(FN(is_stepped_up)(x), -logarithm, splat(0)));
    return UNLESS(less(x, splat(0)), FN(negative_gammaln)(x), near);
}

INLINE T FN(gammaln)(T x) {
    T exponent, m = FN(split_exponent)(x, &exponent);
    T slight = madd(exponent, splat(TABLE(ln2)[1]), FN(log_reduced)(m - 1));
    // Taking the 1 from the exact part leaves only positive terms, each of them good to its last place.
    T log_less_one = madd(exponent, splat(TABLE(ln2)[0]), splat(-1)) + slight;
    T far = madd(x - (E)0.5, log_less_one, FN(stirling_rest)(x) + TABLE(stirling_constant)[0]);
    Mask is_near = less(x, splat(FAR_GAMMA));
    if (!any_lane(is_near)) return far;
    return where(is_near, FN(near_gammaln)(x, madd(exponent, splat(TABLE(ln2)[0]), slight)), far);
}

#undef TYPE
#undef W
