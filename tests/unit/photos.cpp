/// Photos as inputs. tests/peers/photo_pixels.py writes the fixtures.
#include "support/scratch_folder.hpp"

#include <ingrain/ingrain.hpp>
#include <ingrain/io/npy.hpp>
#include <ingrain/io/photos.hpp>

namespace photo_tests {

namespace ig = ingrain;
namespace fs = std::filesystem;
using support::check_failure;
using indices = std::vector<std::size_t>;
using names = std::vector<std::string>;

const std::string fixtures = INGRAIN_FIXTURES "/photos/";
const ig::photo_options small{.height = 8, .width = 8, .scaling = ig::raw_pixels(), .crop = 8 / 11.0, .threads = 2};

names kinds() { return ig::list_photos(fixtures + "kinds").paths(); }
std::string kind(const std::string& name) { return support::content_of(fixtures + "kinds/" + name); }

std::vector<float> pixels_of(const ig::photo_files& photos, const indices& chosen, std::optional<int> epoch = {}) {
    std::vector<float> pixels(chosen.size() * photos.sample_size(), std::numeric_limits<float>::quiet_NaN());
    photos.gather(chosen, pixels.data(), epoch).check();
    return pixels;
}

struct photo_folder : support::scratch_folder {
    explicit photo_folder(const names& files, const std::string& content = kind("alpha.png")) { add(files, content); }

