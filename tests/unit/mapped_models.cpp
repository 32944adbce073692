/// Model files that are large enough to be mapped, and what may happen to them afterwards.
#include "support/onnx_file.hpp"

namespace mapped_models_test {

using namespace support;

struct with_large_file : scratch_folder {
    static std::string content(const floats& weight) {
        return onnx::encoder().bytes(900, std::string(ig::default_memory_limit, 'x')).take() +
               onnx::encode(model_of({{"MatMul", {"x", "w"}, {"y"}}}, {reals("w", {2, 2}, weight)}));
    }
    static floats weight_in(const std::string& saved) {
        return ig::prebuilt::try_read_model(saved).value().values(name);
    }

    static constexpr std::string_view name = "dense1.weight";
    const floats first{1, 3, 2, 4}, tuned{5, 6, 7, 8};
    const std::string path = holding(content({1, 2, 3, 4}), "model.onnx");
    ig::model_file file = ig::prebuilt::try_read_model(path).value();
};

TEST_CASE_FIXTURE(with_large_file, "copies of a model file have values of their own, also once it is saved over") {
    ig::model_file copy = file;
    copy.assign(name, tuned);
    copy.save(path);
    CHECK(file.values(name) == first);
    CHECK(copy.values(name) == tuned);
    CHECK(weight_in(path) == tuned);
    holding("", "model.onnx");
    file.save(path);
    CHECK(weight_in(path) == first);
}

TEST_CASE_FIXTURE(with_large_file, "a file that is renamed over or removed is still the one that was read") {
    std::filesystem::rename(holding("another", "other"), path);
    CHECK(file.values(name) == first);
    std::filesystem::remove(path);
    file.save(path);
    CHECK(weight_in(path) == first);
}

#ifdef MREMAP_FIXED
TEST_CASE_FIXTURE(with_large_file,
                  "a mapped file that is written into gives errors, and neither wrong values nor a crash") {
    SUBCASE("cut short") { holding("", "model.onnx"); }
    SUBCASE("at the same size") {
        const auto then = std::filesystem::last_write_time(path);
        holding(content(tuned), "model.onnx");
        std::filesystem::last_write_time(path, then + std::chrono::seconds(1));
    }
    check_failure(file.try_values(name), {"model.onnx", "overwritten after it was read"});
    check_failure(file.try_assign(name, tuned), {"overwritten"});
    check_failure(file.can_be_tuned(), {"overwritten"});
    check_failure(file.try_save(*this / "saved.onnx"), {"overwritten"});
}
#endif

TEST_CASE_FIXTURE(with_large_file, "a model that can be tuned no longer needs its file") {
    REQUIRE(file.can_be_tuned().ok());
    holding("", "model.onnx");
    CHECK(file.values(name) == first);
    file.assign(name, tuned);
    file.save(path);
    CHECK(weight_in(path) == tuned);
}

} // namespace mapped_models_test
