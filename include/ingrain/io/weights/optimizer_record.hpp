/// An optimizer's kind and settings, by name.
#pragma once

#include <ingrain/ops/any_optimizer.hpp>

#include <map>
#include <string>

namespace ingrain {
namespace detail {

/// These are in every checkpoint, so they never change.
template <optimizer Optimizer> constexpr std::string_view optimizer_kind() {
    if constexpr (std::same_as<Optimizer, sgd>)
        return "sgd";
    else if constexpr (std::same_as<Optimizer, sgd_momentum>)
        return "sgd_momentum";
    else if constexpr (std::same_as<Optimizer, adam>)
        return "adam";
    else if constexpr (std::same_as<Optimizer, adamw>)
        return "adamw";
    else if constexpr (std::same_as<Optimizer, tensorflow_adam>)
        return "tensorflow_adam";
    else if constexpr (std::same_as<Optimizer, rmsprop>)
        return "rmsprop";
    else if constexpr (requires { std::string_view(Optimizer::name); })
        return Optimizer::name;
    else
        return "custom";
}

/// Calls visit(name, member) for each setting that has one of the usual names, and for those that a user's optimizer
/// passes on from its `each_setting(visit)`.
template <optimizer Optimizer, std::copy_constructible Visit> void each_setting(Optimizer& all, const Visit& visit) {
    if constexpr (requires { all.learning_rate = 0; }) visit("learning_rate", all.learning_rate);
    if constexpr (requires { all.weight_decay = 0; }) visit("weight_decay", all.weight_decay);
    if constexpr (requires { all.momentum = 0; }) visit("momentum", all.momentum);
    if constexpr (requires { all.dampening = 0; }) visit("dampening", all.dampening);
    if constexpr (requires { all.nesterov = false; }) visit("nesterov", all.nesterov);
    if constexpr (requires { all.beta1 = 0; }) visit("beta1", all.beta1);
    if constexpr (requires { all.beta2 = 0; }) visit("beta2", all.beta2);
    if constexpr (requires { all.alpha = 0; }) visit("alpha", all.alpha);
    if constexpr (requires { all.epsilon = 0; }) visit("epsilon", all.epsilon);
    if constexpr (requires { all.each_setting(visit); }) all.each_setting(visit);
}

} // namespace detail

struct optimizer_record {
    std::string kind; ///< Such as "adam".
    int state_slots = 0;
    std::map<std::string, double> settings;

    template <optimizer Optimizer> static optimizer_record of(Optimizer all) {
        optimizer_record made{std::string(detail::optimizer_kind<Optimizer>()), Optimizer::state_slots, {}};
        detail::each_setting(
            all, [&](const std::string& label, auto value) { made.settings[label] = static_cast<double>(value); });
        return made;
    }
    static optimizer_record of(const runtime::any_optimizer& chosen) {
        return chosen.visit([](const auto& own) { return of(own); });
    }

    /// A setting that the record lacks stays as it is.
    template <optimizer Optimizer> void apply_to(Optimizer& all) const {
        detail::each_setting(all, [&]<std::regular Setting>(const std::string& label, Setting& value) {
            if (const auto found = settings.find(label); found != settings.end())
                value = static_cast<Setting>(found->second);
        });
    }
    void apply_to(runtime::any_optimizer& chosen) const {
        chosen = chosen.visit([this](auto own) {
            this->apply_to(own);
            return runtime::any_optimizer(own);
        });
    }

    /// Whether the two can take over each other's state.
    bool same_kind(const optimizer_record& other) const {
        return kind == other.kind && state_slots == other.state_slots;
    }
};

} // namespace ingrain