    void add(const names& files, const std::string& content) const {
        for (const std::string& file : files) {
            fs::create_directories(fs::path(*this / file).parent_path());
            holding(content, file);
        }
    }
};

TEST_CASE("every kind of photo gives torchvision's pixels") {
    const auto bicubic = ig::resampling::bicubic;
    ig::photo_options with_margin = small;
    with_margin.augment = true;
    const std::vector<std::pair<std::string, ig::photo_options>> recipes{
        {"cropped", small},
        {"cropped", with_margin},
        {"stretched", {.height = 6, .width = 9, .scaling = ig::raw_pixels(), .stretch = true, .filter = bicubic}},
        {"enlarged", {.height = 20, .width = 20, .channels = 1, .scaling = ig::raw_pixels(), .filter = bicubic}}};
    for (const auto& [recipe, options] : recipes) {
        const ig::photo_files photos(kinds(), options);
        const auto expected = ig::read_npy<float>(fixtures + recipe + ".npy");
        REQUIRE(expected.size() == photos.size() * photos.sample_size());
        for (std::size_t at = 0; const std::string& path : photos.paths()) {
            const float* wanted = expected.data() + at * photos.sample_size();
            float apart = 0;
            for (const float each : pixels_of(photos, {at++})) apart = std::max(apart, std::abs(each - *wanted++));
            // One on its side is resized down first, and so rounds otherwise. A large JPEG is decoded at half its size.
            const bool sideways = path.find_last_of("5678") == path.size() - 5 && path.find("turned") != path.npos;
            const float allowed = path.ends_with("reduced.jpg") ? 3 : sideways || path.ends_with("late.png") ? 1 : 0;
            INFO(path, " ", std::string(recipe));
            CHECK(apart <= allowed);
        }
    }
}

TEST_CASE("scaling, layout and the order of channels") {
    ig::photo_options other = small;
    other.scaling = ig::imagenet_pixels();
    other.layout = ig::layout_id::nchw;
    other.bgr = true;
    const std::vector<float> raw = pixels_of({kinds(), small}, {0}), scaled = pixels_of({kinds(), other}, {0});
    for (std::size_t channel = 0; channel < 3; ++channel)
        for (std::size_t at = 0; at < 64; ++at)
            CHECK(scaled[channel * 64 + at] * other.scaling.deviation[channel] + other.scaling.mean[channel] ==
                  doctest::Approx(raw[at * 3 + 2 - channel] / 255));
}

TEST_CASE("options that cannot be followed") {
    const auto made = [](const ig::photo_options& options) { return ig::photo_files::try_create({}, options); };
    check_failure(made({}), {"scaling", "imagenet_pixels"});
    check_failure(made({.height = 0, .scaling = ig::unit_pixels()}), {"0 x 224"});
    check_failure(made({.channels = 4, .scaling = ig::unit_pixels()}), {"1 or 3", "4"});
    check_failure(made({.channels = 1, .scaling = ig::imagenet_pixels()}), {"3 channels", "has 1"});
    check_failure(made({.scaling = {{0}, {0}}}), {"deviation"});
    check_failure(made({.scaling = ig::unit_pixels(), .crop = 1.1}), {"crop"});
}

TEST_CASE("a broken photo is named, and the others are counted") {
    const support::scratch_folder folder;
    const auto checked = [&](const std::string& content) {
        return ig::photo_files({folder.holding(content, "odd.jpg")}, small).try_check();
    };
    for (const std::string name : {"turned_1.jpg", "progressive.jpg", "alpha.png", "interlaced.png"}) {
        const std::string whole = kind(name);
        for (std::size_t length = 4; length + 4 < whole.size(); length += 7)
            check_failure(checked(whole.substr(0, length)), {"odd.jpg", "truncated"});
    }
    std::string changed = kind("alpha.png");
    changed[changed.size() / 2] ^= 1;
    check_failure(checked(changed), {"odd.jpg", "PNG"});
    check_failure(checked(kind("reduced.jpg").substr(0, 900) + "\xff\xd9"), {"premature end"});
    check_failure(checked(""), {"empty"});
    check_failure(checked("<html>"), {"neither"});
    check_failure(checked("RIFF....WEBP"), {"WebP", "convert"});
    changed = kind("progressive.jpg");
    changed.replace(changed.find("\xff\xc2") + 5, 4, "NNNN");
    check_failure(checked(changed), {"20046 x 20046", "limit"});

    const ig::photo_files photos({kinds()[0], folder / "lost.png", folder / "odd.jpg", folder / ""}, small);
    check_failure(photos.try_check(), {"lost.png", "cannot open", "2 more"});
    std::vector<float> pixels(2 * photos.sample_size());
    photos.expect(indices{0, 1});
    check_failure(photos.gather(indices{0, 1}, pixels.data()), {"lost.png"});
    check_failure(photos.gather(indices{4}, pixels.data()), {"no sample 4"});
}

TEST_CASE("a limit on the size of files keeps frames off the disk, and changes no pixel") {
    const indices chosen{0, 1, 2, 3};
    const std::vector<float> wanted = pixels_of(ig::photo_files(kinds(), small), chosen);
    rlimit usual{};
    REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    const rlimit none{0, usual.rlim_max};
    REQUIRE(setrlimit(RLIMIT_FSIZE, &none) == 0);
    const std::vector<float> limited = pixels_of(ig::photo_files(kinds(), small), chosen);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    CHECK(limited == wanted);
}

TEST_CASE("the fingerprint is of the contents in their order") {
    const photo_folder folder({"copy.png"});
    const auto of = [](const names& paths) { return ig::photo_files(paths, small).check(); };
    const std::string first = fixtures + "kinds/alpha.png", second = fixtures + "kinds/palette.png";
    CHECK(of({first, second}) == of({folder / "copy.png", second}));
    CHECK(of({first, second}) != of({second, first}));
}

TEST_CASE("a draw depends on the seed, the epoch and the index alone") {
    ig::photo_options options = small;
    options.augment = true;
    const indices batch{3, 15, 0, 3};
    ig::photo_files first(kinds(), options);
    first.expect(batch, 1);
    const ig::photo_files photos = std::move(first);
    const std::vector<float> plain = pixels_of(photos, batch), drawn = pixels_of(photos, batch, 1);
    CHECK(plain == pixels_of({kinds(), small}, batch, 1));
    CHECK(drawn != plain);
    CHECK(drawn != pixels_of(photos, batch, 2));
    options.threads = 1;
    std::vector<float> singly;
    for (const std::size_t index : batch)
        std::ranges::copy(pixels_of({kinds(), options}, {index}, 1), std::back_inserter(singly));
    CHECK(drawn == singly);
    options.seed = 1;
    CHECK(drawn != pixels_of({kinds(), options}, batch, 1));
}

TEST_CASE("a folder's photos, without what is hidden or linked twice") {
    const photo_folder folder({"b/2.PNG", "b/deep/1.jpg", "B/z.Jpeg", "top.png", "b/notes.txt", "b/._2.PNG",
                               ".git/a.png", "__MACOSX/b/2.png", "B/Thumbs.db"});
    fs::create_directory_symlink("..", folder / "b/deep/up");
    fs::create_directory_symlink("../..", folder / "b/out");
    fs::create_directory_symlink("B", folder / "linked");
    const ig::photo_list found = ig::list_photos(folder / "");
    CHECK(found.files == names{"B/z.Jpeg", "b/2.PNG", "b/deep/1.jpg", "linked/z.Jpeg", "top.png"});
    CHECK(found.labels == names{"B", "b", "b", "linked", ""});
    CHECK(found.passed_over == 1);
    CHECK(ig::list_photos(folder / "b/2.PNG").paths() == names{folder / "b/2.PNG"});

    check_failure(ig::image_folder::try_open(folder / "", small), {"top.png", "no class"});
    fs::remove(folder / "top.png");
    CHECK(ig::image_folder::open(folder / "", small, {"linked", "absent", "b", "B"}).sample_classes() ==
          std::vector{3, 2, 2, 0});
    check_failure(ig::image_folder::try_open(folder / "", small, {"b", "B"}), {"'linked'", "2 classes"});
    folder.add({"b/new.HEIC", "bare/a.txt"}, "");
    check_failure(ig::try_list_photos(folder / ""), {"new.HEIC", "convert"});
    check_failure(ig::try_list_photos(folder / "bare"), {"bare", "no .jpg"});
    check_failure(ig::try_list_photos(folder / "lost"), {"lost", "cannot open"});
}

TEST_CASE("preprocessor_config.json") {
    const support::scratch_folder folder;
    CHECK_FALSE(ig::read_preprocessor(folder / "model.onnx", {}));
    const auto read = [&](const std::string& members, int side = 0) {
        folder.holding(R"({"image_mean": [0.5, 0.25, 1], "image_std": 0.5, )" + members + "}",
                       "preprocessor_config.json");
        return ig::try_read_preprocessor(folder / "onnx/model.onnx", {.height = side, .width = side});
    };
    const auto gives = [&](const std::string& members, int side, double crop, bool stretch) {
        INFO(members);
        const ig::photo_options found = read(members).value().value();
        CHECK(std::tuple(found.height, found.width, found.crop, found.stretch) ==
              std::tuple(side, side, crop, stretch));
        return found;
    };
    const std::string resnet = R"("feature_extractor_type": "ConvNextFeatureExtractor", "crop_pct": 0.875, )";
    const ig::photo_options found = gives(resnet + R"("resample": 3, "size": 224)", 224, 0.875, false);
    CHECK(found.filter == ig::resampling::bicubic);
    CHECK(found.scaling == ig::pixel_scaling{{0.5, 0.25, 1}, {0.5}});
    gives(resnet + R"("size": {"shortest_edge": 384})", 384, 1, true);
    gives(R"("feature_extractor_type": "ViTFeatureExtractor", "size": 224)", 224, 1, true);
    gives(R"("size": {"shortest_edge": 256}, "crop_size": {"height": 224, "width": 224})", 224, 0.875, false);
    gives(R"("size": {"height": 256, "width": 256}, "do_center_crop": true, "crop_size": 224)", 224, 0.875, true);
    gives(R"("size": {"height": 256, "width": 256}, "do_center_crop": false, "crop_size": 224)", 256, 1, true);
    CHECK(gives(R"("image_processor_type": "MobileViTImageProcessor", "size": 64)", 64, 1, false).bgr);
    CHECK(gives(R"("size": [8, 8], "do_rescale": false, "do_normalize": false)", 8, 1, true).scaling ==
          ig::raw_pixels());
    CHECK(read(resnet + R"("size": 224)", 96).value().value().height == 96);

    check_failure(read(R"("size": 224)"), {"preprocessor_config.json", "one number"});
    check_failure(read(R"("size": {"shortest_edge": 8, "longest_edge": 9})"), {"longest_edge"});
    check_failure(read(R"("size": [8, 8], "resample": 1)"), {"resample"});
    check_failure(read(R"("size": [8, 8], "do_pad": true)"), {"do_pad"});
    check_failure(read(R"("size": [8, 8], "crop_size": 9)"), {"crop_size"});
    check_failure(read(R"("size": [8, -8])"), {"'size'"});
    check_failure(read("["), {"JSON"});
}

struct net {
    static constexpr void build(ig::graph& g) {
        const auto image = g.input("image", {ig::batch, 8, 8, 3});
        g.output("logits", ig::dense(ig::flatten(image), "head", {.units = 2}));
    }
};

/// Notes what it is asked for.
struct watched {
    using batch_type = ig::image_folder::batch_type;
    using call = std::pair<indices, std::optional<int>>;

