// Written by tools/special_coefficients.py. Polynomials list their lowest power first.
#pragma once

// (log(2 pi) - 1) / 2 in two parts
TABLE_OF(f32, stirling_constant) = {0x1.acfe3ap-2, -0x1.e6d052p-27};
TABLE_OF(f64, stirling_constant) = {0x1.acfe390c97d69p-2, 0x1.3494bc9001442p-56};

// log gamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x for x >= 4
TABLE_OF(f32, stirling) = {0x1.555552p-4, -0x1.6bdd62p-9, 0x1.81b4bp-11};
TABLE_OF(f64, stirling) = {0x1.5555555555549p-4, -0x1.6c16c16bb5be7p-9, 0x1.a019ffe10af3cp-11, -0x1.381295b7d281bp-11,
    0x1.b90dd3a8d816ep-11, -0x1.f0c0fa545a53cp-10, 0x1.7a86abca164f5p-8, -0x1.259e35df8f057p-6, 0x1.1b565634b40cp-5};

// log gamma(1 + t) = t (t - 1) P((t - 3/4) / (t + 11/4)) for -1/4 <= t <= 3
TABLE_OF(f32, gammaln) = {0x1.ccf152p-2, -0x1.ac38d8p-2, 0x1.047aacp-3, -0x1.27a994p-3, 0x1.594382p-4, -0x1.71a2e8p-4,
    0x1.ecbf2ap-5, -0x1.fa06a2p-5, 0x1.230286p-4, -0x1.37e26ep-4};
TABLE_OF(f64, gammaln) = {0x1.ccf151e09cde8p-2, -0x1.ac38d56a6a1ep-2, 0x1.047c26c1d1b61p-3, -0x1.27ad0d4072dadp-3,
    0x1.589852ea18ab1p-4, -0x1.7088ef2667dd9p-4, 0x1.02840a9057d6dp-4, -0x1.0d7dadcb53a79p-4, 0x1.9d5b6ea2b0938p-5,
    -0x1.a98e23511f211p-5, 0x1.58274c8df3dbap-5, -0x1.5fcc030b20c0fp-5, 0x1.26a7c556d1f4fp-5, -0x1.2c33115c83ca6p-5,
    0x1.02ab4af40a67dp-5, -0x1.02723bc678305p-5, 0x1.b90fd4ea93686p-6, -0x1.fd469cf09861fp-6, 0x1.fb30fcb409509p-6,
    -0x1.a27fff6cd9107p-7, 0x1.3e6e10582ca81p-9, -0x1.b127ae369d214p-5, 0x1.e08a646ed860bp-5};

// 1 / gamma(1 + t) = 1 + t (t - 1) P(t - 1/2) for 0 <= t <= 1
TABLE_OF(f64, gamma) = {-0x1.06eba8214db69p-1, 0x1.514d3d90584b7p-3, 0x1.ae7f941ca50fap-5, -0x1.54ea68a3b456ep-5,
    0x1.9f4a6bcd5efecp-8, 0x1.1ad8e57092a26p-9, -0x1.2179813b59063p-10, 0x1.383d42d41318ap-13, 0x1.b25672f82432cp-16,
    -0x1.d1c6c38aefb85p-17, 0x1.1e7a1623c2fefp-19, 0x1.0acb70081b22p-24, -0x1.84d1ad16a23dfp-24, 0x1.2428722cfe645p-26};

// sin(pi r) / pi = r + r^3 P(r^2) for |r| <= 1/2
TABLE_OF(f64, sin_pi) = {-0x1.a51a6625307d3p+0, 0x1.9f9cb402bc429p-1, -0x1.86a8e4720a1dep-3, 0x1.ac6805cc89c0cp-6,
    -0x1.33816997c677ap-9, 0x1.3746a1886da6ep-13, -0x1.d3e6a4f0ba612p-18, 0x1.074388f8f4dd2p-22};

