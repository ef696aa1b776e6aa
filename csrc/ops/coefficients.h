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

// asin(s) = s + s^3 P(s^2) for |s| <= 1 / 2
TABLE_OF(f32, arcsin) = {0x1.5555c8p-3, 0x1.330204p-4, 0x1.747bcp-5, 0x1.8c3dcep-6, 0x1.595cdcp-5};
TABLE_OF(f64, arcsin) = {0x1.555555555539p-3, 0x1.333333336e855p-4, 0x1.6db6db4276871p-5, 0x1.f1c72c3a401bcp-6,
    0x1.6e89f422db4d5p-6, 0x1.1c6be34238d51p-6, 0x1.c6fda4464553cp-7, 0x1.8ec3af11c3ba3p-7, 0x1.abc9c5f5e1a82p-8,
    0x1.3ff838f44a996p-6, -0x1.09d8618a199e1p-6, 0x1.056f1aecf5defp-5};

// erf(x), in 8 pieces for each octave of x + 2
TABLE_OF(f32, erf_pieces) = {0x0p+0, 0x1.8p-2, 0x1.4p-1, 0x1.cp-1, 0x1.2p+0, 0x1.6p+0, 0x1.ap+0, 0x1.ep+0, 0x1.2p+1,
    0x1.6p+1, 0x1.ap+1, 0x1.ep+1, 0x1.1p+2, 0x1.3p+2, 0x1.5p+2, 0x1.7p+2, 0x0p+0, 0x1.9dd0d2p-2, 0x1.3f196ep-1,
    0x1.91724ap-1, 0x1.c6dad2p-1, 0x1.e5768cp-1, 0x1.f4f694p-1, 0x1.fbe61ep-1, 0x1.ff4048p-1, 0x1.fff2dp-1,
    0x1.ffff7p-1, 0x1.fffffcp-1, 0x1p+0, 0x1p+0, 0x1p+0, 0x1p+0, 0x1.20dd74p+0, 0x1.f5f0dp-1, 0x1.86e96ap-1,
    0x1.0cab62p-1, 0x1.45e99cp-2, 0x1.5ce596p-3, 0x1.499d46p-4, 0x1.12ceb2p-5, 0x1.d413d8p-8, 0x1.3363c4p-11,
    0x1.e9d07p-16, 0x1.d9885cp-21, 0x1.15d6c4p-26, 0x1.8bf30cp-33, 0x1.56e89ap-40, 0x1.696032p-48, 0x1.5ddf5ep-17,
    -0x1.78733ep-2, -0x1.e8a2a8p-2, -0x1.d62ba8p-2, -0x1.6ea73cp-2, -0x1.dfbcep-3, -0x1.0bd094p-3, -0x1.01a23cp-4,
    -0x1.073794p-6, -0x1.a5e922p-10, -0x1.8bf9cap-14, -0x1.b70dd2p-19, -0x1.20f46p-24, -0x1.c4a802p-31, -0x1.a64334p-38,
    -0x1.d4bf74p-46, -0x1.817172p-2, -0x1.e1108cp-3, -0x1.c8249ep-5, 0x1.7c992ep-4, 0x1.4cb2d6p-3, 0x1.4374fep-3,
    0x1.d66546p-4, 0x1.143e7cp-4, 0x1.63fb62p-6, 0x1.69763ep-9, 0x1.991e14p-13, 0x1.09096cp-17, 0x1.8eb072p-23,
    0x1.5f04bep-29, 0x1.6b6854p-36, 0x1.baecd8p-44, 0x1.506f1cp-9, 0x1.52f28p-3, 0x1.67919ep-3, 0x1.cb7a1p-4,
    0x1.cfd07p-6, -0x1.ebe5bap-6, -0x1.94bc28p-5, -0x1.59759ap-5, -0x1.3cb32ep-6, -0x1.be03f6p-9, -0x1.450ee4p-12,
    -0x1.057e86p-16, -0x1.df555cp-22, -0x1.fd890ep-28, -0x1.3dbfb4p-34, -0x1.d4a078p-42, 0x1.ad25a6p-4, 0x1.7be88ep-5,
    -0x1.b469d6p-6, -0x1.1111fcp-4, -0x1.f44aacp-5, -0x1.f6420ap-6, -0x1.32b3eap-9, 0x1.72b60cp-7, 0x1.5a8168p-7,
    0x1.7349bcp-9, 0x1.5ed45ap-12, 0x1.562d32p-16, 0x1.6e592cp-21, 0x1.bbfc14p-27, 0x1.361b74p-33, 0x1.f9f25p-41};
