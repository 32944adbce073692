/// Trains a small transformer to predict the next byte of a text file, then lets it write.
#include <ingrain/ingrain.hpp>

#include <CLI/CLI.hpp>

#include <fstream>
#include <iostream>
#include <random>

namespace ig = ingrain;

constexpr int context = 64, width = 96, symbols = 256, batch_size = 16;

constexpr ig::tensor block(ig::tensor x, const ig::name& label) {
    auto y = ig::layer_norm(x, {label, ".norm1"});
    x = x + ig::dropout(ig::multi_head_attention(y, {label, ".attention"}, {.heads = 4, .causal = true}), 0.1);
    y = ig::gelu(ig::dense(ig::layer_norm(x, {label, ".norm2"}), {label, ".up"}, {.units = 4 * width}));
    return x + ig::dropout(ig::dense(y, {label, ".down"}, {.units = width}), 0.1);
}

struct transformer {
    static constexpr void build(ig::graph& g) {
        const auto table = g.parameter("symbols", {symbols, width}, ig::init::normal(0, 0.1));
        auto x = ig::gather(table, g.input("text", {ig::batch, context}, ig::dtype::integer));
        x = x + g.parameter("positions", {context, width}, ig::init::normal(0, 0.1));
        for (const int i : {0, 1, 2}) x = block(x, {"block", i});
        g.output("next", ig::dense(ig::layer_norm(x, "norm"), table));
    }
};

using model = ig::trainer<transformer, ig::cross_entropy, ig::adamw, ig::options{.batch = batch_size}>;
using bytes = std::vector<unsigned char>;

/// Windows at random places in a text, and the same windows one byte later.
std::pair<bytes, bytes> draw(std::span<const unsigned char> text, std::mt19937& random) {
    bytes now, next;
    for (int sample = 0; sample < batch_size; ++sample) {
        const auto window = text.subspan(random() % (text.size() - context), context + 1);
        now.insert(now.end(), window.begin(), window.end() - 1);
        next.insert(next.end(), window.begin() + 1, window.end());
    }
    return {now, next};
}

/// The last tenth of the text is held out. Losses are in nats a byte.
void learn(model& net, std::span<const unsigned char> text, int steps, std::mt19937& random) {
    const std::size_t cut = text.size() / 10 * 9;
    const auto rate = ig::schedule::warm_up(steps / 20 + 1, ig::schedule::cosine{.from = 5e-3, .steps = steps});
    const auto loss_on = [&net](std::span<const unsigned char> part) {
        std::mt19937 same_windows;
        float total = 0;
        for (int batch = 0; batch < 8; ++batch) {
            const auto [now, next] = draw(part, same_windows);
            total += net.evaluate(now, next);
        }
        return total / 8;
    };
    for (int step = 0;; ++step) {
        if (step % 250 == 0 || step == steps)
            std::cout << "step " << step << ": loss " << loss_on(text.first(cut)) << ", held out "
                      << loss_on(text.subspan(cut)) << std::endl;
        if (step == steps) return;
        net.optimizer().learning_rate = rate(step);
        const auto [now, next] = draw(text.first(cut), random);
        net.train(now, next);
    }
}

/// Adds bytes to `text`, drawing each from the model's prediction for the ones before it.
std::string extend(model& net, std::string text, int count, double temperature, std::mt19937& random) {
    for (; count > 0; --count) {
        const std::ptrdiff_t seen = std::min<std::ptrdiff_t>(std::ssize(text), context);
        bytes window(text.end() - seen, text.end());
        window.resize(context); // attention is causal, so what follows has no effect
        const auto logits = net.predict(window);
        const auto last = xt::view(logits, 0, seen - 1);
        const xt::xtensor<double, 1> odds = xt::exp((last - *std::max_element(last.begin(), last.end())) / temperature);
        text += static_cast<char>(std::discrete_distribution<int>(odds.begin(), odds.end())(random));
    }
    return text;
}

int main(int argc, char** argv) try {
    std::string path, prompt;
    int steps = 2000, length = 500, threads = 1;
    unsigned seed = 1;
    double temperature = 0.7;
    CLI::App app("Trains a small transformer on a text file, then writes text like it.");
    app.option_defaults()->always_capture_default();
    app.add_option("file", path, "The text to learn")->required()->check(CLI::ExistingFile);
    app.add_option("--steps", steps, "Updates, each on 16 windows of 64 bytes")->check(CLI::Range(1, 100'000'000));
    app.add_option("--prompt", prompt, "What to continue; the start of the file by default");
    app.add_option("--length", length, "Bytes to write")->check(CLI::Range(0, 100'000'000));
    app.add_option("--temperature", temperature, "Lower is more predictable")->check(CLI::Range(0.01, 100.0));
    app.add_option("--seed", seed, "Of the weights, the windows and the writing");
    app.add_option("--threads", threads, "0 is one for each core")->check(CLI::Range(0, 1024));
    CLI11_PARSE(app, argc, argv);

    if (std::isnan(temperature)) throw std::runtime_error("--temperature is not a number");
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error("cannot read " + path);
    const bytes text(std::istreambuf_iterator<char>(file), {});
    if (text.size() < 1000) throw std::runtime_error(path + " is too short to learn from; it needs 1000 bytes");
    if (prompt.empty()) prompt.assign(text.begin(), text.begin() + context);

    model net({.seed = seed, .threads = threads});
    std::mt19937 random(seed);
    learn(net, text, steps, random);
    std::cout << '\n' << extend(net, prompt, length, temperature, random) << '\n';
    return 0;
} catch (const std::exception& problem) {
    std::cerr << "char_transformer: " << problem.what() << '\n';
    return 1;
}