// digamma(x) = log(x) - 1 / (2 x) + P(1 / x^2) / x^2 for x >= 4
TABLE_OF(f64, far_digamma) = {-0x1.55555555552c1p-4, 0x1.1111110db241bp-7, -0x1.04103aebc758p-8, 0x1.110e571e79f74p-8,
    -0x1.efc8b4ef6176cp-8, 0x1.526cc6e8a933fp-6, -0x1.25e0f35f0b3f3p-4, 0x1.e618a69340c66p-3, -0x1.dcbba3bba0725p-2};

// The t with digamma(1 + t) = 0, in two parts
TABLE_OF(f64, digamma_root) = {0x1.d8b618d5af8fep-2, -0x1.1e563779a1f5bp-56};

// digamma(1 + t) = (t - root) P((t - 3/4) / (t + 11/4)) for -1/4 <= t <= 3
TABLE_OF(f64, digamma) = {0x1.b763ca67112ap-1, -0x1.2452fb45047fap+0, 0x1.90cf1e698a4ecp-1, -0x1.a41118afb4fe5p-1,
    0x1.8ac56fb1a3b7bp-1, -0x1.95dcd0678fc82p-1, 0x1.8cec6c4edabaep-1, -0x1.930943287d22ap-1, 0x1.8e47b1d01a08bp-1,
    -0x1.91fcfc2d12f84p-1, 0x1.8efcb1fe10077p-1, -0x1.9177074a4de78p-1, 0x1.8f6640207fdb4p-1, -0x1.9101a27b42dd4p-1,
    0x1.8f63df53e49dbp-1, -0x1.92de3d1eea2a7p-1, 0x1.92ca9722d1444p-1, -0x1.7f6f5e958226bp-1, 0x1.76cc2ada492c5p-1,
    -0x1.f81c498f7efb1p-1, 0x1.0d1ba79c66447p+0, -0x1.4bb4d14dbb57bp-5, -0x1.174fef168ceddp-3, -0x1.1cd9eb5eb93d2p+1,
    0x1.35feeea65f0cap+1};

// The root of digamma near -1/2, likewise
TABLE_OF(f64, negative_root) = {-0x1.02172b05ee26p-1, -0x1.2cd704405bff6p-57};

// digamma(that root + d) = d P(d) for |d| <= 1/8
TABLE_OF(f64, negative_digamma) = {0x1.1e12d46d5ae28p+3, -0x1.9e6287497864p-1, 0x1.02118e3b13f02p+5,
    -0x1.6168d467b7306p+1, 0x1.008bfe27a33aap+7, -0x1.d69d76e74758p+3, 0x1.00a29eb6898f7p+9, -0x1.2d820c1dacfdap+6,
    0x1.00f1154b459e7p+11, -0x1.709437b5d4a2bp+8, 0x1.015825bbbe9ebp+13, -0x1.b3cdc7ecd7d2cp+10, 0x1.017cd89c2069ep+15,
    -0x1.f877527c6a632p+12, 0x1.07743a9c1c9b5p+17, -0x1.1231bf14d1e0bp+15, 0x1.a52eecdb202c6p+18,
    -0x1.a78992ed49a64p+17, 0x1.df4ca9a9beaa4p+21};

// B(2 k) / (2 k)! from k = 1
TABLE_OF(f64, bernoulli) = {0x1.5555555555555p-4, -0x1.6c16c16c16c17p-10, 0x1.1566abc011567p-15, -0x1.bbd779334ef0bp-21,
    0x1.66a8f2bf70ebep-26, -0x1.22805d644267fp-31, 0x1.d6db2c4e09162p-37, -0x1.7da4e1f79955cp-42, 0x1.355871d652e9ep-47,
    -0x1.f57d968caacf1p-53};

