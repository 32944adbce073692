/// Frozen weights in memory that cannot be written: a write to any image here ends the program.
#include "support/aligned_bytes.hpp"
#include "support/scratch_folder.hpp"
#include "support/trainers.hpp"

#include <ingrain/io/checkpoint.hpp>

#include <sys/mman.h>

namespace frozen_image_test {

namespace ig = ingrain;
using support::check_failure, support::flat, support::same_bits;

/// Its stem has two groups, several taps, and more filters than fill whole panels.
template <int Classes> struct net {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("x", {ig::batch, 2, 2, 4}, ig::layout::nhwc{});
        x = ig::flatten(ig::conv2d(x, "stem", {.filters = 2 * 71, .kernel = 2, .groups = 2}));
        x = x * g.constant("factor", {1}, std::array{0.25});
        g.output("y", ig::dense(x, "head", {.units = Classes}));
    }
};

constexpr ig::options tuning{.frozen = "stem"};
using trainer = support::trainer<net<3>, ig::cross_entropy, ig::sgd, tuning>;

template <std::size_t Count>
constexpr auto ramp = [] {
    std::array<float, Count> all{};
    for (float next = -0.5F; float& value : all) value = next += 1.0F / Count;
    return all;
}();
constexpr ig::named_values net_weights[]{
    {"head.bias", ramp<3>}, {"stem.bias", ramp<142>}, {"stem.weight", ramp<std::size_t{142} * 2 * 2 * 2>}};

class mapped {
public:
    explicit mapped(std::span<const std::byte> content)
        : bytes_(static_cast<std::byte*>(
                     mmap(nullptr, content.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
                 content.size()) {
        std::ranges::copy(content, bytes_.begin());
        REQUIRE(mprotect(bytes_.data(), bytes_.size(), PROT_READ) == 0);
    }
    mapped(const mapped&) = delete;
    mapped& operator=(const mapped&) = delete;
    ~mapped() { munmap(bytes_.data(), bytes_.size()); }

    std::span<const std::byte> bytes() const { return bytes_; }

private:
    std::span<std::byte> bytes_;
};

trainer on(std::span<const std::byte> image) { return trainer({.buffers = {.frozen_image = image}}); }
ig::status try_on(std::span<const std::byte> image) {
    return trainer::try_create({.buffers = {.frozen_image = image}});
}
float step(auto& learner) { return learner.train(ramp<16>, std::array{1}); }

TEST_CASE("an image made at compile time is the one made at run time, and trains to the same bits") {
    using net_trainer = ig::trainer<net<3>, ig::cross_entropy, ig::sgd, tuning>;
    using flash = ig::embedded<net_trainer, net_weights>;
    net_trainer learner({.buffers = {.frozen_image = flash::frozen}});
    ig::set_parameters(learner, flash::trainable);

    net_trainer usual;
    ig::set_parameters(usual, net_weights);
    CHECK(std::ranges::equal(ig::frozen_image(usual), std::span<const std::byte>(flash::frozen)));
    CHECK(std::ranges::equal(learner.parameter("stem.weight"), net_weights[2].values));
    CHECK(std::ranges::equal(learner.parameter("head.bias"), ramp<3>));
    for (int steps = 0; steps < 3; ++steps) CHECK(step(learner) == step(usual));
}

TEST_CASE("an image holds nothing of what its memory held before") {
    support::aligned_bytes used(trainer().bytes(ig::region::frozen_weights));
    used.poison();
    CHECK(ig::frozen_image(trainer({.buffers = {.frozen_weights = used.span()}})) == ig::frozen_image(trainer()));
}

TEST_CASE("an image for anything else is refused") {
    const ig::aligned_vector good = ig::frozen_image(trainer());
    CHECK(try_on(good).ok());
    const mapped image(good);
    CHECK(try_on(image.bytes()).ok());
    CHECK(support::predictor<net<3>, tuning>::try_create({.buffers = {.frozen_image = image.bytes()}}).ok());

    const ig::predictor_settings given{.buffers = {.frozen_image = image.bytes()}};
    check_failure(support::predictor<net<4>, tuning>::try_create(given), {"another model"});
    check_failure(support::predictor<net<3>, ig::options{.frozen = "head"}>::try_create(given),
                  {"other layers frozen"});
    check_failure(support::predictor<net<3>, tuning, ig::backend::reference>::try_create(given),
                  {"packed for another"});
    if constexpr (!std::same_as<ig::arch::native, ig::arch::scalar>)
        check_failure(ig::predictor<net<3>, tuning, ig::backend::cpu<ig::arch::scalar>>::try_create(given),
                      {"another architecture"});

    check_failure(try_on(image.bytes().first(good.size() - 1)), {"cut short"});
    check_failure(try_on(image.bytes().first(0)), {"not an image"});
    check_failure(try_on(image.bytes().subspan(ig::memory_alignment)), {"not an image"});
    const support::aligned_bytes room(good.size() + 1);
    std::ranges::copy(good, room.span().begin() + 1);
    check_failure(try_on(room.span().subspan(1)), {"multiple of 64"});
    check_failure(trainer::try_create({.buffers = {.frozen_weights = room.span(), .frozen_image = image.bytes()}}),
                  {"either"});
}

TEST_CASE("setting a parameter of an image is refused, and changes nothing") {
    const mapped image(ig::frozen_image(trainer()));
    trainer learner = on(image.bytes());
    const auto head = flat(learner.parameter("head.bias"));
    check_failure(learner.try_set_parameter("stem.bias", ramp<142>), {"'stem.bias' is frozen in a read-only image"});
    check_failure(ig::try_set_parameters(learner, net_weights), {"'stem.bias'", "read-only"});
    check_failure(ig::try_set_parameters(learner, {{net_weights[0], {"head.weight", ramp<3>}}}), {"given 3 values"});
    check_failure(ig::try_set_parameters(learner, {{net_weights[0], {"tail", ramp<3>}}}), {"no parameter 'tail'"});
    CHECK(same_bits(flat(learner.parameter("head.bias")), head));
}

TEST_CASE("copying into an image is refused unless it has those values already") {
    trainer source({.seed = 1});
    const trainer stranger({.seed = 2});
    const mapped image(ig::frozen_image(source));
    trainer learner = on(image.bytes());
    const auto head = flat(learner.parameter("head.bias"));
    check_failure(ig::try_copy_weights(learner, stranger), {"'stem.weight'", "read-only"});
    CHECK(same_bits(flat(learner.parameter("head.bias")), head));
    ig::copy_weights(learner, source);
    CHECK(step(learner) == step(source));

    support::predictor_of<trainer, 1> sharing(learner);
    check_failure(sharing.try_set_parameter("stem.bias", ramp<142>), {"read-only"});
    CHECK(same_bits(flat(sharing.predict(ramp<16>)), flat(source.predict(ramp<16>))));
}

TEST_CASE("a trainer on an image loads its own checkpoint, but no other frozen weights") {
    const support::scratch_folder folder;
    trainer source({.seed = 1});
    step(source);
    ig::save_checkpoint(source, folder / "own");
    ig::save_checkpoint(trainer({.seed = 2}), folder / "other");

    const mapped image(ig::frozen_image(source));
    trainer learner = on(image.bytes());
    ig::load_checkpoint(learner, folder / "own");
    check_failure(ig::try_load_checkpoint(learner, folder / "other"), {"'stem.weight'", "read-only"});
    check_failure(ig::try_load_weights(learner, folder / "other"), {"'stem.weight'", "read-only"});
    CHECK(learner.steps() == 1);
    CHECK(step(learner) == step(source));
}

} // namespace frozen_image_test
