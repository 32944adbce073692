/// Fine-tuning a pretrained language model, and generating text with it. Needs nlohmann/json, PCRE2 and utf8proc.
#pragma once

#include <ingrain/language/generator.hpp>
#include <ingrain/language/lora_trainer.hpp>
#include <ingrain/language/merge.hpp>
#include <ingrain/language/packed.hpp>
#include <ingrain/language/token_progress.hpp>
#include <ingrain/train/fit.hpp>
#include <ingrain/train/schedules.hpp>
#include <ingrain/train/subset.hpp>