// ndtr(-a) exp(a^2 / 2) (sqrt(2 pi) a + 2) = 1 + v P(v - 1/2) for a >= 0, where v = a / (a + 4)
TABLE_OF(f32, mills) = {0x1.155ccp-2, -0x1.2a7f8cp+0, 0x1.0de7fp+1, -0x1.3e96bap+1, 0x1.e516f4p+0, -0x1.460da8p-1,
    -0x1.745e14p-2, 0x1.d4f876p-2, 0x1.1c776ap-6, -0x1.d78974p-3, 0x1.688d7p-6, 0x1.4a0c52p-4};
TABLE_OF(f64, mills) = {0x1.155cc030e0546p-2, -0x1.2a7f8c3a55bccp+0, 0x1.0de7eb4cd3c55p+1, -0x1.3e96853ef18b1p+1,
    0x1.e517fd3116799p+0, -0x1.462cd6b6ef4e7p-1, -0x1.7487825449682p-2, 0x1.d8892c5746fcbp-2, 0x1.1e0e1093a2d86p-6,
    -0x1.03c17e53ced9dp-2, 0x1.b3fb156372853p-6, 0x1.3e24f0c29cd3cp-3, -0x1.aa61b5f5c9735p-7, -0x1.ba6e12c462c36p-4,
    -0x1.3827635b4a9dcp-7, 0x1.40d5966e2308bp-4, 0x1.f50b2aa2ac79p-6, -0x1.a07a3857967ap-5, -0x1.69fed624356e2p-5,
    0x1.31959b45531bap-6, 0x1.628dd162621a8p-5, 0x1.0bf09dc6cdf3bp-6, -0x1.afdb0ed501cc5p-6, -0x1.316b6c4d324a1p-5,
    0x1.c4581edd55b4fp-8, 0x1.954c7de339347p-6};

