// Template over W: the vector types of W lanes, and masks.
//
// A mask is one bit for each lane under AVX-512, and elsewhere a whole register of all-ones or all-zero lanes.
// Either way &, |, ^ and ~ apply.
#include "target.h"

#define DECLARE_VECTOR(type) typedef type VECTOR(type) __attribute__((vector_size(W * sizeof(type))));
DECLARE_VECTOR(i8) DECLARE_VECTOR(i16) DECLARE_VECTOR(i32) DECLARE_VECTOR(i64)
DECLARE_VECTOR(u8) DECLARE_VECTOR(u16) DECLARE_VECTOR(u32) DECLARE_VECTOR(u64)
DECLARE_VECTOR(f16) DECLARE_VECTOR(f32) DECLARE_VECTOR(f64)
typedef struct { VECTOR(f32) re, im; } VECTOR(c64);
typedef struct { VECTOR(f64) re, im; } VECTOR(c128);

#define LANE_NUMBER(lane) lane

#if HAS_AVX512

typedef JOIN(u, W) Mask;

INLINE Mask ON(bool, splat)(bool8 truth) { return truth ? -1 : 0; }
INLINE int ON(bool, any)(Mask mask) { return mask != 0; }
INLINE Mask ON(bool, first_lanes)(i64 count) { return count >= W ? -1 : (1ull << (count > 0 ? count : 0)) - 1; }

#else

// The bits in one lane of a mask, for each W.
#if MACHINE_BITS == 256
#define MASK_BITS_4 64
#define MASK_BITS_8 32
#define MASK_BITS_16 16
#define MASK_BITS_32 8
#else
#define MASK_BITS_2 64
#define MASK_BITS_4 32
#define MASK_BITS_8 16
#define MASK_BITS_16 8
#endif
#define MASK_BITS JOIN(MASK_BITS_, W)

typedef NAME(i, MASK_BITS, W) Mask;

INLINE Mask ON(bool, splat)(bool8 truth) { return (Mask){0} - (JOIN(i, MASK_BITS))(truth != 0); }

INLINE int ON(bool, any)(Mask mask) {
#ifdef __x86_64__
    int signs;
#if HAS_AVX2
    __asm__("vpmovmskb %1, %0" : "=r"(signs) : "x"(mask));
#else
    __asm__("pmovmskb %1, %0" : "=r"(signs) : "x"(mask));
#endif
    return signs != 0;
#else
    typedef u64 Words __attribute__((vector_size(16)));
    return (((Words)mask)[0] | ((Words)mask)[1]) != 0;
#endif
}

INLINE Mask ON(bool, first_lanes)(i64 count) {
    JOIN(i, MASK_BITS) clamped = count >= W ? W : count > 0 ? count : 0;
    return (Mask)((Mask){EACH_LANE(LANE_NUMBER)} < clamped);
}

#endif

INLINE Mask ON(bool, select)(Mask mask, Mask a, Mask b) { return (mask & a) | (~mask & b); }

#define EVERY_LANE (~0ull >> (64 - W))
#define lane_bits(mask) ON(bool, bits)(mask)
#define EACH_ACTIVE_LANE(bits) \
    for (u64 left = bits, lane; left && (lane = __builtin_ctzll(left), 1); left &= left - 1)

INLINE u64 ON(bool, bits)(Mask mask) {
#if HAS_AVX512
    return mask;
#else
    if (!any_lane(~mask)) return EVERY_LANE;
    u64 bits = 0;
    UNROLLED for (int lane = 0; lane < W; lane++) bits |= (u64)(mask[lane] & 1) << lane;
    return bits;
#endif
}

#undef TYPE
#undef W
