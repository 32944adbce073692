/// The MLP for a table, as the importer and the trainer take it.
#include "support/runtime_trainers.hpp"
#include "support/scratch_folder.hpp"

#include <ingrain/io/table_model.hpp>

namespace table_model_tests {

using namespace support;

/// A number far from zero, a constant and a category.
struct small_table {
    ig::record_file file = ig::record_file::open(
        scratch_folder().holding("time,same,kind\n1000000000,4,a\n1000004096,4,b\n1000008192,4,a\n1000012288,4,b\n"));
    std::array<std::size_t, 4> rows{0, 1, 2, 3};

    /// Trains on the first columns, and returns what the model then gives for them.
    ig::array<float> learnt(std::size_t columns, const ig::table_head& head, const ig::array<float>& target) const {
        const auto encoding = ig::table_encoding::fit(file, std::span(rows).first(columns), rows);
        auto x = ig::array<float>::from_shape({rows.size(), encoding.width()});
        encoding.encode(file, encoding.match(file), rows, x.data()).check();
        const ig::model_file model =
            ig::prebuilt::try_read_model("table", ig::table_model(encoding, head, 1), {}).value();

        std::string training;
        for (const ig::model_parameter& each : model.parameters())
            if (!each.frozen && each.kind != ig::parameter_kind::constant) training += each.name + " ";
        CHECK(training == "fc1.weight fc1.bias fc2.weight fc2.bias head.weight head.bias ");

        cpu_trainer trainer(
            model, {.loss = ig::mse{}, .options = {.batch = 4}, .optimizer = ig::adam{.learning_rate = 0.003}});
        for (int step = 0; step < 150; ++step) trainer.train(x, target);
        return trainer.predict(x);
    }
};

TEST_CASE_FIXTURE(small_table, "table model: only the layers train, from raw rows to raw units") {
    const ig::array<float> classes{{1, 0}, {1, 0}, {0, 1}, {0, 1}}, numbers{{500, -3}, {510, -1}, {520, -3}, {530, -1}};
    const auto check_near = [](const ig::array<float>& found, const ig::array<float>& wanted) {
        REQUIRE(found.shape() == wanted.shape());
        for (std::size_t at = 0; at < found.size(); ++at) CHECK(std::abs(found.data()[at] - wanted.data()[at]) < 0.05F);
    };
    check_near(learnt(1, {.classes = 2}, classes), classes);
    check_near(learnt(3, {.mean = {515, -2}, .deviation = {11, 1}}, numbers), numbers);
}

} // namespace table_model_tests
