/// Writing files safely: output_file replaces one all at once, file_rights says who may use it, and followed,
/// same_file and is_stream tell where a path leads.
#pragma once

#include <ingrain/io/bytes/output_file.hpp>
