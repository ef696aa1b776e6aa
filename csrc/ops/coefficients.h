// Written by tools/coefficients.py. Polynomials list their lowest power first.
#pragma once

// log(2) in two parts, the first short enough to multiply exactly
TABLE_OF(f32, ln2) = {0x1.62ep-1, 0x1.0bfbe8p-15};
TABLE_OF(f64, ln2) = {0x1.62e42fefap-1, 0x1.cf79abc9e3b3ap-40};

// The same, with a longer first part
TABLE_OF(f32, fine_ln2) = {0x1.62e4p-1, 0x1.7f7d1cp-20};
TABLE_OF(f64, fine_ln2) = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};

// log10(2), likewise
TABLE_OF(f32, log10_2) = {0x1.344p-2, 0x1.3509f8p-18};
TABLE_OF(f64, log10_2) = {0x1.34413509f78p-2, 0x1.fef311f12b358p-46};

// pi / 2 in three parts
TABLE_OF(f32, half_pi) = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};
TABLE_OF(f64, half_pi) = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};

// 2^(k / 16)
TABLE_OF(f32, sixteenths) = {0x1p+0, 0x1.0b5586p+0, 0x1.172b84p+0, 0x1.2387a6p+0, 0x1.306fep+0, 0x1.3dea64p+0,
    0x1.4bfdaep+0, 0x1.5ab07ep+0, 0x1.6a09e6p+0, 0x1.7a1148p+0, 0x1.8ace54p+0, 0x1.9c4918p+0, 0x1.ae89fap+0,
    0x1.c199bep+0, 0x1.d5818ep+0, 0x1.ea4afap+0};
TABLE_OF(f64, sixteenths) = {0x1p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0, 0x1.2387a6e756238p+0,
    0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0, 0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0, 0x1.6a09e667f3bcdp+0,
    0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f09p+0, 0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0,
    0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0};

// The relative error of those
TABLE_OF(f32, sixteenths_error) = {0x0p+0, 0x1.8d96d4p-25, -0x1.9c0c2p-27, 0x1.964904p-25, 0x1.125002p-25,
    0x1.370be4p-25, -0x1.0a3552p-25, -0x1.00d8acp-27, 0x1.26055ep-26, -0x1.05cb44p-25, 0x1.67a1cap-28, 0x1.a3b5e4p-28,
    -0x1.f9c304p-27, -0x1.6961b4p-28, -0x1.a5217cp-28, 0x1.61428cp-28};
TABLE_OF(f64, sixteenths_error) = {0x0p+0, 0x1.79aa65d837b6dp-54, -0x1.01b15eaa59348p-55, 0x1.68efde3a8a894p-54,
    0x1.34d754db0abb6p-55, 0x1.59f48a72a4c6dp-55, 0x1.690cebb7aafbp-56, 0x1.063e1e21c5409p-54, -0x1.3b3efbf5e2229p-54,
    -0x1.b32dcb94da51dp-56, 0x1.db72fc1f0eab5p-55, 0x1.1affc2b91ce27p-56, 0x1.c1a7792cb3386p-55, 0x1.36eae30af0cb3p-56,
    0x1.4a385a63d07a8p-56, -0x1.ff7128fd391fp-55};

// Three rows, at index i % 16 for 15 <= i <= 30: 20 / i, and minus its log in two parts
TABLE_OF(f32, twentieths) = {0x1.4p+0, 0x1.2d2d2ep+0, 0x1.1c71c8p+0, 0x1.0d7944p+0, 0x1p+0, 0x1.e79e7ap-1,
    0x1.d1745ep-1, 0x1.bd37a6p-1, 0x1.aaaaaap-1, 0x1.99999ap-1, 0x1.89d89ep-1, 0x1.7b425ep-1, 0x1.6db6dcp-1,
    0x1.611a7cp-1, 0x1.555556p-1, 0x1.555556p+0, -0x1.c9p-3, -0x1.4cd8p-3, -0x1.af9p-4, -0x1.a44p-5, 0x0p+0, 0x1.8fcp-5,
    0x1.866p-4, 0x1.1e38p-3, 0x1.7568p-3, 0x1.c9p-3, 0x1.0ca8p-2, 0x1.335p-2, 0x1.588cp-2, 0x1.7c7cp-2, 0x1.9f34p-2,
    -0x1.2698p-2, 0x1.070cacp-20, 0x1.40ed02p-19, 0x1.71229p-20, 0x1.c2e202p-18, 0x0p+0, -0x1.f3b54ep-18,
    0x1.f7c9e2p-19, 0x1.c3621cp-18, -0x1.7dd742p-18, -0x1.0b0cacp-20, 0x1.368ae8p-18, -0x1.5f84fcp-18, 0x1.5fbccep-21,
    -0x1.b20c4cp-19, -0x1.c33406p-18, 0x1.dcecb2p-18};
