// Template over W: float16 to and from the wider floats. TYPE is f32.

INLINE T JOIN(T, _from_f16)(VECTOR(f16) x) { return single_from_half(x.value); }
INLINE VECTOR(f16) JOIN(VECTOR(f16), _from_f32)(f32 x) { return half_from(x); }
INLINE VECTOR(f16) JOIN(VECTOR(f16), _from_f64)(f64 x) { return half_from(x); }

#undef TYPE
#undef W
