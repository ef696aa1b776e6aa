// The words that template headers are written in, on every target.
//
// C has no templates, so a header is included once for each vector type that a file needs:
//
//     #define TYPE f32
//     #define W 16
//     #include "ops/exp.h"
//
// defines exp_f32x16 and its kin, and undefines TYPE and W. backends/codegen/c_ops.py writes these lines, and knows
// which header needs which. The headers in ops/ use only this file and the primitives of a target, such as cpu/.
#pragma once

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef u8 bool8;  // any nonzero byte is true
typedef u16 f16;   // raw bits
typedef float f32;
typedef double f64;
typedef struct { f32 re, im; } c64;
typedef struct { f64 re, im; } c128;

#define KIND_BOOL 1
#define KIND_SIGNED 2
#define KIND_UNSIGNED 3
#define KIND_HALF 4
#define KIND_FLOAT 5
#define KIND_COMPLEX 6

// Each type's element in memory, its kind, and the type and bits of one real part.
#define TRAITS_bool(pick) pick(bool8, KIND_BOOL, bool, 8)
#define TRAITS_i8(pick) pick(i8, KIND_SIGNED, i8, 8)
#define TRAITS_i16(pick) pick(i16, KIND_SIGNED, i16, 16)
#define TRAITS_i32(pick) pick(i32, KIND_SIGNED, i32, 32)
#define TRAITS_i64(pick) pick(i64, KIND_SIGNED, i64, 64)
#define TRAITS_u8(pick) pick(u8, KIND_UNSIGNED, u8, 8)
#define TRAITS_u16(pick) pick(u16, KIND_UNSIGNED, u16, 16)
#define TRAITS_u32(pick) pick(u32, KIND_UNSIGNED, u32, 32)
#define TRAITS_u64(pick) pick(u64, KIND_UNSIGNED, u64, 64)
#define TRAITS_f16(pick) pick(f16, KIND_HALF, f16, 16)
#define TRAITS_f32(pick) pick(f32, KIND_FLOAT, f32, 32)
#define TRAITS_f64(pick) pick(f64, KIND_FLOAT, f64, 64)
#define TRAITS_c64(pick) pick(c64, KIND_COMPLEX, f32, 32)
#define TRAITS_c128(pick) pick(c128, KIND_COMPLEX, f64, 64)
#define PICK_ELEMENT(element, kind, part, bits) element
#define PICK_KIND(element, kind, part, bits) kind
#define PICK_PART(element, kind, part, bits) part
#define PICK_BITS(element, kind, part, bits) bits
#define KIND_OF(type) JOIN(TRAITS_, type)(PICK_KIND)
#define BITS_OF(type) JOIN(TRAITS_, type)(PICK_BITS)

#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b
#define NAME(prefix, type, lanes) NAME_EXPANDED(prefix, type, lanes)
#define NAME_EXPANDED(prefix, type, lanes) prefix##type##x##lanes

// NEW(T){re, im} is a struct's value. CUDA's compiler does not know C's way of writing one.
#ifdef __cplusplus
#define NEW(Type) Type
#else
#define NEW(Type) (Type)
#endif

// The instance. The comments give each word's meaning when TYPE is f32 and W is 16.
#define E JOIN(TRAITS_, TYPE)(PICK_ELEMENT)  // f32
#define KIND KIND_OF(TYPE)                   // KIND_FLOAT
#define BITS BITS_OF(TYPE)                   // 32
#define T NAME(, TYPE, W)                    // f32x16
#define Mask NAME(, bool, W)                 // boolx16
#define Signed NAME(i, BITS, W)              // i32x16
#define Unsigned NAME(u, BITS, W)            // u32x16
#define Real NAME(f, BITS, W)                // f32x16, also when TYPE is c64
#define VECTOR(type) NAME(, type, W)         // VECTOR(u8) is u8x16
#define FN(name) NAME(name##_, TYPE, W)      // FN(exp) is exp_f32x16
#define ON(type, name) NAME(name##_, type, W)  // ON(u8, load) is load_u8x16
#define REAL(name) NAME(name##_f, BITS, W)   // REAL(exp) is exp_f32x16, also when TYPE is c64

// The commonest primitives need no FN. In an instance for a complex type, they act on one real part.
#define PART(name) NAME(name##_, JOIN(TRAITS_, TYPE)(PICK_PART), W)
#define splat(scalar) PART(splat)(scalar)
#define where(mask, a, b) PART(select)(mask, a, b)
#define equal(a, b) PART(equal)(a, b)
#define not_equal(a, b) PART(not_equal)(a, b)
#define less(a, b) PART(less)(a, b)
#define less_equal(a, b) PART(less_equal)(a, b)
#define greater(a, b) PART(less)(b, a)
#define greater_equal(a, b) PART(less_equal)(b, a)
#define lesser_of(a, b) PART(lesser_of)(a, b)    // a < b ? a : b, so a NaN in b passes
#define greater_of(a, b) PART(greater_of)(a, b)  // a > b ? a : b, likewise
#define magnitude(x) PART(absolute)(x)
#define with_sign(x, sign) REAL(copysign)(x, sign)
#define is_nan(x) REAL(isnan)(x)
#define is_finite(x) REAL(isfinite)(x)
#define is_inf(x) REAL(isinf)(x)
#define madd(a, b, c) REAL(fma)(a, b, c)
#define any_lane(mask) ON(bool, any)(mask)

// Floats.
#define BY_WIDTH(single, double) JOIN(BY_WIDTH_, BITS)(single, double)
#define BY_WIDTH_32(single, double) single
#define BY_WIDTH_64(single, double) double
#define MANTISSA_BITS BY_WIDTH(23, 52)
#define EXPONENT_BIAS BY_WIDTH(127, 1023)
#define SMALLEST_NORMAL BY_WIDTH(0x1p-126f, 0x1p-1022)
#define SIGN_BIT ((JOIN(u, BITS))1 << (BITS - 1))
#define FIRST_WITHOUT_FRACTION BY_WIDTH(0x1p23f, 0x1p52)
// Adding this rounds a small float to a whole number, and leaves that number in the low bits of the sum.
#define ROUNDER BY_WIDTH(0x1.8p23f, 0x1.8p52)
#define bits_of(x) BITCAST(Unsigned, x)
#define from_bits(bits) BITCAST(Real, bits)
#define TABLE_OF(type, name) CONSTANT type name##_table_##type[]
#define TABLE(name) JOIN(name##_table_f, BITS)
#define PI 0x1.921fb54442d18p+1
#define LN_2 0x1.62e42fefa39efp-1
#define LOG2_E 0x1.71547652b82fep+0
#define LOG10_E 0x1.bcb7b1526e50ep-2

// `usual`, except in the lanes of `rare`. A lane's value never depends on whether its neighbours are rare.
#define UNLESS(rare, slow, usual) (UNLIKELY(any_lane((Mask)(rare))) ? FN(select)(rare, slow, usual) : (usual))