// erfinv(x) / x as a function of w = -log(1 - x^2), in 2 pieces for each octave of w + 4
TABLE_OF(f32, erfinv_pieces) = {0x1.3cp+9, 0x1.bd8p+9, 0x0p+0, 0x1.8bp+1, 0x1.75p+2, 0x1.418p+3, 0x1.ffp+3, 0x1.7cp+4,
    0x1.1ep+5, 0x1.9c8p+5, 0x1.2ap+6, 0x1.ad8p+6, 0x1.328p+7, 0x1.b28p+7, 0x1.35p+8, 0x1.b68p+8, 0x1.913ed4p+4,
    0x1.dcb736p+4, 0x1.c5bf8ap-1, 0x1.a4ee8p+0, 0x1.203e34p+1, 0x1.806838p+1, 0x1.eafcc2p+1, 0x1.2e3536p+2,
    0x1.75af9ap+2, 0x1.c347d6p+2, 0x1.106b16p+3, 0x1.482848p+3, 0x1.890a14p+3, 0x1.d4ddf6p+3, 0x1.1800dp+4,
    0x1.4dedeap+4, 0x1.46676p-6, 0x1.12cb1ap-6, 0x1.db2ap-3, 0x1.eccd64p-3, 0x1.9dc552p-3, 0x1.4474b8p-3, 0x1.02ae34p-3,
    0x1.a8945ep-4, 0x1.59d24cp-4, 0x1.1f9b96p-4, 0x1.dde3aep-5, 0x1.8d8baap-5, 0x1.4c638p-5, 0x1.16e766p-5,
    0x1.d35934p-6, 0x1.8810aep-6, -0x1.0919fcp-17, -0x1.3c714cp-18, 0x1.7a6f0ap-7, -0x1.859f24p-8, -0x1.bc10a6p-8,
    -0x1.efe58ap-9, -0x1.0094bcp-9, -0x1.1e2b2cp-10, -0x1.374538p-11, -0x1.6790dp-12, -0x1.9d9336p-13, -0x1.dd21a6p-14,
    -0x1.1743a6p-14, -0x1.4a4838p-15, -0x1.84c23ep-16, -0x1.cb4576p-17, 0x1.ae6b1p-28, 0x1.6c3ef4p-29, -0x1.31ceecp-9,
    -0x1.93be9p-11, 0x1.002eap-12, 0x1.646b2ap-13, 0x1.f3ce3ep-15, 0x1.7ce8bap-16, 0x1.15bbf8p-17, 0x1.beba34p-19,
    0x1.645ab2p-20, 0x1.1d7906p-21, 0x1.d43de4p-23, 0x1.868016p-24, 0x1.430836p-25, 0x1.0cc55cp-26, -0x1.b467aep-38,
    -0x1.060244p-39, -0x1.14c1p-13, 0x1.8d4524p-13, 0x1.3f1aa6p-16, -0x1.176c3p-17, -0x1.2c5c4ap-19, -0x1.3aa15p-21,
    -0x1.3404c4p-23, -0x1.59ad5ep-25, -0x1.7e9b28p-27, -0x1.aa227ap-29, -0x1.e9cd54p-31, -0x1.20555ap-32,
    -0x1.4f24b8p-34, -0x1.8919eep-36, 0x1.edceacp-48, 0x1.ab7244p-50, 0x1.a90196p-15, -0x1.c73c8p-17, -0x1.9457bap-18,
    0x1.4131eap-22, 0x1.8e4d64p-24, 0x1.23181ep-26, 0x1.7e4fep-29, 0x1.2eb7bp-31, 0x1.cd3e8p-34, 0x1.5f9a4ep-36,
    0x1.1fc492p-38, 0x1.e3958ap-41, 0x1.86b3eap-43, 0x1.477dd8p-45, -0x1.3b114cp-57, -0x1.71d66ep-60, -0x1.0d88a6p-23,
    -0x1.994d62p-20, 0x1.974266p-21, 0x1.a95e06p-27, -0x1.1cbc3p-28, -0x1.2324a4p-31, -0x1.0adf32p-34, -0x1.18e2fp-37,
    -0x1.36baeap-40, -0x1.45352cp-43, -0x1.797ceep-46, -0x1.ac98bap-49, -0x1.fb2ec4p-52, -0x1.1ea63p-54, 0x1.aa99ap-67,
    0x1.2b91dcp-71, -0x1.2b4ee8p-21, 0x1.d8a982p-22, -0x1.7e505p-25, -0x1.1560bep-28, 0x1.6e3802p-33, 0x1.ed4f4ep-37,
    0x1.6390ap-40, 0x1.03a3b8p-44, 0x1.7a1e8p-47, 0x1.b9dcfcp-50, 0x1.c3c024p-54, 0x1.3e1568p-58, 0x1.2996e8p-60,
    0x1.29b012p-65};