TABLE_OF(f64, twentieths) = {0x1.4p+0, 0x1.2d2d2d2d2d2d3p+0, 0x1.1c71c71c71c72p+0, 0x1.0d79435e50d79p+0, 0x1p+0,
    0x1.e79e79e79e79ep-1, 0x1.d1745d1745d17p-1, 0x1.bd37a6f4de9bdp-1, 0x1.aaaaaaaaaaaabp-1, 0x1.999999999999ap-1,
    0x1.89d89d89d89d9p-1, 0x1.7b425ed097b42p-1, 0x1.6db6db6db6db7p-1, 0x1.611a7b9611a7cp-1, 0x1.5555555555555p-1,
    0x1.5555555555555p+0, -0x1.c8ff7c79aap-3, -0x1.4cd6b97964p-3, -0x1.af8e8210a4p-4, -0x1.a431d5bccp-5, 0x0p+0,
    0x1.8fb063ef3p-5, 0x1.8663f793c4p-4, 0x1.1e3b825ddp-3, 0x1.7565011e4ap-3, 0x1.c8ff7c79aap-3, 0x1.0ca937be1cp-2,
    0x1.334e9e47dp-2, 0x1.588c2d9133p-2, 0x1.7c7b282d0dp-2, 0x1.9f323ecbfap-2, -0x1.269621134ep-2,
    0x1.7794f689f8434p-45, -0x1.7946f9d8f5ca8p-47, -0x1.60a1945b71373p-48, -0x1.92f8ec7d853afp-45, 0x0p+0,
    -0x1.c0749d890e822p-44, 0x1.b2409228c1d35p-46, 0x1.7b2367b02240bp-45, -0x1.316c0a4ad975cp-44,
    -0x1.7814f689f8434p-45, -0x1.8948ad9a1799ap-44, 0x1.fd65c790d9bb9p-44, 0x1.23cfd7d83582p-44, 0x1.1a8d8940804f8p-44,
    -0x1.ecc3525ca2643p-44, 0x1.1ba1f10522625p-44};

// exp(r) = 1 + r + r^2 P(r) for |r| <= log(2) / 32
TABLE_OF(f32, exp) = {0x1.0001f4p-1, 0x1.55576cp-3};
TABLE_OF(f64, exp) = {0x1.0000000000003p-1, 0x1.55555554a92e1p-3, 0x1.5555555489dfp-5, 0x1.11122cf26ddf3p-7,
    0x1.6c1843efdfb1fp-10};

// The same, to more than working precision
TABLE_OF(f32, fine_exp) = {0x1p-1, 0x1.55571p-3, 0x1.5556bap-5};
TABLE_OF(f64, fine_exp) = {0x1.0000000000003p-1, 0x1.555555555554ep-3, 0x1.55555554989cdp-5, 0x1.11111111cbac8p-7,
    0x1.6c18342a4cc19p-10, 0x1.a01982fd19e7ap-13};

// expm1(2 r) / 2 = r + r^2 P(r) for |r| <= log(2) / 4
TABLE_OF(f32, tanh) = {0x1p+0, 0x1.5554acp-1, 0x1.5554c4p-2, 0x1.122ba8p-3, 0x1.6d7738p-5};
TABLE_OF(f64, tanh) = {0x1.0000000000006p+0, 0x1.5555555555556p-1, 0x1.55555555518fbp-2, 0x1.1111111110963p-3,
    0x1.6c16c181559e5p-5, 0x1.a01a01a717bd1p-7, 0x1.a0199ff595393p-9, 0x1.71de116b7e4f6p-11, 0x1.28a95bd09eddep-13,
    0x1.af2ec6780be0bp-16};

