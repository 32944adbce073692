/// ingrain's core: models, backends and training.
#pragma once

#include <ingrain/base/config.hpp>

#include <ingrain/compiler/print.hpp>
#include <ingrain/train/early_stopping.hpp>
#include <ingrain/train/embedded.hpp>
#include <ingrain/train/fit.hpp>
#include <ingrain/train/in_memory.hpp>
#include <ingrain/train/lora.hpp>
#include <ingrain/train/predictor.hpp>
#include <ingrain/train/progress.hpp>
#include <ingrain/train/schedules.hpp>
#include <ingrain/train/stored_values.hpp>
#include <ingrain/train/subset.hpp>
#include <ingrain/train/trainer.hpp>
#include <ingrain/train/transfer.hpp>
