/// All that the reader of a file format uses.
#pragma once

#include <ingrain/io/bytes/output_file.hpp>
#include <ingrain/io/models/import/any_batch.hpp>
#include <ingrain/io/models/import/loops.hpp>
#include <ingrain/io/models/import/narrow_types.hpp>
#include <ingrain/io/models/import/normalization.hpp>
#include <ingrain/io/models/import/outputs.hpp>
#include <ingrain/io/models/import/quantized.hpp>
#include <ingrain/io/models/import/recurrent.hpp>