// 2 atanh(s) = 2 s + s^3 P(s^2) for |s| <= 1 / 5
TABLE_OF(f32, log) = {0x1.5555b4p-1, 0x1.992a9cp-2, 0x1.36eeb4p-2};
TABLE_OF(f64, log) = {0x1.5555555555773p-1, 0x1.99999998f166fp-2, 0x1.249249b1bb5d5p-2, 0x1.c71c01a0b5c15p-3,
    0x1.7474d9b7c6532p-3, 0x1.3853810e759aap-3, 0x1.3ab9401d120eep-3};

// log(1 + r) = r - r^2 / 2 + r^3 P(r) for |r| <= 1 / 32
TABLE_OF(f32, fine_log) = {0x1.555552p-2, -0x1.fffff4p-3, 0x1.99f9fap-3, -0x1.55c56p-3};
TABLE_OF(f64, fine_log) = {0x1.5555555555555p-2, -0x1.ffffffffffeffp-3, 0x1.999999999a7d8p-3, -0x1.5555555780b6ap-3,
    0x1.2492491f17c15p-3, -0x1.ffffcf94ce8d9p-4, 0x1.c71c7657f3f67p-4, -0x1.9a73291cfa961p-4, 0x1.74ec5cf662abep-4};

// sin(r) = r + r^3 P(r^2) for |r| <= pi / 4
TABLE_OF(f32, sin) = {-0x1.555544p-3, 0x1.1106c6p-7, -0x1.991ca2p-13};
TABLE_OF(f64, sin) = {-0x1.5555555555547p-3, 0x1.111111110f574p-7, -0x1.a01a019badc6fp-13, 0x1.71de351f3ba58p-19,
    -0x1.ae5e1fc36c5f5p-26, 0x1.5d7e49dfa686ep-33};

// cos(r) = 1 + r^2 P(r^2) for |r| <= pi / 4
TABLE_OF(f32, cos) = {-0x1.ffffb6p-2, 0x1.553ed6p-5, -0x1.64530cp-10};
TABLE_OF(f64, cos) = {-0x1.fffffffffff97p-2, 0x1.555555554efdbp-5, -0x1.6c16c163ecd64p-10, 0x1.a019f7f67af87p-16,
    -0x1.27df32eba3568p-22, 0x1.1b8502e0e8587p-29};

// cos(r) = 1 - r^2 / 2 + r^4 P(r^2) for |r| <= pi / 4
TABLE_OF(f32, fine_cos) = {0x1.55554ap-5, -0x1.6c0c1ap-10, 0x1.99e0e4p-16};
TABLE_OF(f64, fine_cos) = {0x1.555555555554ap-5, -0x1.6c16c16c14dc3p-10, 0x1.a01a019c5129bp-16, -0x1.27e4f7c203778p-22,
    0x1.1ee9b9b8472f8p-29, -0x1.8f94060d20d72p-37};

// asin(s) = s + s^3 P(s^2) for |s| <= 1 / 2
TABLE_OF(f32, arcsin) = {0x1.5555c8p-3, 0x1.330204p-4, 0x1.747bcp-5, 0x1.8c3dcep-6, 0x1.595cdcp-5};
TABLE_OF(f64, arcsin) = {0x1.555555555539p-3, 0x1.333333336e855p-4, 0x1.6db6db4276871p-5, 0x1.f1c72c3a401bcp-6,
    0x1.6e89f422db4d5p-6, 0x1.1c6be34238d51p-6, 0x1.c6fda4464553cp-7, 0x1.8ec3af11c3ba3p-7, 0x1.abc9c5f5e1a82p-8,
    0x1.3ff838f44a996p-6, -0x1.09d8618a199e1p-6, 0x1.056f1aecf5defp-5};

// atan(t) = t + t^3 P(t^2) for |t| <= 1 / 2
TABLE_OF(f32, arctan) = {-0x1.555512p-2, 0x1.997b04p-3, -0x1.22498p-3, 0x1.9ff87ap-4, -0x1.a3cae4p-5};
TABLE_OF(f64, arctan) = {-0x1.5555555555516p-2, 0x1.999999999114cp-3, -0x1.249249215e209p-3, 0x1.c71c7090fcb79p-4,
    -0x1.745cf4cd03a55p-4, 0x1.3b113dda9e5ap-4, -0x1.10f320019f145p-4, 0x1.dfe9821fa262ep-5, -0x1.a3988b27bcb9ep-5,
    0x1.56f615e484a89p-5, -0x1.c180861ba3861p-6, 0x1.4b84a35b66fdap-7};

