/// What saving does to the files around it: links, permissions, owners, streams and other models' data.
#include "support/onnx_file.hpp"

namespace written_files_test {

using namespace support;
namespace fs = std::filesystem;
using ig::detail::write_file;

const floats before{1, 2, 3, 4}, after{5, 6, 6, 8};

struct stat about(const std::string& path) {
    struct stat found = {};
    REQUIRE(::stat(path.c_str(), &found) == 0);
    return found;
}
mode_t mode_of(const std::string& path) { return about(path).st_mode & 0777U; }

/// Holds real/m.onnx, whose weight is in real/m.onnx.data.
struct with_model : scratch_folder {
    const mode_t mask = ::umask(022);
    const std::string model = *this / "real/m.onnx", data = model + ".data";

    with_model() {
        using onnx::encoder;
        fs::create_directory(*this / "real");
        encoder weight;
        weight.integer(1, 2).integer(1, 2).integer(2, 1).bytes(8, "w").integer(14, 1);
        weight.bytes(13, encoder().bytes(1, "location").bytes(2, "m.onnx.data").take());
        holding(encode(model_of({{"MatMul", {"x", "w"}, {"y"}}})) +
                    encoder().bytes(7, encoder().bytes(5, weight.take()).take()).take(),
                "real/m.onnx");
        holding(reals("", {}, before).data.view, "real/m.onnx.data");
    }
    with_model(const with_model&) = delete;
    with_model& operator=(const with_model&) = delete;
    ~with_model() { ::umask(mask); }

    static ig::model_file trained(const std::string& path) {
        ig::model_file file = ig::prebuilt::try_read_model(path).value();
        file.assign("dense1.weight", after);
        return file;
    }
    static floats weight_in(const std::string& path) { return stored_in(decoded(path), "w"); }
};

TEST_CASE_FIXTURE(with_model, "saving through a link trains its target, and the link stays") {
    const std::string link = *this / "latest.onnx";
    fs::create_symlink("real/m.onnx", link);
    trained(link).save(link);
    CHECK(fs::is_symlink(link));
    CHECK(weight_in(model) == after);
    CHECK(weight_in(link) == after);
    CHECK(file_count() == 2);

    const std::string dangling = *this / "next.onnx";
    fs::create_symlink("real/new.onnx", dangling);
    trained(model).save(dangling);
    CHECK(weight_in(*this / "real/new.onnx") == after);
}

TEST_CASE_FIXTURE(with_model, "a model and its data that are both links stay links") {
    for (const std::string name : {"m.onnx", "m.onnx.data"}) fs::create_symlink("real/" + name, *this / name);
    trained(*this / "m.onnx").save(*this / "m.onnx");
    CHECK(fs::is_symlink(*this / "m.onnx.data"));
    CHECK(weight_in(model) == after);
    CHECK(weight_in(*this / "m.onnx") == after);
}

TEST_CASE_FIXTURE(with_model, "a copy or a hard link of the model keeps the data that it reads") {
    const std::string other = *this / "real/m.onnx.bak";
    SUBCASE("copy") { fs::copy_file(model, other); }
    SUBCASE("hard link") { fs::create_hard_link(model, other); }
    for (int time = 0; time < 2; ++time) {
        trained(model).save(model);
        CHECK(weight_in(model) == after);
        CHECK(weight_in(other) == before);
        CHECK(trained(model).files() == std::vector{model, model + ".2.data"});
    }
}

TEST_CASE_FIXTURE(with_model, "no name, however it is spelt, overwrites the data without the model") {
    fs::create_symlink(data, *this / "link");
    fs::create_symlink(data, *this / "other.onnx.data");
    for (const char* const target : {"link", "other.onnx", "real/../real/m.onnx.data"})
        check_failure(trained(model).try_save(*this / target), {"would overwrite m.onnx.data"});
    CHECK(weight_in(model) == before);
}

TEST_CASE_FIXTURE(with_model,
                  "a file that is replaced keeps its permissions, and a new one is as closed as its source") {
    trained(model).save(*this / "open.onnx");
    CHECK(mode_of(*this / "open.onnx.data") == 0644);
    ::chmod(model.c_str(), 0600);
    trained(model).save(*this / "new.onnx");
    for (const char* const name : {"new.onnx", "new.onnx.data"}) CHECK(mode_of(*this / name) == 0600);

    ::chmod(model.c_str(), 0660);
    ::chmod(data.c_str(), 0640);
    trained(model).save(model);
    CHECK(mode_of(model) == 0660);
    CHECK(mode_of(data) == 0640);
}

TEST_CASE_FIXTURE(with_model, "a file that is replaced keeps its owner, who also gets its new data") {
    const std::string target = holding("old", "theirs.onnx");
    ::chmod(target.c_str(), 0640);
    // Only root can give a file away. For anyone else, this checks the permissions and their own ownership.
    const bool given = ::chown(target.c_str(), 1234, 4321) == 0;
    trained(model).save(target);
    for (const std::string& path : {target, target + ".data"}) {
        CHECK(about(path).st_uid == (given ? 1234 : ::geteuid()));
        CHECK(about(path).st_gid == (given ? 4321 : about(model).st_gid));
        CHECK(mode_of(path) == 0640);
    }
}

TEST_CASE_FIXTURE(with_model, "a descriptor is written from where it stands, and takes a model with its data inside") {
    const std::string log = holding("earlier\n", "log");
    const ig::detail::descriptor appending(::open(log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)),
        reading(::open(log.c_str(), O_RDONLY | O_CLOEXEC));
    const auto path_of = [](const ig::detail::descriptor& file) { return "/dev/fd/" + std::to_string(file.number()); };
    write_file(path_of(appending), std::string("later\n")).check();
    check_failure(write_file(path_of(reading), std::string("never\n")), {"cannot write it"});
    CHECK(content_of(log) == "earlier\nlater\n");

    trained(model).save(path_of(appending));
    CHECK(weight_in(holding(content_of(log).substr(14), "whole.onnx")) == after);
    CHECK(file_count() == 3);
}

} // namespace written_files_test
