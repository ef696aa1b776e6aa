// Template over f32 and f64: what the math functions of ops/ need from the device: its library, exponents and tables.

#define EACH_LANE_1(name, function) INLINE T FN(name)(T x) { return function(x); }
#define EACH_LANE_2(name, function) INLINE T FN(name)(T a, T b) { return function(a, b); }
#define LIBRARY_1(name, c_name) EACH_LANE_1(name, LIBM(c_name))
#define LIBRARY_2(name, c_name) EACH_LANE_2(name, LIBM(c_name))
#define NEGATIVE_LOG_GAMMA(x) (x > -INFINITE ? lgamma((f64)x) : x)

// x * 2^floor(n), for |n| up to twice the largest exponent. A NaN in n comes with one in x.
INLINE T FN(scale)(T x, T n) { return LIBM(ldexp)(x, BY_WIDTH(__float2int_rz, __double2int_rz)(FN(floor)(n))); }
INLINE T FN(power_of_two)(T n) { return FN(scale)(1, n); }

// The m in [0.75, 1.5) with x = m * 2^exponent. Zero and infinity have m = 1 and an infinite exponent.
// For a negative number or NaN, the exponent is NaN.
INLINE T FN(split_exponent)(T x, T *exponent) {
    if (UNLIKELY(!(x > 0 && x < (E)INFINITE))) {
        *exponent = x == 0 ? (E)-INFINITE : x > 0 ? x : (E)NOT_A_NUMBER;
        return 1;
    }
    int power;
    const T m = LIBM(frexp)(x, &power);
    *exponent = power - (m < (E)0.75);
    return m < (E)0.75 ? 2 * m : m;
}

#define HAS_QUICK_LOOKUP 0
INLINE T FN(lookup)(const E *table, Unsigned index) { return table[index.value % 16]; }

#undef TYPE
#undef W
