// What a GPU offers. A vector is one scalar in each of the W threads of a team, and a team runs one task.
//
// A block is W threads by as many teams as fit. A team is part of a warp, a warp, or the whole block. Its threads take
// every branch between two primitives together, but they keep in step only where a primitive makes them.
#pragma once

#include "../vocabulary.h"

#define INLINE static __device__ __forceinline__
#define METHOD __device__ __forceinline__
#define OUT_OF_LINE static __device__ __noinline__
#define CONSTANT static __device__ const
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define UNROLLED _Pragma("unroll")
#define HAS_FMA 1

#define INFINITE __longlong_as_double(0x7ff0000000000000)
#define NOT_A_NUMBER __longlong_as_double(0x7ff8000000000000)
#define BITCAST(Type, value) reinterpret<Type>(value)

#define WARP 32
#define BLOCK_THREADS 256

template <class To, class From> INLINE To reinterpret(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <class A, class B> INLINE auto least(A a, B b) { return a < b ? a : b; }

// An integer that wraps around, and is never promoted. C++'s own would make overflow undefined.
template <class Element> struct Wrapping {
    Element value;
    Wrapping() = default;
    METHOD Wrapping(Element value) : value(value) {}
    METHOD auto bits() const {
        if constexpr (sizeof value == 8) return (u64)value;
        else return (u32)value;
    }

#define OPERATOR(symbol, left, right) \
    friend METHOD Wrapping operator symbol(Wrapping a, Wrapping b) { return (Element)(left symbol right); } \
    METHOD Wrapping &operator symbol##=(Wrapping b) { return *this = *this symbol b; }
    OPERATOR(+, a.bits(), b.bits())
    OPERATOR(-, a.bits(), b.bits())
    OPERATOR(*, a.bits(), b.bits())
    OPERATOR(&, a.value, b.value)
    OPERATOR(|, a.value, b.value)
    OPERATOR(^, a.value, b.value)
    OPERATOR(<<, a.bits(), b.value)
    OPERATOR(>>, a.value, b.value)
#undef OPERATOR
    friend METHOD Wrapping operator-(Wrapping a) { return 0 - a; }
    friend METHOD Wrapping operator~(Wrapping a) { return (Element)~a.value; }
    friend METHOD bool operator==(Wrapping a, Wrapping b) { return a.value == b.value; }
    friend METHOD bool operator<(Wrapping a, Wrapping b) { return a.value < b.value; }
    friend METHOD bool operator<=(Wrapping a, Wrapping b) { return a.value <= b.value; }
};

// A bool for which ~ means "not".
struct Truth {
    bool value;
    Truth() = default;
    METHOD Truth(bool value) : value(value) {}
    friend METHOD Truth operator&(Truth a, Truth b) { return a.value & b.value; }
    friend METHOD Truth operator|(Truth a, Truth b) { return a.value | b.value; }
    friend METHOD Truth operator^(Truth a, Truth b) { return a.value != b.value; }
    friend METHOD Truth operator~(Truth a) { return !a.value; }
    METHOD Truth &operator|=(Truth b) { return *this = *this | b; }
};

// A value as it is in memory.
template <class Value> INLINE Value element_of(Value v) { return v; }
template <class Element> INLINE Element element_of(Wrapping<Element> v) { return v.value; }
INLINE bool8 element_of(Truth v) { return v.value; }

// Tasks and their parameters

// A buffer's word is its address. The compiler knows a pointer among a kernel's parameters to be into global memory.
// (Saying so with __cvta_global_to_generic makes CUDA 13.0's compiler hang.)
template <int COUNT> union Words {
    i64 numbers[COUNT];
    char *addresses[COUNT];
    METHOD const i64 &operator[](int position) const { return numbers[position]; }
};

extern __shared__ __align__(16) char block_scratch[];
__shared__ u32 exchange[4 * BLOCK_THREADS];  // between the warps of a team

INLINE i64 task_number() { return (i64)blockIdx.x * blockDim.y + threadIdx.y; }
INLINE char *scratch_of_team(i32 bytes) { return block_scratch + threadIdx.y * bytes; }

// Lanes

template <int LANES> INLINE int lane() { return threadIdx.x % LANES; }

// The threads of this one's warp that are in its team.
template <int LANES> INLINE u32 team_mask() {
    if constexpr (LANES >= WARP) return ~0u;
    else return ((1u << LANES) - 1) << threadIdx.y * LANES % WARP;
}

template <int LANES> INLINE void sync_lanes() {
    if constexpr (LANES > WARP) __syncthreads();
    else if constexpr (LANES > 1) __syncwarp(team_mask<LANES>());
}

// Every lane's `v` from the lane `source`. `is_near` says that each such pair is in one warp.
template <int LANES, class Value> INLINE Value from_lane(Value v, int source, bool is_near) {
    constexpr int COUNT = (sizeof v + 3) / 4;
    u32 words[COUNT] = {};
    memcpy(words, &v, sizeof v);
    if (LANES <= WARP || is_near) {
        UNROLLED for (int k = 0; k < COUNT; k++)
            words[k] = __shfl_sync(team_mask<LANES>(), words[k], source, least(LANES, WARP));
    } else {
        UNROLLED for (int k = 0; k < COUNT; k++) exchange[k * LANES + lane<LANES>()] = words[k];
        __syncthreads();  // all have written
        UNROLLED for (int k = 0; k < COUNT; k++) words[k] = exchange[k * LANES + source];
        __syncthreads();  // all have read
    }
    memcpy(&v, words, sizeof v);
    return v;
}

// An array of vectors in a task's scratch, as one lane sees it.
template <class Value, int LANES, int PITCH> struct Stash {
    Value *start;
    METHOD explicit Stash(char *address) : start((Value *)address) {}
    METHOD Value &at(int vector, int lane) const { return start[vector * PITCH + lane]; }
    METHOD Value &operator[](int vector) const { return at(vector, lane<LANES>()); }
};

// Neighbouring elements that move as one access.
template <class Element, int COUNT> struct alignas(COUNT * sizeof(Element)) Pack {
    Element elements[COUNT];
    static METHOD bool is_at(const void *p) { return (u64)p % sizeof(Pack) == 0; }
};

// What an atomic swap takes an element of this size along in.
template <int BYTES> struct Word { typedef u32 Bits; };
template <> struct Word<8> { typedef u64 Bits; };

// Calls `move(row, column)` for each element of a tile, with neighbouring columns in neighbouring lanes.
template <int LANES, class Move> INLINE void each_of_tile(i64 rows, i32 columns, Move move) {
    const i32 count = least(rows, LANES);
    if (count == LANES && columns == LANES) {
        _Pragma("unroll 16") for (int row = 0; row < LANES; row++) move(row, lane<LANES>());
    } else {
        _Pragma("unroll 4") for (int k = lane<LANES>(); k < count * columns; k += LANES)
            move((u32)k / columns, (u32)k % columns);
    }
}

// cuda_fp16.h has these too, but takes longer to parse than a kernel takes to compile.
#ifdef __CUDACC__
INLINE f32 single_from_half(f16 x) { f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
INLINE f16 half_from(f32 x) { f16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
INLINE f16 half_from(f64 x) { f16 y; asm("cvt.rn.f16.f64 %0, %1;" : "=h"(y) : "d"(x)); return y; }
#endif
