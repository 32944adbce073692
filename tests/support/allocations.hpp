/// Counts allocations, by replacing operator new for the whole test program.
#pragma once

namespace support {

/// How many there have been, on all threads.
long allocations();

} // namespace support
