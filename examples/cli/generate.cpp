#include "commands.hpp"
#include "language/adapter_flag.hpp"
#include "language/weight_flags.hpp"
#include "trainer/flags.hpp"

#include <ingrain/language.hpp>
#include <ingrain/prebuilt.hpp>

#include <iostream>
#include <random>

namespace ingrain::cli {
namespace {

struct generate_request {
    std::string model, adapter, prompt;
    std::optional<std::string> system;
    weight_request weights;
    bool raw = false, json = false;
    int max_tokens = generation_options{}.max_tokens, threads = 0;
    std::optional<double> temperature, top_p;
    std::optional<std::uint64_t> seed;
};

std::vector<token> prompt_of(const generate_request& request, const text_format& format) {
    if (request.raw || !format.has_chat_template()) {
        if (request.system) refuse("--system needs a chat template, and ", request.model, " has none");
        std::vector<token> ids = format.tokenizer().encode(request.prompt);
        if (const std::optional<token> first = format.tokenizer().special("bos_token"); ids.empty() && first)
            ids.push_back(*first);
        return ids;
    }
    std::vector<chat_message> chat{{"user", request.prompt}};
    if (request.system) chat.insert(chat.begin(), {"system", *request.system});
    return format.try_prompt(chat).value();
}

generation_options options_of(const generate_request& request, const language_model& model, const text_format& format) {
    generation_options chosen = model.generation();
    chosen.max_tokens = request.max_tokens;
    // --top-p alone asks for sampling, where the model's own settings are greedy.
    chosen.temperature =
        request.temperature.value_or(request.top_p && chosen.temperature == 0 ? 1 : chosen.temperature);
    chosen.top_p = request.top_p.value_or(chosen.top_p);
    chosen.seed = request.seed ? *request.seed : std::random_device{}();
    std::ranges::copy(format.end_tokens(), std::back_inserter(chosen.end_tokens));
    return chosen;
}

/// Without the control characters that would command a terminal.
void show_text(std::string piece) {
    if (::isatty(STDOUT_FILENO) != 0) {
        std::erase_if(piece, [](unsigned char letter) {
            return (letter < ' ' && letter != '\n' && letter != '\t') || letter == 0x7f;
        });
        for (std::size_t at = 0; (at = piece.find('\xc2', at)) != std::string::npos;)
            if (static_cast<unsigned char>(piece[at + 1]) < 0xa0)
                piece.erase(at, 2);
            else
                ++at;
    }
    std::cout << piece << std::flush;
}

void generate(const generate_request& request) {
    using clock = std::chrono::steady_clock;
    const language_model model = language_model::read(request.model, weight_options_of(request.weights));
    const adapter tuned = request.adapter.empty() ? adapter() : adapter::read(request.adapter, model);
    const text_format format = text_format::read(request.model);
    if (!request.raw) say_if_chats_differ(request.adapter, format);
    const generation_options chosen = options_of(request, model, format);
    const std::vector<token> prompt = prompt_of(request, format);
    const auto context =
        static_cast<int>(std::min<isize>(std::ssize(prompt) + chosen.max_tokens, model.config().positions));
    generator<prebuilt::predictor> writer(model, tuned, {.context = context, .threads = request.threads});

    // The prompt's last token is run again below, so that each new token is timed with the pass that makes it.
    writer.try_logits(prompt).check();
    // A plain text goes on from its prompt, and a decoder may treat the first token of a text apart.
    text_stream stream(format.tokenizer(), {.special_tokens = false});
    if (request.raw || !format.has_chat_template())
        for (const token each : prompt) stream.push(each);
    std::string whole;
    const auto write = [&](const std::string& piece) { request.json ? void(whole += piece) : show_text(piece); };
    const auto ends = [&](token id) { return std::ranges::count(chosen.end_tokens, id) > 0; };
    const clock::time_point start = clock::now();
    const std::vector<token> ids = writer.generate(prompt, chosen, [&](token id) {
        if (!ends(id)) write(stream.push(id));
        return std::cout.good();
    });
    const std::chrono::duration<double> taken = clock::now() - start;
    write(stream.finish());

    if (request.json)
        std::cout << nlohmann::ordered_json{{"text", whole},
                                            {"ids", ids},
                                            {"tokens_per_second", static_cast<double>(ids.size()) / taken.count()}}
                         .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    std::cout << std::endl;
    if (std::cout && !ends(ids.back()) && std::ssize(ids) < chosen.max_tokens)
        std::cerr << "ingrain: the text has filled the model's " << context << " positions\n";
}

} // namespace

void add_generate(CLI::App& program) {
    const auto request = std::make_shared<generate_request>();
    CLI::App& command = *program.add_subcommand("generate", "Write a language model's answer to a prompt");
    command.add_option("model", request->model, "A Hugging Face folder or a GGUF file")->required();
    add_adapter_flag(command, request->adapter, "A peft adapter's folder, or a GGUF adapter");
    command
        .add_option("--prompt", request->prompt, "The user's turn or, without a chat template, the text to go on from")
        ->required();
    command.add_option("--system", request->system, "A system message before it");
    command.add_flag("--raw", request->raw, "Go on from the prompt as it is, without the chat template")
        ->excludes("--system");
    command.add_option("--max-tokens", request->max_tokens, "The most new tokens")
        ->check(CLI::Range(1, 1 << 24))
        ->capture_default_str();
    command.add_option("--temperature", request->temperature,
                       "0 is greedy; by default as in generation_config.json or the GGUF file");
    command.add_option("--top-p", request->top_p, "Samples from the likeliest tokens that make up this probability");
    command.add_option("--seed", request->seed, "For sampling; by default a new one");
    add_weight_flags(command, request->weights);
    add_threads_flag(command, request->threads);
    command.add_flag("--json", request->json, "Print text, ids and tokens_per_second as a line of JSON");
    command.callback([request] { generate(*request); });
}

} // namespace ingrain::cli