    const ig::image_folder& whole;
    mutable std::vector<call> gathered{};
    mutable std::map<std::size_t, call> expected{}; ///< By the number of the gather that follows.

    std::size_t size() const { return whole.size(); }
    ig::status gather(std::span<const std::size_t> chosen, batch_type& filled, std::optional<int> epoch = {}) const {
        gathered.emplace_back(indices(chosen.begin(), chosen.end()), epoch);
        return whole.gather(chosen, filled, epoch);
    }
    void expect(std::span<const std::size_t> chosen, std::optional<int> epoch) const {
        expected[gathered.size()] = {indices(chosen.begin(), chosen.end()), epoch};
        whole.expect(chosen, epoch);
    }
};

TEST_CASE("fit learns from a folder, looks ahead, and augments only what it trains on") {
    const photo_folder folder({"a/1.png", "a/2.png", "a/3.png", "a/4.png"}, kind("one_pixel.png"));
    folder.add({"b/1.png", "b/2.png", "b/3.png", "b/4.png"}, kind("cmyk.jpg"));
    const std::string path = folder / "";
    ig::trainer<net, ig::cross_entropy, ig::sgd, ig::options{.batch = 2}, ig::backend::reference> trainer(
        {.optimizer = {.learning_rate = 0.01}});

    const auto photos =
        ig::image_folder::open(path, {.height = 8, .width = 8, .scaling = ig::imagenet_pixels(), .augment = true});
    const auto [training, validation] = ig::hold_out(photos, {.fraction = 0.25});
    const ig::fit_state done = ig::fit(trainer, training, validation, {.epochs = 5}, ig::accuracy{});

    CHECK(photos.classes() == names{"a", "b"});
    CHECK(ig::classes_of(training) == std::vector{0.0, 0.0, 0.0, 1.0, 1.0, 1.0});
    CHECK(done.history.back()["validation_accuracy"] == 1);

    const watched seen{photos};
    ig::fit(trainer, ig::subset(seen, {0, 1, 2, 4, 5}), ig::subset(seen, {3, 6, 7}), {.epochs = 2});
    std::map<int, std::multiset<std::size_t>> augmented;
    for (const auto& [chosen, epoch] : seen.gathered)
        if (epoch) augmented[*epoch].insert(chosen.begin(), chosen.end());
    CHECK(augmented == decltype(augmented){{0, {0, 1, 2, 4, 5}}, {1, {0, 1, 2, 4, 5}}});
    CHECK(seen.expected.size() == 2 * (2 + 1));
    for (const auto& [number, call] : seen.expected) CHECK(seen.gathered.at(number) == call);
}

} // namespace photo_tests
