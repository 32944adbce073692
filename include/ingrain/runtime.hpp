/// ingrain's core with the run-time executor, which trains a model that is a value.
#pragma once

#include <ingrain/ingrain.hpp>
#include <ingrain/train/by_length.hpp>
#include <ingrain/train/runtime_plan.hpp>
#include <ingrain/train/runtime_predictor.hpp>
#include <ingrain/train/runtime_trainer.hpp>