TABLE_OF(f64, erfinv_pieces) = {0x1.428p+9, 0x1.c18p+9, 0x0p+0, 0x1.71p+1, 0x1.7ap+2, 0x1.38p+3, 0x1.05p+4, 0x1.87p+4,
    0x1.198p+5, 0x1.a28p+5, 0x1.298p+6, 0x1.b38p+6, 0x1.328p+7, 0x1.b9p+7, 0x1.41p+8, 0x1.c1p+8, 0x1.955e3a2b3103p+4,
    0x1.dedb9124337b5p+4, 0x1.c5bf891b4ef6bp-1, 0x1.985ba75ad9df6p+0, 0x1.224210ca40476p+1, 0x1.7a57fa84263f8p+1,
    0x1.f083ffc5df1f3p+1, 0x1.32bc784420a73p+2, 0x1.72a266a336bb8p+2, 0x1.c6a38593e6222p+2, 0x1.102f531954cdcp+3,
    0x1.4a7a847541eedp+3, 0x1.890a140445646p+3, 0x1.d86504610680bp+3, 0x1.1d6d7358ee0b4p+4, 0x1.51ecfa27964cbp+4,
    0x1.4316e4a49c1d2p-6, 0x1.1190c6a8881a8p-6, 0x1.db29fb2fee5e4p-3, 0x1.f18a4c20d70ebp-3, 0x1.9b9c9b916aebbp-3,
    0x1.49267f70ead1cp-3, 0x1.ffeefc8d5eda8p-4, 0x1.a28f6ab86c2dcp-4, 0x1.5c96ff9e62cffp-4, 0x1.1d860e1797b81p-4,
    0x1.de4b33bff301ep-5, 0x1.8ac768d319f79p-5, 0x1.4c637faa745adp-5, 0x1.14d4a7e9a1349p-5, 0x1.ca7ea7e89310fp-6,
    0x1.83705e79b894p-6, -0x1.011c896ebb6f9p-17, -0x1.3838a65f6ed59p-18, 0x1.7a72e72c1ecafp-7, -0x1.63b8eefb358b7p-8,
    -0x1.b844793b4b8b4p-8, -0x1.022964de368a7p-8, -0x1.f175ec1d7d152p-10, -0x1.12508f0ec7dd2p-10,
    -0x1.3ebd203e2f4e1p-11, -0x1.5fda4167181b5p-12, -0x1.9e9ee42d3f55bp-13, -0x1.d344c79168257p-14,
    -0x1.1743914f7c038p-14, -0x1.42fb76190382ep-15, -0x1.6f1a1791ca485p-16, -0x1.bb37759c499dp-17,
    0x1.9900aec1ff402p-28, 0x1.6435111e05ffap-29, -0x1.3211025df592fp-9, -0x1.e7390d0df608fp-11, 0x1.0602828cc8958p-12,
    0x1.79ad49fa44ba5p-13, 0x1.dade05d9296d2p-15, 0x1.63298af4f97f1p-16, 0x1.20e1315c64761p-17, 0x1.aef493f3148c8p-19,
    0x1.65dd0f1ac1fe2p-20, 0x1.13b4715d78eddp-21, 0x1.d440bcf1d0ee2p-23, 0x1.784360043d117p-24, 0x1.259f7ff7e9b9bp-25,
    0x1.faa636731f81ap-27, -0x1.9683e57da980ap-38, -0x1.fbdffdc169f3ep-40, -0x1.0c86b860505e3p-13,
    0x1.a7e3e8e920dcep-13, 0x1.184ad54bbf71bp-16, -0x1.258663d8e2abbp-17, -0x1.18123a18dc067p-19,
    -0x1.1d69b1dbd5181p-21, -0x1.459e91c1288b2p-23, -0x1.48bc3e3eb5ab8p-25, -0x1.811c7e8af22a8p-27,
    -0x1.95f7d2d1960a3p-29, -0x1.ea1627f50f5c3p-31, -0x1.11b6cdea77ba1p-32, -0x1.2562356622195p-34,
    -0x1.69d0acdb51759p-36, 0x1.c46db6cbc501dp-48, 0x1.95717ee1e8731p-50, 0x1.87014eb79b36cp-15, -0x1.7d07c25ea8264p-17,
    -0x1.7b6d533007ee8p-18, 0x1.26f7acee89185p-22, 0x1.6cdfe05f1397ep-24, 0x1.ff5c208b1a8e7p-27, 0x1.99a6ea25afb42p-29,
    0x1.1829f3cbb9673p-31, 0x1.cf56c2234d35fp-34, 0x1.4e5672e2991b8p-36, 0x1.1efcaa1ae0c38p-38, 0x1.bdbbe8a4a5fcfp-41,
    0x1.482d8d4595582p-43, 0x1.214c9f8b0b203p-45, -0x1.0db36ddb0c9e4p-57, -0x1.5abf626a67258p-60, 0x1.0f1e31eb40ad6p-19,
    -0x1.1d461eda40db6p-19, 0x1.90a5bceedc9e7p-21, 0x1.2e6533aecae0ap-26, -0x1.ef053b0cff599p-29,
    -0x1.e910e14a308efp-32, -0x1.1360407a14b3ep-34, -0x1.feb2cde31545cp-38, -0x1.2a3b6971de954p-40,
    -0x1.26bb408372e19p-43, -0x1.67de5855384b5p-46, -0x1.84aa4103aed76p-49, -0x1.892fcfcfd332bp-52,
    -0x1.ef8f1ab9e885cp-55, 0x1.50cfe602c67b5p-67, 0x1.36a3a8284c332p-70, -0x1.0fcdaf2ed55f8p-20, 0x1.f7e136d22ec82p-22,
    -0x1.bbe89849ff4ffp-25, -0x1.4a4c76e56e25ap-28, 0x1.48ee8e1047e2cp-33, 0x1.e87fecf15f068p-37, 0x1.831020c336803p-40,
    0x1.e6e8b7e116df9p-44, 0x1.91c351889b4d6p-47, 0x1.0ffaabdc605d1p-50, 0x1.d87b64c6d0d13p-54, 0x1.62e6791a54666p-57,
    0x1.ed5e7c7ecf74cp-61, 0x1.bc8f5c55b86a3p-64, -0x1.b2e951740fc2cp-77, -0x1.1fc13061a0083p-80,
    -0x1.407e7206e671dp-25, -0x1.27fffca92882cp-26, -0x1.2b5b2d3d0ddb3p-30, 0x1.4d736b84bb5dcp-31,
    -0x1.7e25ede2c51f1p-38, -0x1.f6c787de279f1p-42, -0x1.18d3d1cc3d0a3p-45, -0x1.df77da2cc048dp-50,
    -0x1.1796ed1ac9fbbp-53, -0x1.035f5f6a30b8ep-57, -0x1.409742033e885p-61, -0x1.4f012d592c739p-65,
    -0x1.4004568cc7c71p-69, -0x1.9c5609295f2adp-73, 0x1.1ff614c2e9cfap-86, 0x1.116569ed5e869p-90, 0x1.87f801d13b49ap-26,
    -0x1.d257bfe6568edp-28, 0x1.c387489298683p-31, -0x1.e457bc6640a03p-35, 0x1.f3f284a0731d3p-44, 0x1.07d53e183a02dp-46,
    0x1.a15cafe4cc50dp-51, 0x1.e3bd00d70961cp-56, 0x1.8ece9821e4e47p-60, 0x1.fb1e4cf20fb6p-65, 0x1.be07636940b5p-69,
    0x1.443a111459837p-73, 0x1.a9b53e5d4aab5p-78, 0x1.8832a1a2d5724p-82, -0x1.84e8b916a5ad9p-96,
    -0x1.08cb3131ba211p-100, 0x1.91c68f54dc0b9p-31, 0x1.37d0da98fec0ap-30, -0x1.f82b31d47336p-34, 0x1.fba329ed4f8e5p-39,
    0x1.ed130b731925p-48, -0x1.172cac899fa3ap-51, -0x1.3bf9f4f71d4f7p-56, -0x1.f169fd5084e27p-62,
    -0x1.21ef9c65bb1bdp-66, -0x1.f95a75824f8d5p-72, -0x1.3c5f5a73deb73p-76, -0x1.40099ec01bbb8p-81,
    -0x1.20c0d8f8fec62p-86, -0x1.7c73f1ff243e8p-91, 0x1.0addc5c5ccc4bp-105, 0x1.0261c3cace3d7p-110,
    -0x1.160ed290c861ep-31, -0x1.2180f8788e536p-38, 0x1.07adf048fbd12p-37, -0x1.0cb9859f78b31p-43,
    -0x1.5f351bfeeffbep-50, 0x1.2551d7978630ap-56, 0x1.e5a082cee869dp-62, 0x1.040c972b9bf8ep-67, 0x1.ac1bc375144c8p-73,
    0x1.fe5ef81acbb7ap-79, 0x1.c8183208f33dcp-84, 0x1.41f1dfcb21ebep-89, 0x1.8dff6f11bf12ep-95, 0x1.76ea09a29053ep-100,
    -0x1.7378c0123efcdp-115, -0x1.0d33151a3216p-120, -0x1.d4890d761d207p-36, -0x1.78d576daac76ep-36,
    0x1.3f25bd455a866p-42, -0x1.44e32b9dcd65bp-47, 0x1.0b217a7b1ea1ep-53, -0x1.23aa273fbca0ap-61,
    -0x1.78f2c15c47242p-67, -0x1.10f5f375c186bp-73, -0x1.3f85e397896edp-79, -0x1.088d911787539p-85,
    -0x1.4cbfd12d7897cp-91, -0x1.43d3c2ae58faap-97, -0x1.165cf8a781a6dp-103, -0x1.768a552966371p-109,
    0x1.032b966aa7529p-124, 0x1.7351e3f74793bp-130, 0x1.1df098e541a65p-36, 0x1.672d45c6b583cp-39,
    -0x1.3c8c87c12c092p-43, 0x1.32c8588fad14dp-49, -0x1.3ef8a6de2d185p-57, 0x1.d55ebefaeff97p-67, 0x1.2688274f37bb3p-72,
    0x1.10e196dce181dp-79, 0x1.e09fa475a2fc1p-86, 0x1.2ace81dc87653p-92, 0x1.e3f81772505efp-99, 0x1.1eca49466a054p-105,
    0x1.86823e4819ac1p-112, 0x1.7ae61d5b046fap-118, -0x1.63766b475853cp-134, 0x1.9e1f9ee75240bp-141,
    -0x1.2dedc87135cb8p-41, 0x1.321c2c341127bp-43, 0x1.3e654ad8fd4a1p-46, -0x1.10d8e2ead33p-52, 0x1.4369f986eeca1p-61,
    -0x1.5afc6ffab6615p-71, -0x1.e2d52b69acc9ep-78, -0x1.828d2bafb0ce7p-85, -0x1.7a30f8b364eb4p-92,
    -0x1.44870990b4bb7p-100, -0x1.69ca93dd5e63cp-106, -0x1.bbc18e3d0d0efp-113, -0x1.098278a4524e5p-120,
    -0x1.758b9d8c4d379p-127, 0x1.27c7cb7156173p-143, -0x1.b0ed8a15749c5p-148, -0x1.1383e1e888d0ep-42,
    -0x1.9c8b7b5e60d5ep-45, -0x1.6259e34e1efcbp-51, 0x1.618a7e40c2a5cp-56, -0x1.3fcc97a97cfe3p-65,
    0x1.1d8603843e867p-75, 0x1.a6c1fcd6d3fc3p-83, 0x1.666c33b9e323p-90, 0x1.3e37e1c5e39b3p-98, -0x1.7ddfcb5db2ccap-107,
    0x1.4687c2da016aep-113, 0x1.2bb120829a3fep-119, 0x1.baf1abc271dbep-129, 0x1.8335d960ac7e5p-136,
    -0x1.0fa33a3b44816p-152, -0x1.36e5d54bc357cp-155, 0x1.aa62ff51feedap-46, -0x1.3ab857093739dp-48,
    -0x1.8725cf037677cp-54, -0x1.34297140a2cbcp-60, 0x1.00dd52cc143cp-69, 0x1.069ff15660152p-77, -0x1.00793fa62732p-88,
    0x1.fd62d7d5ae373p-96, -0x1.795bca1f4fcc7p-105, -0x1.5eca383d3ba33p-110, -0x1.e039486741002p-121,
    0x1.6e056623736c4p-127, -0x1.b73b8c58edcfp-137, -0x1.48d9e5351157cp-144};
