// Template over f32 and f64: log(exp(a) + exp(b)), without overflow.

// -|a - b|, but 0 for equal infinities.
INLINE T FN(shortfall)(T a, T b) { return where(equal(a, b), splat(0), -magnitude(a - b)); }

INLINE T FN(logaddexp)(T a, T b) { return greater_of(a, b) + FN(log1p)(FN(exp)(FN(shortfall)(a, b))); }
INLINE T FN(logaddexp2)(T a, T b) { return greater_of(a, b) + (E)LOG2_E * FN(log1p)(FN(exp2)(FN(shortfall)(a, b))); }

#undef TYPE
#undef W
