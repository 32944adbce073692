/// All that the reader of a file format uses.
#pragma once

#include <ingrain/io/import/any_batch.hpp>
#include <ingrain/io/import/loops.hpp>
#include <ingrain/io/import/narrow_types.hpp>
#include <ingrain/io/import/normalization.hpp>
#include <ingrain/io/import/outputs.hpp>
#include <ingrain/io/import/recurrent.hpp>
#include <ingrain/io/output_file.hpp>
