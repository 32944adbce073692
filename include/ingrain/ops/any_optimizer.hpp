/// One of the library's optimizers, chosen when the program runs.
#pragma once

#include <ingrain/ops/optimizers.hpp>

#include <variant>

namespace ingrain::detail {

template <class Optimizer>
concept library_optimizer =
    std::same_as<Optimizer, adam> || std::same_as<Optimizer, adamw> || std::same_as<Optimizer, tensorflow_adam> ||
    std::same_as<Optimizer, sgd> || std::same_as<Optimizer, sgd_momentum> || std::same_as<Optimizer, rmsprop>;

} // namespace ingrain::detail

namespace ingrain::runtime {

/// For the run-time executor: `.optimizer = adamw{.learning_rate = 1e-4}`. A trainer keeps the kind that it began with.
class any_optimizer {
    using choices = std::variant<adam, adamw, tensorflow_adam, sgd, sgd_momentum, rmsprop>;

public:
    static constexpr int state_slots = 2; ///< At most.

    double learning_rate = adam{}.learning_rate;

    any_optimizer() = default;
    template <detail::library_optimizer Optimizer>
    any_optimizer(const Optimizer& chosen) : learning_rate(chosen.learning_rate), chosen_(chosen) {}

    /// Calls use(optimizer) with a copy in its own type.
    template <detail::generic_lambda Use> auto visit(const Use& use) const {
        return std::visit(
            [&](auto own) {
                own.learning_rate = learning_rate;
                return use(own);
            },
            chosen_);
    }

    std::size_t kind() const { return chosen_.index(); }

    std::string_view problem() const {
        return visit([](const auto& own) { return own.problem(); });
    }

    template <std::floating_point Scalar> union rule {
        detail::adam_rule<Scalar> of_adam{};
        detail::sgd_rule<Scalar> of_sgd;
        detail::momentum_rule<Scalar> of_momentum;
        detail::rmsprop_rule<Scalar> of_rmsprop;

        rule() = default;
        explicit rule(const detail::adam_rule<Scalar>& made) : of_adam(made) {}
        explicit rule(const detail::sgd_rule<Scalar>& made) : of_sgd(made) {}
        explicit rule(const detail::momentum_rule<Scalar>& made) : of_momentum(made) {}
        explicit rule(const detail::rmsprop_rule<Scalar>& made) : of_rmsprop(made) {}
    };

    template <std::floating_point Scalar> rule<Scalar> at(std::int64_t step, const tuning& factors) const {
        return visit([&](const auto& own) { return rule<Scalar>(own.template at<Scalar>(step, factors)); });
    }

private:
    choices chosen_;
};

} // namespace ingrain::runtime
