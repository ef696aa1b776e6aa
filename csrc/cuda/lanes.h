// Template over W: the types of one lane of a vector, and masks.
#include "target.h"

#define DECLARE_INTEGER(type) typedef Wrapping<type> VECTOR(type);
DECLARE_INTEGER(i8) DECLARE_INTEGER(i16) DECLARE_INTEGER(i32) DECLARE_INTEGER(i64)
DECLARE_INTEGER(u8) DECLARE_INTEGER(u16) DECLARE_INTEGER(u32) DECLARE_INTEGER(u64)
DECLARE_INTEGER(f16)
typedef f32 VECTOR(f32);
typedef f64 VECTOR(f64);
typedef c64 VECTOR(c64);
typedef c128 VECTOR(c128);
typedef Truth Mask;

INLINE Mask ON(bool, splat)(bool8 truth) { return truth != 0; }
INLINE Mask ON(bool, select)(Mask mask, Mask a, Mask b) { return mask.value ? a : b; }
INLINE Mask ON(bool, first_lanes)(i64 count) { return lane<W>() < count; }

// A thread branches by itself, so it need not ask the others.
INLINE bool ON(bool, any)(Mask mask) { return mask.value; }

#undef TYPE
#undef W
