// Written by tools/coefficients.py. Polynomials list their lowest power first.
#pragma once

// log(2) in two parts, the first short enough to multiply exactly
TABLE_OF(f32, ln2) = {0x1.62ep-1, 0x1.0bfbe8p-15};
TABLE_OF(f64, ln2) = {0x1.62e42fefap-1, 0x1.cf79abc9e3b3ap-40};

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

// exp(r) = 1 + r + r^2 P(r) for |r| <= log(2) / 32
TABLE_OF(f32, exp) = {0x1.00022ap-1, 0x1.55576cp-3};
TABLE_OF(f64, exp) = {0x1.0000000000005p-1, 0x1.5555555487bffp-3, 0x1.555555545d049p-5, 0x1.11124086a8e7ap-7,
    0x1.6c18610d6e16ap-10};

// expm1(2 r) / 2 = r + r^2 P(r) for |r| <= log(2) / 4
TABLE_OF(f32, tanh) = {0x1p+0, 0x1.5554acp-1, 0x1.5554c4p-2, 0x1.122ba6p-3, 0x1.6d773cp-5};
TABLE_OF(f64, tanh) = {0x1.0000000000006p+0, 0x1.5555555555555p-1, 0x1.55555555518efp-2, 0x1.1111111110e9dp-3,
    0x1.6c16c1815a5bfp-5, 0x1.a01a01a4f3e72p-7, 0x1.a0199fe49faf1p-9, 0x1.71de16f5fbd47p-11, 0x1.28a96e2280062p-13,
    0x1.af24e4933bdccp-16};

// 2 atanh(s) = 2 s + s^3 P(s^2) for |s| <= 1 / 5
TABLE_OF(f32, log) = {0x1.5555b4p-1, 0x1.992a9ap-2, 0x1.36eecep-2};
TABLE_OF(f64, log) = {0x1.5555555555773p-1, 0x1.99999998f173ep-2, 0x1.249249b1b08d8p-2, 0x1.c71c01a758e48p-3,
    0x1.7474d8c10fdd5p-3, 0x1.38539233e6ae2p-3, 0x1.3ab8ca95f19a8p-3};

// sin(r) = r + r^3 P(r^2) for |r| <= pi / 4
TABLE_OF(f32, sin) = {-0x1.555544p-3, 0x1.1106c4p-7, -0x1.991adp-13};
TABLE_OF(f64, sin) = {-0x1.5555555555547p-3, 0x1.111111110f572p-7, -0x1.a01a019bad808p-13, 0x1.71de351efa97p-19,
    -0x1.ae5e1f8cd91e4p-26, 0x1.5d7e3912d4fd2p-33};

// cos(r) = 1 + r^2 P(r^2) for |r| <= pi / 4
TABLE_OF(f32, cos) = {-0x1.ffffb6p-2, 0x1.553ed6p-5, -0x1.645306p-10};
TABLE_OF(f64, cos) = {-0x1.fffffffffff97p-2, 0x1.555555554efd3p-5, -0x1.6c16c163ec42cp-10, 0x1.a019f7f602f25p-16,
    -0x1.27df32c18ed29p-22, 0x1.1b84f800dd91p-29};

// asin(s) = s + s^3 P(s^2) for |s| <= 1 / 2
TABLE_OF(f32, arcsin) = {0x1.5555c8p-3, 0x1.330204p-4, 0x1.747bb8p-5, 0x1.8c3e5cp-6, 0x1.595c48p-5};
TABLE_OF(f64, arcsin) = {0x1.5555555555391p-3, 0x1.333333336e68bp-4, 0x1.6db6db428801fp-5, 0x1.f1c72c352b6c3p-6,
    0x1.6e89f48ecc69dp-6, 0x1.1c6bdda2d6806p-6, 0x1.c6fe07012a647p-7, 0x1.8ec16a29a381dp-7, 0x1.abdb8588b4785p-8,
    0x1.3fed24e59a111p-6, -0x1.09c8631cd70fep-6, 0x1.056a05f3c0ca5p-5};
