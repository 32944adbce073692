/// All of a checkpoint that is no tensor, to and from JSON.
#pragma once

#include <ingrain/compiler/census.hpp>
#include <ingrain/io/safetensors.hpp>
#include <ingrain/io/weights/trainer_state.hpp>
#include <ingrain/train/fit_state.hpp>

namespace ingrain {

struct run_record : trainer_state {
    fit_options fit;
    std::optional<detail::census> census{}; ///< The library's own. Version 1 has none.
    std::string notes{};                    ///< Whatever else the program that saved it needs.
    int version = 2;                        ///< Of the file that it was read from.

    /// Whether loading it sets this parameter. The importer's tables for operators, such as "constant3.value", follow
    /// from the model's file, and version 1 may number them otherwise, so they are not taken from one.
    bool supplies(std::string_view label) const {
        if (version > 1 || !label.starts_with("constant")) return true;
        const std::size_t dot = label.find_first_not_of("0123456789", 8);
        return dot == 8 || dot == std::string_view::npos || label.substr(dot) != ".value";
    }
};

namespace detail {

inline constexpr std::array<std::string_view, 3> split_method_names{"tail", "random", "by_class"};

inline nlohmann::json readings_as_json(const readings& all) {
    nlohmann::json list = nlohmann::json::array();
    for (const reading& each : all)
        list.push_back({{"name", each.name}, {"sum", each.total.sum}, {"count", each.total.count}});
    return list;
}

inline std::string run_as_text(const run_record& run) {
    const fit_state& state = run.fit.start;
    nlohmann::json history = nlohmann::json::array();
    for (const epoch_record& each : state.history)
        history.push_back(
            {{"epoch", each.epoch}, {"readings", readings_as_json(each.readings)}, {"seconds", each.seconds}});
    nlohmann::json all{{"optimizer",
                        {{"kind", run.optimizer.kind},
                         {"state_slots", run.optimizer.state_slots},
                         {"settings", run.optimizer.settings}}},
                       {"step", run.step},
                       {"seed", run.seed},
                       {"fit",
                        {{"epochs", run.fit.epochs},
                         {"batch_size", run.fit.batch_size},
                         {"shuffle", run.fit.shuffle},
                         {"seed", run.fit.seed},
                         {"drop_last", run.fit.drop_last}}},
                       {"progress",
                        {{"epoch", state.epoch},
                         {"sample", state.sample},
                         {"readings", readings_as_json(state.running)},
                         {"seconds", state.seconds},
                         {"order_fingerprint", state.order_fingerprint},
                         {"values_fingerprint", state.values_fingerprint},
                         {"history", std::move(history)}}},
                       {"max_gradient_norm", run.max_gradient_norm.value_or(0)},
                       {"tunings", nlohmann::json::object()},
                       {"operations", nlohmann::json::object()},
                       {"notes", run.notes}};
    if (run.tunings)
        for (const auto& [label, factors] : *run.tunings)
            all["tunings"][label] = {{"learning_rate", factors.learning_rate}, {"weight_decay", factors.weight_decay}};
    for (std::size_t kind = 0; run.census && kind < telling_operations.size(); ++kind)
        all["operations"][std::string(telling_operations[kind])] = (*run.census)[kind];
    if (state.split)
        all["split"] = {{"method", split_method_names.at(static_cast<std::size_t>(state.split->method))},
                        {"seed", state.split->seed}};
    return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Notes the first member that is absent or of the wrong type, and reads on.
class run_parser {
public:
    std::string_view damaged() const { return damaged_; }

    run_record parse(const nlohmann::json& all, bool version_1) {
        run_record run{{optimizer_in(json_member(all, "optimizer"))}, {}};
        read(all, "step", run.step);
        read(all, "seed", run.seed);
        const nlohmann::json& fit = json_member(all, "fit");
        read(fit, "epochs", run.fit.epochs);
        read(fit, "batch_size", run.fit.batch_size);
        read(fit, "shuffle", run.fit.shuffle);
        read(fit, "seed", run.fit.seed);
        read(fit, "drop_last", run.fit.drop_last);
        run.fit.start = progress_in(json_member(all, "progress"));
        run.version = version_1 ? 1 : 2;
        if (version_1)
            run.fit.start.split = split_rule{split_method::tail};
        else
            read_since_version_2(all, run);
        return run;
    }

private:
    void read_since_version_2(const nlohmann::json& all, run_record& run) {
        read(json_member(all, "progress"), "order_fingerprint", run.fit.start.order_fingerprint);
        read(json_member(all, "progress"), "values_fingerprint", run.fit.start.values_fingerprint);
        read_amount(all, "max_gradient_norm", run.max_gradient_norm.emplace());
        read(all, "notes", run.notes);
        run.tunings.emplace();
        const nlohmann::json& tunings = json_member(all, "tunings");
        expect(tunings.is_object(), "tunings");
        for (const auto& item : tunings.items()) {
            tuning& factors = (*run.tunings)[item.key()];
            read_amount(item.value(), "learning_rate", factors.learning_rate);
            read_amount(item.value(), "weight_decay", factors.weight_decay);
        }
        if (const nlohmann::json& operations = json_member(all, "operations"); !operations.empty())
            for (std::size_t kind = 0; int& count : run.census.emplace())
                read(operations, telling_operations[kind++].data(), count);
        if (const nlohmann::json& split = json_member(all, "split"); !split.is_null())
            run.fit.start.split = split_in(split);
    }

    split_rule split_in(const nlohmann::json& object) {
        std::string method;
        read(object, "method", method);
        const auto found = std::ranges::find(split_method_names, method);
        expect(found != split_method_names.end(), "method");
        split_rule rule{static_cast<split_method>(found - split_method_names.begin())};
        read(object, "seed", rule.seed);
        return rule;
    }

    void read_amount(const nlohmann::json& object, const char* key, double& target) {
        read(object, key, target);
        expect(target >= 0, key);
    }

    optimizer_record optimizer_in(const nlohmann::json& object) {
        optimizer_record found;
        read(object, "kind", found.kind);
        read(object, "state_slots", found.state_slots);
        const nlohmann::json& settings = json_member(object, "settings");
        if (!expect(settings.is_object(), "settings")) return found;
        for (const auto& item : settings.items()) read(settings, item.key().c_str(), found.settings[item.key()]);
        return found;
    }

    fit_state progress_in(const nlohmann::json& object) {
        fit_state found{.running = readings_in(object)};
        read(object, "epoch", found.epoch);
        read(object, "sample", found.sample);
        read(object, "seconds", found.seconds);
        for (const nlohmann::json& each : list(object, "history")) {
            epoch_record& record = found.history.emplace_back(epoch_record{.readings = readings_in(each)});
            read(each, "epoch", record.epoch);
            read(each, "seconds", record.seconds);
        }
        return found;
    }

    readings readings_in(const nlohmann::json& object) {
        readings found;
        for (const nlohmann::json& each : list(object, "readings")) {
            reading one;
            read(each, "name", one.name);
            read(each, "sum", one.total.sum);
            read(each, "count", one.total.count);
            found.add(one.name, one.total);
        }
        return found;
    }

    const nlohmann::json& list(const nlohmann::json& object, const char* key) {
        expect(json_member(object, key).is_array(), key);
        return json_member(object, key);
    }

    template <std::regular Value> void read(const nlohmann::json& object, const char* key, Value& target) {
        const nlohmann::json& found = json_member(object, key);
        if constexpr (std::same_as<Value, double>) {
            // JSON has only null for a number that is not finite.
            if (expect(found.is_number() || (found.is_null() && object.contains(key)), key))
                target = found.is_null() ? std::numeric_limits<double>::quiet_NaN() : found.get<double>();
        } else if constexpr (std::same_as<Value, bool> || std::same_as<Value, std::string>) {
            if (expect(std::same_as<Value, bool> ? found.is_boolean() : found.is_string(), key)) found.get_to(target);
        } else {
            // A step must leave room for the next.
            constexpr auto most = static_cast<std::uint64_t>(std::numeric_limits<Value>::max() /
                                                             (std::same_as<Value, std::int64_t> ? 2 : 1));
            if (expect(found.is_number_unsigned() && found.get<std::uint64_t>() <= most, key)) found.get_to(target);
        }
    }

    bool expect(bool sound, const char* key) {
        if (!sound && damaged_.empty()) damaged_ = key;
        return sound;
    }

    std::string damaged_;
};

} // namespace detail
} // namespace ingrain
