// What the processor and the compiler offer.
//
// Vectors are the GCC extension that clang shares. immintrin.h takes longer to parse than a kernel takes to compile,
// so single instructions are inline assembly, whose one spelling serves every vector width.
#pragma once

#include "../vocabulary.h"

#if defined(__AVX512F__) && defined(__AVX512DQ__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#define MACHINE_BITS 512
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define MACHINE_BITS 256
#else
#define MACHINE_BITS 128
#endif

#define HAS_AVX512 (MACHINE_BITS == 512)
#define HAS_AVX2 (MACHINE_BITS >= 256)
#if HAS_AVX2 || defined(__aarch64__)
#define HAS_FMA 1
#else
#define HAS_FMA 0
#endif

#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline, unused))
#define CONSTANT static const
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define KNOWN(condition) (__builtin_constant_p(condition) && (condition))  // true, and provably so while compiling
#ifdef __clang__
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED _Pragma("GCC unroll 64")
#endif

#define INFINITE __builtin_inf()
#define NOT_A_NUMBER __builtin_nan("")
#define BITCAST(Type, vector) ((Type)(vector))
#define CONVERT(Type, vector) __builtin_convertvector(vector, Type)

// f(0), f(1), ... f(W - 1)
#define EACH_LANE(f) JOIN(EACH_OF_, W)(f, 0)
#define EACH_OF_2(f, first) f((first)), f((first + 1))
#define EACH_OF_4(f, first) EACH_OF_2(f, first), EACH_OF_2(f, first + 2)
#define EACH_OF_8(f, first) EACH_OF_4(f, first), EACH_OF_4(f, first + 4)
#define EACH_OF_16(f, first) EACH_OF_8(f, first), EACH_OF_8(f, first + 8)
#define EACH_OF_32(f, first) EACH_OF_16(f, first), EACH_OF_16(f, first + 16)
#define EACH_OF_64(f, first) EACH_OF_32(f, first), EACH_OF_32(f, first + 32)

// Changes the width of integer lanes. gcc 12 goes lane by lane unless each step only doubles or halves it.
#define RESIZE(sign, from, to, x) RESIZE_VIA(sign, JOIN(VIA_, JOIN(from, JOIN(_, to))), to, x)
#define RESIZE_VIA(sign, via, to, x) RESIZE_STEPS(sign, via, to, x)
#define RESIZE_STEPS(sign, first, second, to, x) \
    CONVERT(NAME(sign, to, W), CONVERT(NAME(sign, second, W), CONVERT(NAME(sign, first, W), x)))
#define VIA_8_8 8, 8
#define VIA_8_16 16, 16
#define VIA_8_32 16, 16
#define VIA_8_64 16, 32
#define VIA_16_8 8, 8
#define VIA_16_16 16, 16
#define VIA_16_32 32, 32
#define VIA_16_64 32, 32
#define VIA_32_8 16, 16
#define VIA_32_16 16, 16
#define VIA_32_32 32, 32
#define VIA_32_64 64, 64
#define VIA_64_8 32, 16
#define VIA_64_16 32, 32
#define VIA_64_32 32, 32
#define VIA_64_64 64, 64

// x86 assembly. Compilers refuse vectors of under 16 bytes as operands, so those travel as one float or double.
#define CARRIER(x) \
    __typeof__(__builtin_choose_expr(sizeof(x) == 4, 0.0f, __builtin_choose_expr(sizeof(x) == 8, 0.0, x)))
#define REINTERPRET(Type, x) ((union { __typeof__(x) from; Type to; }){x}.to)
#define IN(x) "v"(REINTERPRET(CARRIER(x), x))
#define X86(Result, text, ...) \
    ({ CARRIER((Result){0}) out; __asm__(text : "=v"(out) : __VA_ARGS__); REINTERPRET(Result, out); })
#define X86_MASK(text, ...) ({ Mask out; __asm__(text : "=k"(out) : __VA_ARGS__); out; })

// The endings of mnemonics.
#define LETTER(bits) JOIN(LETTER_, bits)
#define LETTER_8 "b"
#define LETTER_16 "w"
#define LETTER_32 "d"
#define LETTER_64 "q"
#define PACKED BY_WIDTH("ps", "pd")
#define QUOTE(x) QUOTE_EXPANDED(x)
#define QUOTE_EXPANDED(x) #x

// The address need not be valid.
INLINE void prefetch(const void *p, i64 bytes) { __builtin_prefetch((const void *)((u64)p + bytes), 0, 2); }

INLINE i64 least(i64 a, i64 b) { return a < b ? a : b; }

// Makes streamed stores visible to other threads.
INLINE void stream_fence(void) {
#if HAS_AVX2
    __asm__ volatile("sfence" ::: "memory");
#endif
}
