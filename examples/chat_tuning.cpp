/// Fine-tunes a language model with LoRA, saves the adapter, and lets it answer a question.
#include <ingrain/language.hpp>
#include <ingrain/prebuilt.hpp>

#include <iostream>

namespace ig = ingrain;

int main(int argc, char** argv) try {
    if (argc != 5) {
        std::cerr << "Usage: chat_tuning MODEL_FOLDER CHATS.jsonl ADAPTER_FOLDER QUESTION\n";
        return 2;
    }
    const ig::language_model model = ig::language_model::read(argv[1]);
    const ig::text_format format = ig::text_format::read(argv[1]);
    const ig::example_file chats =
        ig::example_file::open(argv[2], format, {.max_length = 256, .vocabulary = model.config().vocabulary});
    ig::adapter::files_saved_in(argv[3]).check();

    ig::lora_trainer<ig::prebuilt::trainer> trainer(model, ig::adapter(model, {.rank = 8, .alpha = 16}),
                                                    {.batch_size = 4, .max_length = chats.longest(), .threads = 0});
    const ig::packed data(chats);
    const auto [training, validation] = ig::hold_out(data, {.fraction = 0.1});
    const auto steps = static_cast<std::int64_t>(training.size() + 3) / 4, rise = steps / 20;
    const ig::scheduler rates(ig::schedule::warm_up(rise, ig::schedule::cosine{.from = 2e-4, .steps = steps - rise}));
    ig::fit(trainer, training, validation, {.epochs = 1}, rates, ig::token_progress());
    trainer.adapter().save(argv[3]);

    ig::generator<ig::prebuilt::predictor> writer(model, trainer.adapter(), {.threads = 0});
    const std::vector<ig::chat_message> question{{"user", argv[4]}};
    ig::text_stream answer(format.tokenizer(), {.special_tokens = false});
    writer.generate(format.prompt(question), {.max_tokens = 100, .end_tokens = format.end_tokens()},
                    [&](ig::token next) { std::cout << answer.push(next) << std::flush; });
    std::cout << answer.finish() << '\n';
} catch (const std::exception& problem) {
    std::cerr << problem.what() << '\n';
    return 1;
}
