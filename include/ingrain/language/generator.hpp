/// Continues a text, a token at a time, with a cache of keys and values.
#pragma once

#include <ingrain/language/adapter.hpp>
#include <ingrain/train/runtime_predictor.hpp>

namespace ingrain {

struct generator_settings {
    int context = 2048; ///< The most tokens of a prompt and its answer together, within the model's own limit.
    int threads = 1;
};

/// `Predictor` may also be prebuilt::predictor.
template <weight_owner Predictor = runtime::predictor<>> class generator {
public:
    using tokens = std::span<const std::int32_t>;

    explicit generator(const language_model& model, const adapter& tuned = {}, const generator_settings& chosen = {})
        : generator(try_create(model, tuned, chosen).value()) {}
    static result<generator> try_create(const language_model& model, const adapter& tuned = {},
                                        const generator_settings& chosen = {}) {
        if (chosen.context < 1) return status(failure::invalid_argument, "context must be at least 1");
        if (status usable = tuned.fits(model); !usable) return usable;
        const int context = std::min(chosen.context, model.config().positions);
        const auto build = [&](graph& g) {
            const auto [states, head] = decoder(g, model.config(), adapted_weights{model, tuned}, context);
            const tensor last = sum(states * g.input("is_last", {batch, 1}), {.axes = 0, .keep_dims = true});
            g.output("logits", dense(last, head));
        };
        result<Predictor> made =
            Predictor::try_create(build, {.options = {.batch = std::min(context, most_at_once),
                                                      .max_threads = std::max(chosen.threads, options{}.max_threads)},
                                          .threads = chosen.threads});
        if (!made) return status(made);
        if (status loaded = tuned.try_load_into(made.value()); !loaded) return loaded;
        return generator(std::move(made).value(), model, context);
    }

    int context() const { return context_; }

    /// Those of the token that follows a text, until the next call. What the text shares with the last one, from its
    /// start, is not computed again.
    result<std::span<float>> try_logits(tokens text) {
        if (text.empty()) return status(failure::invalid_argument, "the prompt has no tokens");
        if (std::ssize(text) > context_)
            return status(failure::out_of_range, "the prompt has ", text.size(), " tokens; the context holds ",
                          context_);
        for (const std::int32_t id : text)
            if (id < 0 || id >= std::ssize(logits_))
                return status(failure::out_of_range, "the prompt has the id ", id,
                              ", and the model has embeddings for only ", logits_.size(), " tokens");
        if (status intact = model_.unchanged(); !intact) return intact;
        cached_.erase(std::mismatch(cached_.begin(), cached_.end(), text.begin(), text.end() - 1).first, cached_.end());
        while (cached_.size() < text.size()) {
            const tokens ids =
                text.subspan(cached_.size(), std::min<std::size_t>(text.size() - cached_.size(), most_at_once));
            positions_.resize(ids.size());
            std::iota(positions_.begin(), positions_.end(), static_cast<std::int32_t>(cached_.size()));
            is_last_.assign(ids.size(), 0);
            is_last_.back() = 1;
            if (status ran = predictor_.try_predict_into(ids, positions_, is_last_, logits_); !ran) return ran;
            cached_.insert(cached_.end(), ids.begin(), ids.end());
        }
        if (!std::ranges::all_of(logits_, [](float each) { return detail::is_finite(each); }))
            return status(failure::not_finite,
                          "the logits are not finite; the model's weights or the adapter's are damaged");
        return std::span(logits_);
    }

    /// The new tokens: up to an end token, max_tokens or the end of the context. `heard` gets each as it comes, and may
    /// return false to stop.
    template <std::invocable<std::int32_t> Listener = std::identity>
    std::vector<std::int32_t> generate(tokens prompt, const generation_options& chosen = {},
                                       const Listener& heard = {}) {
        return try_generate(prompt, chosen, heard).value();
    }
    template <std::invocable<std::int32_t> Listener = std::identity>
    result<std::vector<std::int32_t>> try_generate(tokens prompt, const generation_options& chosen = {},
                                                   const Listener& heard = {}) {
        if (status usable = detail::check_generation(chosen); !usable) return usable;
        detail::sampler choice(chosen, logits_.size());
        std::vector<std::int32_t> text(prompt.begin(), prompt.end());
        for (int made = 0; made < chosen.max_tokens && (made == 0 || std::ssize(text) <= context_); ++made) {
            result<std::span<float>> logits = try_logits(text);
            if (!logits) return status(logits);
            choice.note(made == 0 ? prompt : tokens(text).last(1));
            const std::int32_t next = text.emplace_back(choice.choose(logits.value()));
            if constexpr (std::same_as<std::invoke_result_t<Listener, std::int32_t>, bool>) {
                if (!heard(next)) break;
            } else {
                static_cast<void>(heard(next));
            }
            if (std::ranges::count(chosen.end_tokens, next) > 0) break;
        }
        text.erase(text.begin(), text.begin() + std::ssize(prompt));
        return text;
    }

private:
    /// Tokens of a prompt.
    static constexpr int most_at_once = 256;

    generator(Predictor&& made, language_model model, int context)
        : model_(std::move(model)), predictor_(std::move(made)), context_(context),
          logits_(static_cast<std::size_t>(model_.config().vocabulary)) {}

    language_model model_;
    Predictor predictor_;
    int context_;
    std::vector<float> logits_, is_last_;
    std::vector<std::int32_t> cached_, positions_;
};

} // namespace ingrain
