// Template over TYPE and SOURCE: f64x32_from_i32(x) and the like. A float that an integer cannot hold saturates.

INLINE T JOIN(T, JOIN(_from_, SOURCE))(VECTOR(SOURCE) x) {
#if KIND == KIND_FLOAT || KIND_OF(SOURCE) != KIND_FLOAT
    return (E)element_of(x);
#elif KIND == KIND_SIGNED && BITS == 32
    return BITS_OF(SOURCE) == 32 ? __float2int_rz(x) : __double2int_rz(x);
#elif KIND == KIND_SIGNED
    return BITS_OF(SOURCE) == 32 ? __float2ll_rz(x) : __double2ll_rz(x);
#elif BITS == 32
    return BITS_OF(SOURCE) == 32 ? __float2uint_rz(x) : __double2uint_rz(x);
#else
    return BITS_OF(SOURCE) == 32 ? __float2ull_rz(x) : __double2ull_rz(x);
#endif
}

#undef SOURCE
#undef TYPE
#undef W
