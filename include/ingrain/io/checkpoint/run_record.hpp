/// All of a checkpoint that is no tensor, to and from JSON.
#pragma once

#include <ingrain/io/checkpoint/trainer_state.hpp>
#include <ingrain/io/safetensors.hpp>
#include <ingrain/train/fit_state.hpp>

namespace ingrain::detail {

struct run_record : trainer_state {
    fit_options fit;
};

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
    const nlohmann::json all{{"optimizer",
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
                               {"history", history}}}};
    return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Notes the first member that is absent or of the wrong type, and reads on.
class run_parser {
public:
    std::string_view damaged() const { return damaged_; }

    run_record parse(const nlohmann::json& all) {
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
        return run;
    }

private:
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

} // namespace ingrain::detail
