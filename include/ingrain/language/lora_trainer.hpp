/// Trains an adapter for a pretrained language model.
#pragma once

#include <ingrain/language/adapter.hpp>
#include <ingrain/train/measure.hpp>
#include <ingrain/train/runtime_trainer.hpp>

namespace ingrain {

struct lora_trainer_settings {
    int batch_size = 8;    ///< The most examples in a step.
    int max_length = 1024; ///< The most tokens in an example. The workspace grows with it.
    runtime::any_optimizer optimizer = adamw{.learning_rate = 2e-4};
    double max_gradient_norm = 1;
    isize memory_budget = 0; ///< As in `options`. It includes the model's weights.
    std::uint64_t seed = 0;  ///< For the adapter's dropout.
    int threads = 1;
    bool profile = false;
};

/// A trainer whose `train` and `evaluate` take a batch of `packed` examples, of any number of tokens. It runs as many
/// whole examples at a time as fit its workspace, and the loss is the mean over all the batch's counted labels.
/// `Base` may also be prebuilt::trainer or an mpi::runtime_trainer.
template <any_trainer Base = runtime::trainer<>> class lora_trainer : public Base {
public:
    using tokens = std::span<const std::int32_t>;

    /// Any further arguments go to Base, after its settings.
    template <std::copy_constructible... More>
    lora_trainer(const language_model& model, const ingrain::adapter& start, const lora_trainer_settings& chosen = {},
                 const More&... more)
        : lora_trainer(try_create(model, start, chosen, more...).value()) {}
    template <std::copy_constructible... More>
    static result<lora_trainer> try_create(const language_model& model, const ingrain::adapter& start,
                                           const lora_trainer_settings& chosen = {}, const More&... more) {
        if (chosen.batch_size < 1 || chosen.max_length < 1)
            return status(failure::invalid_argument, "batch_size and max_length must be at least 1");
        if (status usable = start.fits(model); !usable) return usable;
        // A pass over this many tokens pays for widening the weights. No budget changes it, for that would change bits.
        constexpr isize enough = 256;
        const isize longest = std::min(chosen.max_length, model.config().positions);
        const auto build = [&](graph& g) { build_next_token_model(g, model.config(), adapted_weights{model, start}); };
        const int threads =
            detail::threads_for(chosen.threads, chosen.threads > 0 ? chosen.threads : options{}.max_threads);
        result<Base> made = Base::try_create(
            build,
            {.options = {.batch = static_cast<int>(std::max(longest, std::min(longest * chosen.batch_size, enough))),
                         .updates = updates::deferred,
                         .memory_budget = chosen.memory_budget,
                         .max_threads = detail::distributed<Base> ? std::max(threads, options{}.max_threads) : threads,
                         .profile = chosen.profile},
             .optimizer = chosen.optimizer,
             .max_gradient_norm = chosen.max_gradient_norm,
             .seed = chosen.seed,
             .threads = chosen.threads},
            more...);
        if (!made) return status(made);
        if (status loaded = start.try_load_into(made.value()); !loaded) return loaded;
        return lora_trainer(std::move(made).value(), model, start.outline(), chosen.batch_size,
                            static_cast<std::size_t>(longest));
    }

    /// Examples in a step, on each rank.
    int max_batch() const { return batch_size_; }
    /// Those that `train` has run so far, in all ranks.
    std::uint64_t trained_tokens() const { return trained_tokens_; }

    /// What it has learnt so far.
    ingrain::adapter adapter() const { return try_adapter().value(); }
    result<ingrain::adapter> try_adapter() const {
        ingrain::adapter now = outline_;
        if (status taken = now.try_take_from(*this); !taken) return taken;
        return now;
    }

    /// One step. A batch in which no label counts has a loss of 0, and makes no update.
    float train(tokens ids, tokens positions, tokens next) { return try_train(ids, positions, next).value(); }
    result<float> try_train(tokens ids, tokens positions, tokens next) {
        result<totals> all =
            run({ids, positions, next}, [this](auto... pass) { return Base::try_accumulate(pass...); });
        status outcome = all;
        if (all && all.value().counted > 0) outcome = this->try_update();
        this->discard_gradients();
        if (!outcome) return outcome;
        trained_tokens_ += all.value().size;
        return this->loss(0);
    }

    float evaluate(tokens ids, tokens positions, tokens next) { return try_evaluate(ids, positions, next).value(); }
    result<float> try_evaluate(tokens ids, tokens positions, tokens next) {
        const status outcome =
            run({ids, positions, next}, [this](auto... pass) { return Base::try_evaluate(pass...); });
        if (!outcome) return outcome;
        return this->loss(0);
    }

private:
    struct columns {
        tokens ids, positions, next;
    };
    struct totals {
        std::uint64_t size = 0;
        double counted = 0;
    };

    lora_trainer(Base&& made, language_model model, ingrain::adapter outline, int batch_size, std::size_t longest)
        : Base(std::move(made)), model_(std::move(model)), outline_(std::move(outline)), batch_size_(batch_size),
          longest_(longest) {}

    /// Fills ends_ with the end of each pass.
    status split(const columns& given) {
        const std::size_t size = given.ids.size(), room = static_cast<std::size_t>(this->executors_.max_batch);
        ends_.clear();
        if (given.positions.size() != size || given.next.size() != size)
            return status(failure::wrong_shape, "a batch needs a position and a label for each of its ", size, " ids");
        for (std::size_t first = 0, end = 0, pass = 0; first < size; first = end) {
            for (++end; end < size && given.positions[end] != 0;) ++end;
            if (end - first > longest_)
                return status(failure::wrong_shape, "an example has over ", end - first,
                              " tokens; the trainer's max_length is ", longest_);
            if (end - pass > room) ends_.push_back(pass = first);
        }
        if (size > 0) ends_.push_back(size);
        return model_.unchanged();
    }

    template <std::invocable<tokens, tokens, tokens> Call> result<totals> run(const columns& given, const Call& call) {
        status outcome = split(given);
        totals all{given.ids.size()};
        std::size_t passes = ends_.size();
        if constexpr (detail::distributed<Base>) { // Every rank makes as many calls as the busiest.
            std::vector<double> counts(static_cast<std::size_t>(this->ranks().size()));
            counts[static_cast<std::size_t>(this->ranks().rank())] = static_cast<double>(passes);
            counts.push_back(static_cast<double>(all.size));
            outcome = this->ranks().agree(outcome, counts);
            all.size = static_cast<std::uint64_t>(counts.back());
            passes = static_cast<std::size_t>(*std::max_element(counts.begin(), counts.end() - 1));
        }
        if (!outcome) return outcome;
        double sum = 0;
        for (std::size_t pass = 0, first = 0; pass < passes; ++pass) {
            const std::size_t size = pass < ends_.size() ? ends_[pass] - first : 0;
            result<float> loss = call(given.ids.subspan(first, size), given.positions.subspan(first, size),
                                      given.next.subspan(first, size));
            if (!loss) return status(loss);
            sum += double{loss.value()} * this->divisor(0);
            all.counted += this->divisor(0);
            first += size;
        }
        this->executors_.note_loss(0, all.counted > 0 ? sum / all.counted : 0, all.counted);
        return all;
    }

    language_model model_;
    ingrain::adapter outline_;
    int batch_size_;
    std::size_t longest_;
    std::uint64_t trained_tokens_ = 0;
    std::vector<std::size_t> ends_;
};

} // namespace ingrain
