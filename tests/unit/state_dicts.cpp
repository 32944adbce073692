/// Tied weights, and values that are not finite, in state dicts.
#include "support/scratch_folder.hpp"

#include <ingrain/io/state_dict.hpp>

namespace state_dicts_test {

namespace ig = ingrain;
using floats = std::vector<float>;
using names = std::vector<std::string>;
using support::check_failure;

/// One parameter of two values, without a model around it.
struct one_parameter {
    explicit one_parameter(ig::parameter_kind kind = ig::parameter_kind::weight) {
        regions.acquire({64, 64, 0, 0}, {}, {}).check();
        table[0].kind = kind;
    }

    std::array<ig::detail::placed_parameter, 1> table{{{{"embed.weight", {2}}, 0, 2, 0, 64, -1, {}, {}}}};
    ig::detail::memory regions;
    ig::detail::weights<float> weights{table, regions};
};

TEST_CASE("a tied weight loads under either of its names, or both") {
    const support::scratch_folder folder;
    const one_parameter model;
    const auto load = [&](const std::map<std::string, floats>& tensors, const ig::detail::string_map& notes,
                          const ig::load_options& chosen = {}) {
        ig::detail::safetensors_writer writer;
        for (const auto& [label, values] : tensors) writer.add<float>(label, {2}, [copy = values] { return copy; });
        for (const auto& [key, value] : notes) writer.note(key, value);
        writer.write(folder / "w").check();
        return ig::detail::load_state_dict(model.weights, folder / "w", chosen);
    };
    const auto loads = [&](ig::result<ig::load_report> report, const floats& values) {
        CHECK(report.value().loaded == names{"embed.weight"});
        CHECK(report.value().tied == names{"head.weight"});
        CHECK(model.weights.copy(model.table[0]) == values);
    };
    loads(load({{"head.weight", {1, 1}}}, {{"embed.weight", "head.weight"}}), {1, 1});
    loads(load({{"embed.weight", {1, 2}}}, {{"head.weight", "embed.weight"}}), {1, 2});
    loads(load({{"m.head.weight", {3, 4}}}, {{"m.embed.weight", "m.head.weight"}}, {.file_prefix = "m."}), {3, 4});
    loads(load({{"embed.weight", {5, 6}}, {"head.weight", {5, 6}}}, {}), {5, 6});

    check_failure(load({{"embed.weight", {5, 6}}, {"head.weight", {5, 7}}}, {}), {"the model lacks 'head.weight'"});
    check_failure(load({{"embed.weight", {0, 0}}, {"bias", {0, 0}}}, {}), {"the model lacks 'bias'"});
    check_failure(load({{"embed.weight", {1, NAN}}}, {}), {"'embed.weight' holds NaN or infinity"});
    check_failure(load({{"head.weight", {1, 2}}}, {{"embed.weight", "gone"}}), {"it lacks 'embed.weight'"});
}

TEST_CASE("only a constant is saved with a value that is not finite") {
    const support::scratch_folder folder;
    const std::string path = folder.holding("old");
    for (const auto kind : {ig::parameter_kind::weight, ig::parameter_kind::statistic})
        for (const float value : {NAN, -INFINITY}) {
            const one_parameter model(kind);
            model.weights.store(model.table[0], floats{1, value});
            check_failure(ig::detail::save_state_dict(model.weights, 0, path, {}),
                          {"'embed.weight'", "NaN or infinity"});
            CHECK(support::content_of(path) == "old");
        }
    const one_parameter mask(ig::parameter_kind::constant);
    mask.weights.store(mask.table[0], floats{0, -INFINITY});
    ig::detail::save_state_dict(mask.weights, 0, path, {.constants = "embed"}).check();
    CHECK(ig::safetensors_file(path).read<float>("embed.weight")(1) == -INFINITY);
}

} // namespace state_dicts_test