// The same, finely, for |t| <= 1 / 29
TABLE_OF(f32, fine_arctan) = {-0x1.55555p-2, 0x1.992172p-3};
TABLE_OF(f64, fine_arctan) = {-0x1.5555555555555p-2, 0x1.999999999813ep-3, -0x1.24924912ae119p-3, 0x1.c71bbd6b9c316p-4,
    -0x1.72cc71662150fp-4};

// Three rows, for k <= 15: k / 15, and its arctangent in two parts
TABLE_OF(f32, fifteenths) = {0x0p+0, 0x1.111112p-4, 0x1.111112p-3, 0x1.99999ap-3, 0x1.111112p-2, 0x1.555556p-2,
    0x1.99999ap-2, 0x1.dddddep-2, 0x1.111112p-1, 0x1.333334p-1, 0x1.555556p-1, 0x1.777778p-1, 0x1.99999ap-1,
    0x1.bbbbbcp-1, 0x1.dddddep-1, 0x1p+0, 0x0p+0, 0x1.10a9c8p-4, 0x1.0f772ep-3, 0x1.94442p-3, 0x1.0adb5cp-2,
    0x1.4978fap-2, 0x1.85a378p-2, 0x1.bf1b3p-2, 0x1.f5b762p-2, 0x1.14b1dep-1, 0x1.2d0eaep-1, 0x1.43f7a8p-1,
    0x1.5977a6p-1, 0x1.6d9d4cp-1, 0x1.8079c6p-1, 0x1.921fb6p-1, 0x0p+0, 0x1.4f4eeap-30, 0x1.b30112p-29, -0x1.c2eefep-32,
    -0x1.535862p-27, 0x1.98071p-27, -0x1.e2830ap-27, 0x1.979d56p-27, -0x1.f25aa2p-27, -0x1.3b136ep-30, -0x1.4b9322p-28,
    0x1.a9e7cp-29, -0x1.62a1e6p-26, -0x1.e5cc72p-30, 0x1.dbc7ap-28, -0x1.777a5cp-26};
TABLE_OF(f64, fifteenths) = {0x0p+0, 0x1.1111111111111p-4, 0x1.1111111111111p-3, 0x1.999999999999ap-3,
    0x1.1111111111111p-2, 0x1.5555555555555p-2, 0x1.999999999999ap-2, 0x1.ddddddddddddep-2, 0x1.1111111111111p-1,
    0x1.3333333333333p-1, 0x1.5555555555555p-1, 0x1.7777777777777p-1, 0x1.999999999999ap-1, 0x1.bbbbbbbbbbbbcp-1,
    0x1.ddddddddddddep-1, 0x1p+0, 0x0p+0, 0x1.10a9c765f3724p-4, 0x1.0f772d81fdc0bp-3, 0x1.94441f8f7260cp-3,
    0x1.0adb5a7741c03p-2, 0x1.4978fa3269ee1p-2, 0x1.85a376b677dcp-2, 0x1.bf1b30afc731bp-2, 0x1.f5b75f92c80ddp-2,
    0x1.14b1dd5f90ce1p-1, 0x1.2d0ead6066395p-1, 0x1.43f7a7c1d53c7p-1, 0x1.5977a5103ea93p-1, 0x1.6d9d4bc9d5828p-1,
    0x1.8079c6293aeep-1, 0x1.921fb54442d18p-1, 0x0p+0, -0x1.40108d2f59ae2p-58, 0x1.3e1959820e856p-60,
    -0x1.bd7fbfba49d93p-58, 0x1.dc8f0bd95a7ap-56, -0x1.424cbde73c20fp-57, 0x1.05437130f10cdp-58, 0x1.5ca225f568c1dp-60,
    0x1.206ab5bf89282p-56, -0x1.bdc3d8b25f2a4p-56, 0x1.90737b3d6cbc1p-56, -0x1.4b583245c4c55p-55,
    -0x1.df27bdae742c1p-55, -0x1.0ceccdd81fc31p-56, -0x1.c2cfe75319506p-56, 0x1.1a62633145c07p-55};