TABLE_OF(f64, erf_pieces) = {0x0p+0, 0x1.8p-2, 0x1.4p-1, 0x1.cp-1, 0x1.2p+0, 0x1.6p+0, 0x1.ap+0, 0x1.ep+0, 0x1.2p+1,
    0x1.6p+1, 0x1.ap+1, 0x1.ep+1, 0x1.1p+2, 0x1.3p+2, 0x1.5p+2, 0x1.7p+2, 0x0p+0, 0x1.9dd0d2b721f39p-2,
    0x1.3f196dcd0f135p-1, 0x1.91724951b8fc6p-1, 0x1.c6dad2829ec62p-1, 0x1.e5768c3b4a3fcp-1, 0x1.f4f693b67bd77p-1,
    0x1.fbe61eef4cf6ap-1, 0x1.ff404760319b4p-1, 0x1.fff2cfb0453d9p-1, 0x1.ffff6f9f67e55p-1, 0x1.fffffc2f171e3p-1,
    0x1.fffffff01a8b6p-1, 0x1.ffffffffd759dp-1, 0x1.ffffffffffc05p-1, 0x1.ffffffffffffcp-1, 0x1.20dd750429b6dp+0,
    0x1.f5f0cdaf15313p-1, 0x1.86e9694134b9ep-1, 0x1.0cab61f084b93p-1, 0x1.45e99bcbb7915p-2, 0x1.5ce595c455b0ap-3,
    0x1.499d478bca735p-4, 0x1.12ceb37ff9bc3p-5, 0x1.d4143a9dfe96p-8, 0x1.3360ccd23db3ap-11, 0x1.e9b5e8d00cec3p-16,
    0x1.d9371e2ff79e2p-21, 0x1.155a09065d255p-26, 0x1.8a61745ed2f8dp-33, 0x1.5422ef5deee22p-40, 0x1.63daf8b7417ffp-48,
    0x1.3d9c95a908401p-46, -0x1.78749a434fe4ep-2, -0x1.e8a3c39181e84p-2, -0x1.d62beb64e8442p-2, -0x1.6ea6cf452e838p-2,
    -0x1.dfbbadedf5d2ep-3, -0x1.0bcfca21947dbp-3, -0x1.01a1c847fa207p-4, -0x1.074b60f8df528p-6, -0x1.a6a519a114588p-10,
    -0x1.8de3cd290a781p-14, -0x1.bba3ac4d047a9p-19, -0x1.26afa996a8e2bp-24, -0x1.d453ba2cd86bep-31,
    -0x1.be6dda12a406fp-38, -0x1.ff8ac5048a59cp-46, -0x1.812746b046652p-2, -0x1.e106c51d1ef3p-3, -0x1.c81050216a48ep-5,
    0x1.7c9d756a11cedp-4, 0x1.4cb3cf0aa10c9p-3, 0x1.4374d82e04d2bp-3, 0x1.d6631e1a28f27p-4, 0x1.143d1c6f4f203p-4,
    0x1.63ef61e8246ecp-6, 0x1.69cf466ccdf7fp-9, 0x1.9aa489e3c96b8p-13, 0x1.0b6a7b0f21089p-17, 0x1.95ea6fe0078fep-23,
    0x1.6a8aeba2c1b18p-29, 0x1.7f8a0f2e542cbp-36, 0x1.e2d06d092d179p-44, 0x1.13b2df12a391ap-32, 0x1.5529abcd004bap-3,
    0x1.6963c8a39cb78p-3, 0x1.cc60567d7955ep-4, 0x1.ca5083167a3f9p-6, -0x1.f3b8d52d35366p-6, -0x1.974c03686748fp-5,
    -0x1.5a316520b8328p-5, -0x1.38a98327648d6p-6, -0x1.ab0c273b0f55cp-9, -0x1.2c7d5ef0551d8p-12, -0x1.d06f585cde552p-17,
    -0x1.96ba736ebf9d7p-22, -0x1.9b017b4c1f19bp-28, -0x1.e4cb4e921df68p-35, -0x1.505d9edabd87ap-42,
    0x1.ce2f1f07e3e8ap-4, 0x1.7488b8a7bb924p-5, -0x1.c1242df7cba2cp-6, -0x1.1350f4b305cb6p-4, -0x1.f65d15f463c15p-5,
    -0x1.f572c4c98a70ap-6, -0x1.17d430bf7e441p-9, 0x1.779b1e5594a72p-7, 0x1.5d3b17bba8333p-7, 0x1.6935960663846p-9,
    0x1.490a4d2385d6cp-12, 0x1.3436bc9dea8a6p-16, 0x1.3b468017c4748p-21, 0x1.6b43c99a0a616p-27, 0x1.e044b67fa5c25p-34,
    0x1.70b7097566838p-41, 0x1.d84a6eee00667p-23, -0x1.9a7945cd03b63p-5, -0x1.52b2668a76aeap-5, -0x1.53bb4a6169bb8p-7,
    0x1.fd1c6c1118ec8p-7, 0x1.6b16f52c221ccp-6, 0x1.d857f2c565b7ep-7, 0x1.0d099c7c0558cp-8, -0x1.7cae0dbc04b58p-9,
    -0x1.b2755bbf17b57p-10, -0x1.145464e9b0ad7p-12, -0x1.4357b61490abfp-16, -0x1.8868e0332ec46p-21,
    -0x1.042f1bd1e32b6p-26, -0x1.83e9ed33b37e8p-33, -0x1.4aec6f1238636p-40, -0x1.b83a30854abb4p-6,
    -0x1.65c10a171392fp-8, 0x1.c7cd8e73c16f1p-7, 0x1.30ac2492a9243p-6, 0x1.3acc810f5bf31p-7, -0x1.73ff9f6044ae2p-10,
    -0x1.954ab008dff05p-8, -0x1.42fcb8335c6bfp-8, -0x1.5f8312ba0aa5ap-11, 0x1.52b626408200ap-11, 0x1.647f71d69ff1cp-13,
    0x1.110de521737d9p-16, 0x1.916e92bd0d3b1p-21, 0x1.35dc791b9053dp-26, 0x1.06592a4239798p-32, 0x1.f3c4657046a1fp-40,
    0x1.f9260e69b96bep-16, 0x1.709ab4e269bc4p-7, 0x1.b62f36e190e2ep-8, -0x1.e3f4b21dd0c84p-10, -0x1.8b43c2c5a7661p-8,
    -0x1.174046ee53caep-8, -0x1.2e43f5a84568p-11, 0x1.76ff56123917p-10, 0x1.06030f4d5d466p-10, -0x1.75582c55b1a58p-14,
    -0x1.56747a190c006p-14, -0x1.75667776de053p-17, -0x1.566f4f4bfd5cp-21, -0x1.38379a9d694c2p-26,
    -0x1.2ece10dd4f935p-32, -0x1.43d83764681bep-39, 0x1.49dc5f9b8c71ep-8, 0x1.0410311a79538p-13, -0x1.dc251eab80508p-9,
    -0x1.aaec0459af2e1p-9, -0x1.7a251d92d1068p-12, 0x1.9d9f8ec3811a7p-10, 0x1.71cbed9b1865cp-10, 0x1.7bca2199f3381p-12,
    -0x1.835315518e12dp-12, -0x1.2abb3e431611dp-14, 0x1.b2c373079cb3ep-16, 0x1.99f5787c42703p-18, 0x1.eab4beda1dcb7p-22,
    0x1.0d4e644aa7da5p-26, 0x1.2e3f0959dd0c4p-32, 0x1.6d2e811a280d3p-39, 0x1.a257b6f26e73bp-11, -0x1.0754fe2b77c9dp-9,
    -0x1.80eb59a880203p-11, 0x1.d6d2b088a7669p-11, 0x1.2e506263913ap-10, 0x1.534f2d8a0b1b3p-12, -0x1.75411a19b0c05p-12,
    -0x1.991a7b855a43ap-12, -0x1.82d462b41d007p-17, 0x1.cd7c372889d37p-15, -0x1.389290c996694p-19,
    -0x1.5d83e1a7ca807p-19, -0x1.274a0cb14b23cp-22, -0x1.9027ca94a496cp-27, -0x1.06af62223f105p-32,
    -0x1.682644a2742e1p-39, -0x1.85a7e70e9eff7p-9, 0x1.f09e82412486dp-14, 0x1.523636f97cddcp-11, 0x1.a87f891c7c14cp-12,
    -0x1.44974f3175648p-13, -0x1.602f461529b1cp-12, -0x1.0511fc2f7de8bp-13, 0x1.4248e30205a04p-14,
    0x1.11485513ea1b9p-14, -0x1.09d036db9c8a6p-16, -0x1.80a58d13ebbd8p-19, 0x1.a0727e87c0d86p-21, 0x1.27df9e0bc6acdp-23,
    0x1.01ac192afbaaap-27, 0x1.931fa37f565dcp-33, 0x1.3d60746fa32ecp-39, 0x1.a79f430ae73a1p-9, 0x1.356e36f091c21p-12,
    0x1.16b2e641e9e9ep-15, -0x1.8c6803658827ap-13, -0x1.2687a94c4d387p-13, 0x1.dc3c6b6136337p-16, 0x1.6e3241ec9ca45p-14,
    0x1.2d9cfe4f96e1dp-15, -0x1.7054d9849ebf6p-16, -0x1.53bb00adbf35ap-20, 0x1.ff31b34b8715bp-20,
    -0x1.5b7cd99253936p-24, -0x1.e5b71cff7a24cp-25, -0x1.2aeee1f92e57cp-28, -0x1.250b71089233bp-33,
    -0x1.140cad664cb3ap-39, -0x1.0b8774c77f55ep-9, -0x1.15fc53fb24cebp-14, 0x1.1733810ce3087p-11,
    -0x1.4af91cefe2a46p-12, -0x1.94261d0010e7ep-12, -0x1.6741593f8f7e6p-16, -0x1.caa39d94f6378p-16,
    -0x1.5715ec597adbcp-14, -0x1.9da95e07c75e6p-20, 0x1.68a3bf2b48d4ep-19, -0x1.1db9fbe3eb8d8p-21,
    -0x1.0536a4b233d5ap-24, 0x1.245c19c265336p-26, 0x1.1ac4ce37ce9f2p-29, 0x1.5cc17d280ae53p-34, 0x1.82bc1454fb0b7p-40};

