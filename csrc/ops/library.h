// Template over f32 and f64: the functions that the C library computes well enough, and fast enough.

LIBRARY_1(expm1, expm1)
LIBRARY_1(tan, tan)
LIBRARY_1(arctan, atan)
LIBRARY_2(arctan2, atan2)
LIBRARY_1(sinh, sinh)
LIBRARY_1(cosh, cosh)
LIBRARY_1(arcsinh, asinh)
LIBRARY_1(arccosh, acosh)
LIBRARY_1(arctanh, atanh)
LIBRARY_1(erfc, erfc)

#undef TYPE
#undef W
