// Template over f32 and f64: polynomials, with the tables that tools/coefficients.py derives.
#include "coefficients.h"

#define LENGTH(name) (int)(sizeof TABLE(name) / sizeof(E))
#define POLYNOMIAL(name, x) FN(polynomial)(x, TABLE(name), LENGTH(name))
// The same, but only the last step rounds at the size of the constant term.
#define LEADING_LAST(name, x) madd(FN(polynomial)(x, TABLE(name) + 1, LENGTH(name) - 1), x, splat(TABLE(name)[0]))
#define PIECEWISE(name, x, offset, bits) FN(piecewise)(x, TABLE(name), LENGTH(name) / 16, offset, bits)

// The sum of coefficients[k] * x^k. A long one is two chains, of even and of odd powers, which run side by side.
INLINE T FN(polynomial)(T x, const E *coefficients, int count) {
    int chains = count > 7 ? 2 : 1;
    T step = chains == 2 ? x * x : x, sums[2] = {x, x};
    UNROLLED for (int k = count - 1; k >= 0; k--) {
        T term = splat(coefficients[k]);
        sums[k % chains] = k + chains >= count ? term : madd(sums[k % chains], step, term);
    }
    return chains == 2 ? madd(sums[1], x, sums[0]) : sums[0];
}

// One of sixteen polynomials, chosen by the exponent and the first few mantissa bits of x + offset.
// The table's first row holds their centres, and each other row the coefficients of one power.
INLINE T FN(piecewise)(T x, const E *table, int rows, E offset, int bits) {
    Unsigned piece = bits_of(x + offset) >> (MANTISSA_BITS - bits);
    T t = x - FN(lookup)(table, piece), sum = FN(lookup)(table + 16 * (rows - 1), piece);
    UNROLLED for (int row = rows - 2; row > 0; row--) sum = madd(sum, t, FN(lookup)(table + 16 * row, piece));
    return sum;
}

#undef TYPE
#undef W