// erf(x), in 8 pieces for each octave of x + 2
TABLE_OF(f32, erf_pieces) = {0x0p+0, 0x1.77p-2, 0x1.3fp-1, 0x1.c3p-1, 0x1.1fp+0, 0x1.61p+0, 0x1.a28p+0, 0x1.e28p+0,
    0x1.1dcp+1, 0x1.5f8p+1, 0x1.9c4p+1, 0x1.df4p+1, 0x1.11ep+2, 0x1.31ep+2, 0x1.51ep+2, 0x1.71ep+2, 0x0p+0,
    0x1.94f6bp-2, 0x1.3e55bcp-1, 0x1.93033ap-1, 0x1.c63726p-1, 0x1.e5cd4ep-1, 0x1.f55bf6p-1, 0x1.fc1048p-1,
    0x1.ff2f28p-1, 0x1.fff282p-1, 0x1.ffff5p-1, 0x1.fffffcp-1, 0x1p+0, 0x1p+0, 0x1p+0, 0x1p+0, 0x1.20dd74p+0,
    0x1.f938a2p-1, 0x1.87dda6p-1, 0x1.09eb66p-1, 0x1.48c8dcp-2, 0x1.5929e6p-3, 0x1.3f4962p-4, 0x1.08e67ep-5,
    0x1.fa709ap-8, 0x1.3a0c76p-11, 0x1.27ca34p-15, 0x1.ee9036p-21, 0x1.b394bp-27, 0x1.2f5924p-33, 0x1.01fb84p-40,
    0x1.0ce0d8p-48, 0x1.5ddf5ep-17, -0x1.7207a6p-2, -0x1.e84c1p-2, -0x1.d4798p-2, -0x1.709992p-2, -0x1.dbf3f4p-3,
    -0x1.04fb72p-3, -0x1.f34738p-5, -0x1.1a9586p-6, -0x1.ae772p-10, -0x1.dae086p-14, -0x1.ca2426p-19, -0x1.c6f9a4p-25,
    -0x1.5aef34p-31, -0x1.3bb95ap-38, -0x1.56fe54p-46, -0x1.817172p-2, -0x1.ece904p-3, -0x1.d36564p-5, 0x1.873f62p-4,
    0x1.4bc76p-3, 0x1.427c62p-3, 0x1.ce7b9ep-4, 0x1.0d8ab4p-4, 0x1.7ac9b2p-6, 0x1.707cd2p-9, 0x1.eb5ceep-13,
    0x1.1583d2p-17, 0x1.2a2f78p-23, 0x1.eb7a2p-30, 0x1.d390c6p-37, 0x1.fc4d3cp-45, 0x1.506f1cp-9, 0x1.4ec91p-3,
    0x1.68180ap-3, 0x1.c3864p-4, 0x1.e3407ep-6, -0x1.f5b62ap-6, -0x1.95a90ep-5, -0x1.54edd4p-5, -0x1.4bf4a4p-6,
    -0x1.c54314p-9, -0x1.78acbap-12, -0x1.0f7f3cp-16, -0x1.75d31cp-22, -0x1.7e20cp-28, -0x1.ca0f98p-35, -0x1.44575p-42,
    0x1.ad25a6p-4, 0x1.7c4e6ap-5, -0x1.b3d142p-6, -0x1.100adcp-4, -0x1.f51044p-5, -0x1.f6048cp-6, -0x1.340e3cp-9,
    0x1.72838cp-7, 0x1.5a7eaap-7, 0x1.73496ap-9, 0x1.5ee6f6p-12, 0x1.563cc4p-16, 0x1.6f0c1cp-21, 0x1.bd0a5p-27,
    0x1.373df4p-33, 0x1.fc3fa8p-41};
