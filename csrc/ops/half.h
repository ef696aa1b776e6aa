// Template over W: the float16 ops that depend on its own spacing. All others are float32's, rounded.

#define widened(x) JOIN(VECTOR(f32), _from_f16)(x)
#define narrowed(x) JOIN(VECTOR(f16), _from_f32)(x)

INLINE T FN(nextafter)(T x, T target) {
    VECTOR(f32) from = widened(x), to = widened(target), zero = ON(f32, splat)(0);
    T next = where(ON(f32, less)(from, to) ^ ON(f32, less)(from, zero), x + 1, x - 1);
    next = where(ON(f32, equal)(from, zero), (target & 0x8000) + 1, next);
    next = where(ON(f32, equal)(from, to), x, next);
    return where(ON(f32, isnan)(from) | ON(f32, isnan)(to), narrowed(from + to), next);
}

// Unlike the wider floats, NumPy's float16 measures towards positive infinity.
INLINE T FN(spacing)(T x) {
    const E infinity = 0x7c00, not_a_number = 0x7e00;
    T gap = narrowed(widened(FN(nextafter)(x, splat(infinity))) - widened(x));
    return where(ON(f32, isfinite)(widened(x)), gap, splat(not_a_number));
}

#undef widened
#undef narrowed
#undef TYPE
#undef W
