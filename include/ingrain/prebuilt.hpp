/// The run-time executor and the importers as the optional library has them: the same calls, but no kernel or importer
/// is compiled in the caller's file. Needs that library.
#pragma once

#include <ingrain/io/model_outline.hpp>
#include <ingrain/train/by_length.hpp>
#include <ingrain/train/runtime_plan.hpp>
#include <ingrain/train/runtime_predictor.hpp>
#include <ingrain/train/runtime_trainer.hpp>

namespace ingrain {

namespace backend {

/// For the run-time executor: `cpu`, with the widest vectors that the processor turns out to have.
struct prebuilt {
    static constexpr std::string_view name = "cpu";
};

} // namespace backend

namespace detail {

kernel_set<float> prebuilt_kernels(const runtime::any_optimizer& chosen);

template <> struct kernel_source<backend::prebuilt, float, runtime::operations<>> {
    template <optimizer Optimizer> static kernel_set<float> with(const Optimizer& chosen, layout_id order) {
        static_assert(std::convertible_to<Optimizer, runtime::any_optimizer>,
                      "the library has kernels only for its own optimizers; use backend::cpu<>");
        kernel_set<float> kernels = prebuilt_kernels(chosen);
        kernels.optimizer.rule_bytes = sizeof(rule_of<Optimizer, float>);
        kernels.layout = order;
        return kernels;
    }
};

extern template class runtime_executor<float>;
extern template class plan_cache<float>;

} // namespace detail

namespace prebuilt {

using trainer = runtime::trainer<runtime::any_optimizer, backend::prebuilt>;
using predictor = runtime::predictor<backend::prebuilt>;

/// The instruction set of the kernels in use, such as "avx2". The variable INGRAIN_VECTORS may name a narrower one.
std::string_view vectors();

/// As those of model_file.hpp. With a default for the options after `content`, g++ 12 would find a call such as
/// try_read_model(path, {.classes = 2}) ambiguous.
result<model_file> try_read_model(std::string path, const import_options& options = {});
result<model_file> try_read_model(const std::string& path, std::vector<unsigned char> content,
                                  const import_options& options);
inline model_file read_model(const std::string& path, const import_options& options = {}) {
    return prebuilt::try_read_model(path, options).value();
}

/// As that of model_survey.hpp.
result<model_survey> try_survey_model(std::string path, const import_options& options = {});

} // namespace prebuilt
} // namespace ingrain