TABLE_OF(f64, erf_pieces) = {0x0p+0, 0x1.83p-2, 0x1.428p-1, 0x1.bfp-1, 0x1.22cp+0, 0x1.608p+0, 0x1.9fcp+0, 0x1.e24p+0,
    0x1.1ep+1, 0x1.61cp+1, 0x1.9e4p+1, 0x1.dep+1, 0x1.0eep+2, 0x1.2fep+2, 0x1.4e2p+2, 0x1.6e8p+2, 0x0p+0,
    0x1.a0c0e7c4d064p-2, 0x1.41009399e035cp-1, 0x1.90ebb8d554716p-1, 0x1.c895901701e3p-1, 0x1.e5a20afc6298p-1,
    0x1.f4ec429c15059p-1, 0x1.fc0c227f5205fp-1, 0x1.ff312046f2339p-1, 0x1.fff3d2c3e65abp-1, 0x1.ffff619eba945p-1,
    0x1.fffffbb196132p-1, 0x1.ffffffed798b2p-1, 0x1.ffffffffd692dp-1, 0x1.ffffffffffa9p-1, 0x1.ffffffffffffbp-1,
    0x1.20dd750429b6dp+0, 0x1.f4d5abdc99d2bp-1, 0x1.848619b121694p-1, 0x1.0d969b782969bp-1, 0x1.3e17cd7866975p-2,
    0x1.5b06cc8ebac2p-3, 0x1.4aa96f953be0cp-4, 0x1.09e08cc774f15p-5, 0x1.f60d8aa2a8929p-8, 0x1.1d0f1f7777924p-11,
    0x1.0b8f9f19da51dp-15, 0x1.09f5cf4dd3362p-20, 0x1.41f2cdcfd6e1fp-26, 0x1.91c3db97233dbp-33, 0x1.ce3ffd66cafbdp-40,
    0x1.d1aefbb8b0493p-48, 0x1.3d9c95a908401p-46, -0x1.7a8f81673e44cp-2, -0x1.e972ef5da4971p-2, -0x1.d6b9f976d04fap-2,
    -0x1.6945889c7e846p-2, -0x1.ddd6dcaa88283p-3, -0x1.0c80557b4dff2p-3, -0x1.f4db4132bc0b9p-5, -0x1.18719070dc3dcp-6,
    -0x1.89e7a5bb55122p-10, -0x1.b0f52733956f7p-14, -0x1.f098f9135822ap-19, -0x1.54a7c9853fae3p-24,
    -0x1.dce65c444fd0fp-31, -0x1.2da8a25059f96p-37, -0x1.4d5881a2bf355p-45, -0x1.812746b046652p-2,
    -0x1.dd053f9bc6b3dp-3, -0x1.abe26ce773f5p-5, 0x1.790204dd84c7ap-4, 0x1.4f05183a0ce28p-3, 0x1.42f74db64ce61p-3,
    0x1.d72ebe9241443p-4, 0x1.0e3095ba08199p-4, 0x1.77e808efe28fep-6, 0x1.531ea38dc59ap-9, 0x1.bcc47f32a8314p-13,
    0x1.29ffa26293691p-17, 0x1.d32f43e6f8748p-23, 0x1.7105369ec2b52p-29, 0x1.01a9d0ea67a24p-35, 0x1.394da7fa4621bp-43,
    0x1.13b2df12a391ap-32, 0x1.5683897f39307p-3, 0x1.67fd2b76dbf62p-3, 0x1.cf1000540f1dep-4, 0x1.94cc08dd97a34p-6,
    -0x1.f89922e9fc1a8p-6, -0x1.9735b804482d2p-5, -0x1.560745a77324cp-5, -0x1.467a09d647ce7p-6, -0x1.92f4fae22ea11p-9,
    -0x1.43c60d7aed058p-12, -0x1.01849e3805683p-16, -0x1.d1f152315ccfbp-22, -0x1.a22922430e874p-28,
    -0x1.43ba12286954fp-34, -0x1.b2a5ff5e0d308p-42, 0x1.ce2f1f07e3e8ap-4, 0x1.6d4f8f2fe0e37p-5, -0x1.d4df3d7232c84p-6,
    -0x1.12cffe61994a1p-4, -0x1.edf90f4bac27fp-5, -0x1.f131fbe390d6ap-6, -0x1.22ea680f9c5b7p-9, 0x1.7e7083cc1030bp-7,
    0x1.660885d4e1d43p-7, 0x1.57b86d160d85cp-9, 0x1.606b82c592701p-12, 0x1.53f7c0d975004p-16, 0x1.675fd4352d81cp-21,
    0x1.7169aaef6502fp-27, 0x1.3eb0ffef2f74p-33, 0x1.da4f42ca374b9p-41, 0x1.d84a6eee00667p-23, -0x1.9b5e60fc26fb4p-5,
    -0x1.4ec40b93f6d49p-5, -0x1.5c11a265a5bc3p-7, 0x1.0a1244e48c12p-6, 0x1.6ac3ad9d7bde9p-6, 0x1.d9ba72d39b076p-7,
    0x1.f2bd9f3972606p-9, -0x1.72283e4fbd897p-9, -0x1.a26067c643d44p-10, -0x1.25d7b3082acddp-12, -0x1.6284814ecf174p-16,
    -0x1.bce1d9b40e832p-21, -0x1.0874340fefee6p-26, -0x1.ff6f268a5003cp-33, -0x1.a7b755ef2513fp-40,
    -0x1.b83a30854abb4p-6, -0x1.54793fa7204d9p-8, 0x1.d042422d95797p-7, 0x1.312343badbe4ap-6, 0x1.29c57775dade8p-7,
    -0x1.8564fd29cb1d6p-10, -0x1.94fe4fc40fbe7p-8, -0x1.3c54de7b82eddp-8, -0x1.a2b6b2423b648p-11, 0x1.4d5d5b6c9983p-11,
    0x1.7797cc603ea16p-13, 0x1.29501623bd0b4p-16, 0x1.c46a2686652b1p-21, 0x1.3ac6db12834a7p-26, 0x1.57807e7a7022dp-32,
    0x1.3e6a857d332a3p-39, 0x1.f9260e69b96bep-16, 0x1.70afa428f08f1p-7, 0x1.abab7384651f8p-8, -0x1.d4e855ceecdeep-10,
    -0x1.8d2815eb66f22p-8, -0x1.156e002ff96fep-8, -0x1.34c61a970121dp-11, 0x1.7e27e43982c7cp-10, 0x1.1395b01480f66p-10,
    -0x1.98308daa2843dp-14, -0x1.63e7f062ae338p-14, -0x1.9333b070a2212p-17, -0x1.7f5f01c927941p-21,
    -0x1.3cfc513b6cfd8p-26, -0x1.8989bdd8f5c7bp-32, -0x1.9a7f4a7a087d4p-39, 0x1.49dc5f9b8c71ep-8, 0x1.11903e1731989p-14,
    -0x1.e0c557c5454e6p-9, -0x1.ad3fedbf2b57bp-9, -0x1.f2a07b2f7e937p-13, 0x1.9f39d6c3d9b06p-10, 0x1.72b648d5b89a9p-10,
    0x1.58397614fc913p-12, -0x1.807fbf52fa6afp-12, -0x1.0bded22299847p-14, 0x1.b797c00a72f11p-16, 0x1.b5f7d9e9918bbp-18,
    0x1.10999d94bf343p-21, 0x1.113db9f73d488p-26, 0x1.85920beb89cdbp-32, 0x1.cbff4dd2d45cep-39, 0x1.a257b6f26e73bp-11,
    -0x1.06d212038553fp-9, -0x1.6ddf674fecdf9p-11, 0x1.d25ab12139bdap-11, 0x1.2875616e98933p-10, 0x1.4ba713329d6c6p-12,
    -0x1.73d70a1d0cfccp-12, -0x1.91718e59a2d2ep-12, -0x1.83362a9f8ae9bp-16, 0x1.b9623786a1ebcp-15,
    -0x1.f70a8c6382f5fp-20, -0x1.6f93869f05b7fp-19, -0x1.4528fceacfbe3p-22, -0x1.95ba9a2dc42c5p-27,
    -0x1.508c243cde813p-32, -0x1.c4a8880ffa6e3p-39, -0x1.85a7e70e9eff7p-9, 0x1.0c047172c37b2p-13, 0x1.5c6e9902292bp-11,
    0x1.bd1ace0eeee89p-12, -0x1.7faf50cbc3e89p-13, -0x1.589293446a72p-12, -0x1.09a5be06957adp-13, 0x1.45c8f1d1263c5p-14,
    0x1.226c76e7477e8p-14, -0x1.0ca4310c5e107p-16, -0x1.ab9e74c383072p-19, 0x1.a7f7cf4b57bc1p-21, 0x1.425eb2a0ce9c1p-23,
    0x1.05327e8817db5p-27, 0x1.02f186aae5a4ap-32, 0x1.9355a6f2b58c6p-39, 0x1.a79f430ae73a1p-9, 0x1.34abc34a2fb07p-12,
    0x1.f9b1927b4ab85p-16, -0x1.85f49c2bba177p-13, -0x1.fc7efcf53ba1bp-14, 0x1.f71c3979b9c1ap-16, 0x1.6f05b565ad59p-14,
    0x1.1aa17b98b8486p-15, -0x1.6b08eebc2b31fp-16, -0x1.a75ba1995f398p-21, 0x1.0c4c1032d44f8p-19,
    -0x1.2648f4e27bbfdp-24, -0x1.0393101ef678fp-24, -0x1.2e86792cd0fb7p-28, -0x1.67bf1c3bae238p-33,
    -0x1.4f2ca9885666ep-39, -0x1.0b8774c77f55ep-9, -0x1.85850a8e9bbc7p-15, 0x1.6c855121ae29cp-13,
    -0x1.40275099426c8p-11, -0x1.c57f7d36a6b7ep-14, -0x1.2eeb47d494873p-13, -0x1.2d5b4a0273a6bp-18,
    -0x1.a6582331d10dap-16, -0x1.9df3646f63442p-20, 0x1.68a5ac2431211p-19, -0x1.1dca2cfdf30c8p-21,
    -0x1.0546fbf36c99fp-24, 0x1.245a821243bb3p-26, 0x1.1abef8c203b44p-29, 0x1.5d01c097d968dp-34, 0x1.82ea3b79bf1a2p-40};

