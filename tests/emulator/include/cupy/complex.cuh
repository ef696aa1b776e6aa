// Thrust's complex functions, as the host's library has them.
#include <complex>

namespace thrust = std;