// tanh(x), in 4 pieces for each octave of x + 5 / 8
TABLE_OF(f32, tanh_pieces) = {0x1.ap+0, 0x1.1p+1, 0x1.5p+1, 0x1.9p+1, 0x1.fp+1, 0x1.38p+2, 0x1.78p+2, 0x1.b8p+2,
    0x1.0cp+3, 0x0p+0, 0x1.8p-3, 0x1.4p-2, 0x1p-1, 0x1.8p-1, 0x1p+0, 0x1.4p+0, 0x1.d9c6fap-1, 0x1.f1994ep-1,
    0x1.faa794p-1, 0x1.fe06ecp-1, 0x1.ff8f22p-1, 0x1.fff0b8p-1, 0x1.fffdeep-1, 0x1.ffffb8p-1, 0x1.fffffcp-1, 0x0p+0,
    0x1.7b8ffap-3, 0x1.35f98ap-2, 0x1.d9353ep-2, 0x1.45323ep-1, 0x1.85efacp-1, 0x1.b2523cp-1, 0x1.265e22p-3,
    0x1.c65b16p-5, 0x1.545204p-6, 0x1.f81be4p-8, 0x1.c34a44p-10, 0x1.e8f7ecp-13, 0x1.08b9b8p-15, 0x1.1e9e14p-18,
    0x1.c9904p-23, 0x1p+0, 0x1.ee69e4p-1, 0x1.d11574p-1, 0x1.92a94ap-1, 0x1.3173b2p-1, 0x1.ae0dcp-2, 0x1.1f2512p-2,
    -0x1.10681ap-3, -0x1.b99194p-5, -0x1.50bffp-6, -0x1.f621fep-8, -0x1.c259a2p-10, -0x1.e84c66p-13, -0x1.086364p-15,
    -0x1.1e419p-18, -0x1.bee2cp-23, 0x1.4f121p-22, -0x1.6e865p-3, -0x1.199214p-2, -0x1.7425eep-2, -0x1.8403cep-2,
    -0x1.478742p-2, -0x1.e729e2p-3, 0x1.33ed4cp-4, 0x1.15b6dep-5, 0x1.b79bc8p-7, 0x1.4c2c94p-8, 0x1.2bb3acp-10,
    0x1.456e66p-13, 0x1.607a5ap-16, 0x1.7da45p-19, 0x1.297ee4p-23, -0x1.555b2ep-2, -0x1.27ab0ep-2, -0x1.c19e54p-3,
    -0x1.81f40ap-4, 0x1.567882p-5, 0x1.a85fdp-4, 0x1.bba804p-4, -0x1.973e36p-6, -0x1.ec5dcp-7, -0x1.a8ac76p-8,
    -0x1.4a811ep-9, -0x1.38e202p-11, -0x1.55142ep-14, -0x1.719f3cp-17, -0x1.903bc8p-20, -0x1.6db032p-24, 0x1.efafeap-12,
    0x1.ce7908p-4, 0x1.43353ep-3, 0x1.4f0d32p-3, 0x1.987e5cp-4, 0x1.cca6acp-6, -0x1.91dc6ap-7, 0x1.1ff344p-10,
    0x1.23c638p-8, 0x1.354164p-9, 0x1.ffad6ap-11, 0x1.f071p-13, 0x1.106f0ap-15, 0x1.27807ap-18, 0x1.400406p-21,
    0x1.23f9p-25, 0x1.0a3666p-3, 0x1.9d7174p-4, 0x1.66e928p-5, -0x1.a153d2p-6, -0x1.03f47ap-4, -0x1.7befcep-5,
    -0x1.3e9184p-6};
