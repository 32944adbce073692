#include "commands.hpp"
#include "executor_flags.hpp"
#include "inference.hpp"
#include "named/answers.hpp"
#include "result_file.hpp"

#include <deque>

namespace ingrain::cli {
namespace {

/// For photos, texts and a model that was trained on names. Arrays through any other model give bare numbers.
std::optional<answer_rows> answers_for(const inference& job, const std::string& path) {
    const result_format format(path);
    const std::vector<model_port>& ports = job.model().outputs();
    const bool has_names = job.named() || job.model().metadata().notes.contains(note::targets);
    if (!has_names || format.kind != result_format::form::text || ports.size() != 1 || !ports[0].shape.batched ||
        ports[0].element != dtype::real)
        return std::nullopt;
    return answer_rows(job.model(), job.inputs(), format.separator);
}

void predict(const train_request& request, const std::vector<std::string>& outputs) {
    const inference job(request, false);
    const std::vector<model_port>& ports = job.model().outputs();
    require_one_each(outputs.size(), ports, "--output", "output");
    check_outputs(outputs, job.model(), files_of(request));
    for (const std::string& path : outputs) static_cast<void>(result_format(path));
    const std::optional<answer_rows> answers = answers_for(job, outputs.front());

    std::deque<result_file> files;
    for (std::size_t at = 0; at < ports.size(); ++at) files.emplace_back(outputs[at], ports[at], job.inputs().size());
    if (answers) files[0].append_text(answers->header());
    job.run([&](std::size_t first, std::size_t /*count*/, const std::vector<std::vector<double>>& results) {
        if (answers) return files[0].append_text(answers->rows(first, results[0]));
        for (std::size_t at = 0; at < ports.size(); ++at) files[at].append(results[at]);
    });
    for (result_file& file : files) file.commit();
}

} // namespace

void add_predict(CLI::App& program) {
    const auto request = std::make_shared<train_request>();
    const auto outputs = std::make_shared<std::vector<std::string>>();
    CLI::App& command = *program.add_subcommand("predict", "Write a model's answers, or its own outputs");
    command
        .add_option("--output", *outputs, "A .npy, .csv, .tsv, .txt or raw file, gzipped or not; once for each output")
        ->required()
        ->allow_extra_args(false);
    add_inference_flags(command, *request);
    refuse_compiler_flags(command);
    command.callback([=] { predict(*request, *outputs); });
}

} // namespace ingrain::cli
