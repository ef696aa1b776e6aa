// Template over all types: each active lane changes the element at its own offset. Threads that meet there take turns,
// in any order.

// One access, so that the parts of a complex number come from one thread.
INLINE void FN(scatter_copy)(E *p, VECTOR(i64) offsets, T v, Mask mask) {
    if (mask.value) ((Pack<E, 1> *)p)[offsets.value] = {{element_of(v)}};
}

// For any `change`, of an element of up to 8 bytes. A narrow one is swapped along with the rest of its word.
template <class Change> INLINE void FN(scatter_with)(E *p, VECTOR(i64) offsets, Mask mask, Change change) {
    if (!mask.value) return;
    typedef typename Word<sizeof(E)>::Bits Bits;
    const int within = (u64)(p + offsets.value) % sizeof(Bits), shift = 8 * within;
    Bits *const word = (Bits *)((char *)(p + offsets.value) - within);
    const Bits field = (Bits)~0ull >> 8 * (sizeof(Bits) - least(sizeof(E), sizeof(Bits))) << shift;
    for (Bits seen = *(volatile Bits *)word;;) {
        Bits bits = (seen & field) >> shift;
        E element;
        memcpy(&element, &bits, least(sizeof element, sizeof bits));
        element = element_of(change(element));
        memcpy(&bits, &element, least(sizeof element, sizeof bits));
        const Bits expected = seen, wanted = (seen & ~field) | bits << shift;
        if (wanted == expected || (seen = atomicCAS(word, expected, wanted)) == expected) return;
    }
}

#if KIND == KIND_COMPLEX
INLINE void FN(scatter_add)(E *p, VECTOR(i64) offsets, T v, Mask mask) {
    if (mask.value) atomicAdd(&p[offsets.value].re, v.re), atomicAdd(&p[offsets.value].im, v.im);
}
#elif KIND == KIND_FLOAT
INLINE void FN(scatter_add)(E *p, VECTOR(i64) offsets, T v, Mask mask) {
    if (mask.value) atomicAdd(p + offsets.value, v);
}
#elif (KIND == KIND_SIGNED || KIND == KIND_UNSIGNED) && BITS >= 32
INLINE void FN(scatter_add)(E *p, VECTOR(i64) offsets, T v, Mask mask) {
    if (mask.value) atomicAdd((JOIN(u, BITS) *)p + offsets.value, v.bits());
}
INLINE void FN(scatter_maximum)(E *p, VECTOR(i64) offsets, T v, Mask mask) {
    if (mask.value) atomicMax(p + offsets.value, v.value);
}
INLINE void FN(scatter_minimum)(E *p, VECTOR(i64) offsets, T v, Mask mask) {
    if (mask.value) atomicMin(p + offsets.value, v.value);
}
#endif

#undef TYPE
#undef W
