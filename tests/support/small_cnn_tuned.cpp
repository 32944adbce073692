/// The compiled trainers whose bits are compared. They are built with optimisation, where a compiler may contract
/// arithmetic differently in each kernel that an update is fused into.
#include "support/small_cnn_model.hpp"

namespace support::small_cnn {

executor on_compiled() { return schedules_on<compiled>(); }

} // namespace support::small_cnn
