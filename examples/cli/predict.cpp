#include "any_columns.hpp"
#include "commands.hpp"
#include "executor_flags.hpp"
#include "import_flags.hpp"
#include "result_file.hpp"
#include "trainer/data.hpp"
#include "trainer/dynamic_axes.hpp"
#include "trainer/flags.hpp"
#include "trainer/safeguards.hpp"

#include <ingrain/prebuilt.hpp>

#include <deque>

namespace ingrain::cli {
namespace {

struct predict_request {
    std::string model;
    import_options import;
    data_request data;
    std::vector<std::string> outputs;
    std::optional<int> batch_size;
    int threads = 0;
};

void predict(const predict_request& request) {
    const auto source = [&](const import_options& chosen) { return prebuilt::try_read_model(request.model, chosen); };
    const model_file model = read_for_data(source, request.import, request.data).value();
    const std::vector<model_port>& ports = model.outputs();
    require_one_each(request.outputs.size(), ports, "--output", "output");
    check_outputs(request.outputs, model, request.data.inputs);
    for (const std::string& path : request.outputs) static_cast<void>(result_format(path));
    const file_samples data(request.data, model.inputs());
    const int batch_size = request.batch_size.value_or(32);
    const auto most = static_cast<std::size_t>(batch_size);
    if (model.mixes_samples() && !request.batch_size && data.size() > most)
        refuse(model.path(), ": its result for a sample depends on the others in the batch; give --batch-size ",
               data.size(), " to take all together, or a smaller one to take them in groups");
    for (const model_port& port : ports)
        if (!port.shape.batched && data.size() > most)
            refuse(model.path(), ": output ", in_quotes(port.name),
                   " has no batch axis, so --batch-size must take all ", data.size(), " samples");

    const options chosen{.batch = static_cast<int>(std::min(most, data.size())),
                         .max_threads = most_threads(request.threads)};
    result<prebuilt::predictor> predictor =
        prebuilt::predictor::try_create(model, {.options = chosen, .threads = request.threads});
    if (!predictor) refuse(model.path(), ": ", printable(predictor.message(), 1000));
    std::deque<result_file> files;
    for (std::size_t at = 0; at < ports.size(); ++at) files.emplace_back(request.outputs[at], ports[at], data.size());

    catch_stop_signals();
    any_columns::batch_type inputs;
    std::vector<std::vector<double>> results(ports.size());
    for (std::size_t first = 0; first < data.size(); first += most) {
        if (const int ending = stop_status(); ending != 0) throw CLI::RuntimeError(ending);
        std::vector<std::size_t> indices(std::min(most, data.size() - first));
        std::iota(indices.begin(), indices.end(), first);
        for (std::size_t at = 0; at < ports.size(); ++at)
            results[at].resize(product_of(extents_for(ports[at], indices.size())));
        any_columns{data}.gather(indices, inputs).check();
        predictor.value().predict_into(std::get<0>(inputs), results);
        for (std::size_t at = 0; at < ports.size(); ++at) files[at].append(results[at]);
    }
    for (result_file& file : files) file.commit();
}

} // namespace

void add_predict(CLI::App& program) {
    const auto request = std::make_shared<predict_request>();
    CLI::App& command = *program.add_subcommand("predict", "Write a model's own outputs");
    command.add_option("model", request->model, "A .tflite, .circle or .onnx file, or an nnpackage")->required();
    command
        .add_option("--output", request->outputs,
                    "A .npy, .csv, .tsv, .txt or raw file, gzipped or not; once for each output")
        ->required()
        ->allow_extra_args(false);
    command.add_option("--batch-size", request->batch_size, "By default 32")->check(CLI::Range(1, most_samples));
    add_threads_flag(command, request->threads);
    add_import_flags(command, request->import);
    // These would do nothing here, or give the scores of an untrained head.
    for (const char* flag : {"--classes", "--train-last", "--train", "--freeze", "--update-statistics",
                             "--rules-version", "--output-holds", "--lora-rank", "--lora-alpha", "--lora-targets"})
        command.remove_option(command.get_option(flag));
    add_input_flags(command, request->data);
    refuse_compiler_flags(command);
    command.callback([=] { predict(*request); });
}

} // namespace ingrain::cli
