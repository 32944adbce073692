#include "commands.hpp"
#include "language/data.hpp"

namespace ingrain::cli {
namespace {

struct tokenize_request {
    std::string model, input;
    std::optional<int> max_length;
};

std::string as_json_list(const std::vector<token>& numbers) {
    std::string list = "[";
    for (const token number : numbers) list.append(list.size() > 1 ? ", " : "").append(std::to_string(number));
    return list + "]";
}

void tokenize(const tokenize_request& request) {
    const example_file examples =
        open_examples(request.model, text_format::read(request.model), request.input, request.max_length);
    for (std::size_t at = 0; at < examples.size() && std::cout; ++at) {
        const example each = examples.at(at);
        std::cout << "{\"ids\": " << as_json_list(each.ids) << ", \"labels\": " << as_json_list(each.labels) << "}\n";
    }
}

} // namespace

void add_tokenize(CLI::App& program) {
    const auto request = std::make_shared<tokenize_request>();
    CLI::App& command = *program.add_subcommand("tokenize", "Print the ids and labels that a language model trains on");
    command.add_option("model", request->model, "A Hugging Face folder or a GGUF file; only its tokenizer is needed")
        ->required();
    command.add_option("--input", request->input, "JSONL with messages, prompt and completion, or text; or plain text")
        ->required();
    add_max_length_flag(command, request->max_length);
    command.callback([=] { tokenize(*request); });
}

} // namespace ingrain::cli
