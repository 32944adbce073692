/// ingrain's core: models, backends and training.
#pragma once

#include <ingrain/base/config.hpp>

#include <ingrain/compiler/print.hpp>
#include <ingrain/train/trainer.hpp>
