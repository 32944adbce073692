/// Class names, the scaling of pixels and notes, in each format's own metadata.
#include "support/onnx_file.hpp"

#include <ingrain/io/models/lite/archive.hpp>

namespace model_metadata_test {

using namespace support;
using names = std::vector<std::string>;

ig::model_file read(const std::string& content, const ig::import_options& options = {}) {
    return opened(scratch_folder(), content, options);
}

bool has(const std::string& whole, std::string_view part) { return whole.find(part) != std::string::npos; }

std::string with_entries(const onnx::properties& entries, const std::string& model = "onnx/dense.onnx") {
    onnx::encoder out;
    return fuzzer_seed(model) + onnx::add_properties(out, onnx::tags::model::metadata_props, entries).take();
}

const ig::pixel_scaling imagenet{{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}}, raw{{0}, {1 / 255.}},
    centred{{0.5}, {0.5}};

TEST_CASE("metadata reads back as it was set, and a file whose metadata is left alone keeps its bytes") {
    for (const char* const name :
         {"onnx/image.onnx", "onnx/backbone.onnx", "lite/older_operators.tflite", "lite/labelled_convolution.tflite"}) {
        CAPTURE(name);
        CHECK(saved_bytes(read(fuzzer_seed(name))) == fuzzer_seed(name));
        ig::model_file file = read(fuzzer_seed(name));
        for (const ig::model_metadata& given :
             {ig::model_metadata{
                  {"caf\xc3\xa9, \"x\"", " =1"}, imagenet, false, {{"a", std::string(1 << 16, 'x')}, {"b", ""}}},
              {{"1", "0"}, raw, true, {{"a", "new"}}},
              {}}) {
            file.metadata() = given;
            file = read(saved_bytes(file));
            CHECK(file.metadata() == given);
        }
    }
}

TEST_CASE("ONNX: the usual spellings of class names are read, and none outlives the head") {
    for (const auto& entry : onnx::properties{{"id2label", R"({"1": "it's", "0": "cat"})"},
                                              {"label2id", R"({"it's": 1, "cat": 0})"},
                                              {"names", R"({0: 'cat', 1: "it's"})"},
                                              {"classes", R"(('cat', 'it\'s'))"},
                                              {"labels", "cat, it's"},
                                              {"class_names", "cat\r\nit's\r\n"}}) {
        CAPTURE(entry.first);
        const std::string content = with_entries({entry, {"author", "someone"}});
        CHECK(read(content).metadata().classes == names{"cat", "it's"});
        ig::model_file file = read(content, {.classes = 2});
        CHECK(file.metadata().classes.empty());
        CHECK_FALSE(has(saved_bytes(file), "cat"));
        file.metadata().classes = {"two\nlines", "b"};
        for (const std::string_view part : {entry.first, {"someone"}, {R"(["two\nlines","b"])"}})
            CHECK(has(saved_bytes(file), part));
        CHECK(read(saved_bytes(file)).metadata() == file.metadata());
    }
}

TEST_CASE("ONNX: a scaling is read only where it is clear") {
    const auto pixels = [](const onnx::properties& entries, const std::string& model = "onnx/image.onnx") {
        return read(with_entries(entries, model)).metadata().pixels;
    };
    CHECK(pixels({{"mean", "(0.485, 0.456, 0.406)"}, {"std", "0.229,0.224,0.225"}}) == imagenet);
    CHECK(pixels({{"image_mean", "[127.5]"}, {"image_std", "127.5"}}) == centred);
    CHECK(pixels({{"image.nominalpixelrange", "nominalrange_0_255"}}) == raw);
    CHECK_FALSE(pixels({{"mean", "0"}, {"std", "1"}}));
    CHECK_FALSE(pixels({{"mean", "0.5"}, {"std", "0.5"}}, "onnx/dense.onnx"));
    CHECK_FALSE(pixels({{"image_mean", "0.5"}, {"image_std", "0"}}));
}

TEST_CASE("damaged metadata counts as none, and can be replaced") {
    std::string lite = fuzzer_seed("lite/labelled_convolution.tflite");
    lite.replace(lite.find("M001") - 4, 4, "\xff\xff\xff\x0f");
    for (const std::string& content :
         {lite,
          with_entries({{"labels", "[\"a\", "}, {"id2label", R"({"0": "a", "2": "b"})"}, {"names", "\xff,\xfe"}}) +
              onnx::encoder().bytes(14, "\x0a\x7f").integer(14, 1).take()}) {
        ig::model_file file = read(content);
        CHECK(file.metadata() == ig::model_metadata{});
        file.metadata().classes = {"a", "b"};
        CHECK(read(saved_bytes(file)).metadata() == file.metadata());
    }
}

TEST_CASE("what would not read back is refused before training") {
    const auto with = [](const char* name, const ig::model_metadata& given) {
        ig::model_file file = read(fuzzer_seed(name));
        file.metadata() = given;
        return file.can_be_tuned();
    };
    check_failure(with("lite/older_operators.tflite", {{"two\nlines"}}), {"'two\\x0alines'", "line break"});
    check_failure(with("onnx/dense.onnx", {{"\xff"}}), {"not UTF-8"});
    check_failure(with("onnx/dense.onnx", {.pixels = {{{0}, {0}}}}), {"positive deviations"});
}

TEST_CASE("TFLite: a new head takes the old labels out of the archive, and leaves the rest") {
    const std::string content = fuzzer_seed("lite/labelled_convolution.tflite");
    CHECK(read(content).metadata() == ig::model_metadata{{"cat", "dog"}, centred, false});
    ig::model_file file = read(content, {.classes = 3});
    CHECK(read(saved_bytes(file)).metadata() == ig::model_metadata{{}, centred, false});
    file.metadata().classes = {"a", "b", "c"};
    const std::string written = saved_bytes(file);
    const ig::detail::file_bytes bytes(written.begin(), written.end());
    const ig::detail::lite::zip::archive files(bytes, 0);
    CHECK(files.content_of("labels.txt") == "a\nb\nc\n");
    CHECK(files.has("readme.txt"));
    CHECK_FALSE(has(written, "cat\ndog"));
    CHECK(ig::detail::lite::zip::crc32_of("123456789") == 0xcbf43926);

    CHECK(read(fuzzer_seed("lite/signatures_and_zip.tflite")).metadata().classes == names{"cat", "dog", "fox"});
    CHECK_FALSE(has(saved_bytes(read(fuzzer_seed("lite/signatures_and_zip.tflite"), {.classes = 2})), "fox"));
}

} // namespace model_metadata_test
