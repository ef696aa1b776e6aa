// Template over complex types: arithmetic and order, with NumPy's formulas, so that infinities and NaN fall as there.

INLINE T FN(complex)(Real re, Real im) { return NEW(T){re, im}; }
INLINE T FN(add)(T a, T b) { return NEW(T){a.re + b.re, a.im + b.im}; }
INLINE T FN(subtract)(T a, T b) { return NEW(T){a.re - b.re, a.im - b.im}; }
INLINE T FN(negative)(T z) { return NEW(T){-z.re, -z.im}; }
INLINE T FN(conjugate)(T z) { return NEW(T){z.re, -z.im}; }
INLINE T FN(rint)(T z) { return NEW(T){REAL(rint)(z.re), REAL(rint)(z.im)}; }

INLINE T FN(multiply)(T a, T b) {
    return NEW(T){madd(a.re, b.re, -(a.im * b.im)), madd(a.re, b.im, a.im * b.re)};
}

// Smith's method: dividing through by the larger part of b keeps the intermediate values in range.
INLINE T FN(divide)(T a, T b) {
    Mask wide = greater_equal(magnitude(b.re), magnitude(b.im));
    Real large = where(wide, b.re, b.im), small = where(wide, b.im, b.re);
    Real ratio = small / large, scale = 1 / (large + small * ratio);
    Real re = where(wide, a.re + a.im * ratio, a.re * ratio + a.im) * scale;
    Real im = where(wide, a.im - a.re * ratio, a.im * ratio - a.re) * scale;
    T by_zero = {a.re * splat(INFINITE), a.im * splat(INFINITE)};
    return FN(select)(wide & equal(large, splat(0)), by_zero, NEW(T){re, im});
}

INLINE T FN(reciprocal)(T z) {
    Mask wide = greater_equal(magnitude(z.re), magnitude(z.im));
    Real large = where(wide, z.re, z.im), small = where(wide, z.im, z.re);
    Real ratio = small / large, divisor = large + small * ratio;
    return NEW(T){where(wide, splat(1), ratio) / divisor, -where(wide, ratio, splat(1)) / divisor};
}

INLINE Mask FN(isnan)(T z) { return is_nan(z.re) | is_nan(z.im); }
INLINE Mask FN(isinf)(T z) { return is_inf(z.re) | is_inf(z.im); }
INLINE Mask FN(isfinite)(T z) { return is_finite(z.re) & is_finite(z.im); }
INLINE Mask FN(is_nonzero)(T z) { return not_equal(z.re, splat(0)) | not_equal(z.im, splat(0)); }

// The order is by real part, then by imaginary part.
INLINE Mask FN(leads)(T a, T b) { return less(a.re, b.re) & ~(is_nan(a.im) | is_nan(b.im)); }
INLINE Mask FN(less)(T a, T b) { return FN(leads)(a, b) | (equal(a.re, b.re) & less(a.im, b.im)); }
INLINE Mask FN(less_equal)(T a, T b) { return FN(leads)(a, b) | (equal(a.re, b.re) & less_equal(a.im, b.im)); }
INLINE Mask FN(greater)(T a, T b) { return FN(less)(b, a); }
INLINE Mask FN(greater_equal)(T a, T b) { return FN(less_equal)(b, a); }
INLINE Mask FN(equal)(T a, T b) { return equal(a.re, b.re) & equal(a.im, b.im); }
INLINE Mask FN(not_equal)(T a, T b) { return ~FN(equal)(a, b); }

INLINE T FN(minimum)(T a, T b) { return FN(select)(FN(isnan)(a) | FN(less_equal)(a, b), a, b); }
INLINE T FN(maximum)(T a, T b) { return FN(select)(FN(isnan)(a) | FN(less_equal)(b, a), a, b); }
INLINE T FN(fmin)(T a, T b) { return FN(select)(FN(isnan)(b) | FN(less_equal)(a, b), a, b); }
INLINE T FN(fmax)(T a, T b) { return FN(select)(FN(isnan)(b) | FN(less_equal)(b, a), a, b); }

// Unlike `less`, this looks past a NaN in an imaginary part.
INLINE Mask FN(sorts_before)(T a, T b) { return less(a.re, b.re) | (equal(a.re, b.re) & less(a.im, b.im)); }

INLINE T FN(clip)(T z, T low, T high) {
    z = FN(select)(FN(isnan)(z) | FN(sorts_before)(low, z), z, low);
    return FN(select)(FN(isnan)(z) | FN(sorts_before)(z, high), z, high);
}

#undef TYPE
#undef W