// tanh(x), in 4 pieces for each octave of x + 5 / 8
TABLE_OF(f32, tanh_pieces) = {0x1.9e8p+0, 0x1.1p+1, 0x1.4d8p+1, 0x1.8fcp+1, 0x1.eb8p+1, 0x1.394p+2, 0x1.75cp+2,
    0x1.b8cp+2, 0x1.0a4p+3, 0x0p+0, 0x1.85p-3, 0x1.45p-2, 0x1.f5p-2, 0x1.7dp-1, 0x1.fe8p-1, 0x1.3f8p+0, 0x1.d957fep-1,
    0x1.f1994ep-1, 0x1.fa715cp-1, 0x1.fe04f2p-1, 0x1.ff86eap-1, 0x1.fff14ep-1, 0x1.fffdc8p-1, 0x1.ffffbap-1,
    0x1.fffffcp-1, 0x0p+0, 0x1.806372p-3, 0x1.3a8286p-2, 0x1.d083a4p-2, 0x1.43665cp-1, 0x1.854e0ap-1, 0x1.b20a54p-1,
    0x1.29936cp-3, 0x1.c65b16p-5, 0x1.61babap-6, 0x1.fa13p-8, 0x1.e41814p-10, 0x1.d6432p-13, 0x1.1bfc26p-15,
    0x1.17fc88p-18, 0x1.fd3c2cp-23, 0x1p+0, 0x1.edf6acp-1, 0x1.cfb372p-1, 0x1.96a45p-1, 0x1.33ba46p-1, 0x1.aff9bep-2,
    0x1.2018fap-2, -0x1.131f9ap-3, -0x1.b99194p-5, -0x1.5ddfdap-6, -0x1.f81538p-8, -0x1.e32476p-10, -0x1.d59b4ep-13,
    -0x1.1bacc8p-15, -0x1.17a076p-18, -0x1.f3301cp-23, 0x1.4f121p-22, -0x1.72d8cep-3, -0x1.1cd73p-2, -0x1.70ec22p-2,
    -0x1.84bf08p-2, -0x1.487598p-2, -0x1.e876c2p-3, 0x1.3650ap-4, 0x1.15b6dep-5, 0x1.c87de8p-7, 0x1.4d77ap-8,
    0x1.42783p-10, 0x1.385d04p-13, 0x1.7b61ap-16, 0x1.745e8cp-19, 0x1.53aecep-23, -0x1.555b2ep-2, -0x1.26822cp-2,
    -0x1.bb5316p-3, -0x1.9edb88p-4, 0x1.431f58p-5, 0x1.a701aap-4, 0x1.bc0c08p-4, -0x1.97c782p-6, -0x1.ec5dcp-7,
    -0x1.b7cb2cp-8, -0x1.4bc17cp-9, -0x1.4eb9fp-11, -0x1.47d5c2p-14, -0x1.8ba038p-17, -0x1.86e456p-20, -0x1.957288p-24,
    0x1.efafeap-12, 0x1.d32b22p-4, 0x1.4563f6p-3, 0x1.51daa4p-3, 0x1.a01d0ap-4, 0x1.d7d1aep-6, -0x1.8bb1f8p-7,
    0x1.1fd204p-10, 0x1.23c638p-8, 0x1.354c4cp-9, 0x1.ffb3d8p-11, 0x1.f0755p-13, 0x1.10745ep-15, 0x1.2782f4p-18,
    0x1.4006fep-21, 0x1.23e97cp-25, 0x1.0a3666p-3, 0x1.8bd81ap-4, 0x1.7e613ep-5, -0x1.a2be8cp-6, -0x1.0386d4p-4,
    -0x1.7bd63p-5, -0x1.3ebd18p-6};
