/// State dicts and checkpoints.
#include "support/scratch_folder.hpp"
#include "support/trainers.hpp"

#include <ingrain/io/checkpoint.hpp>
#include <ingrain/ops/any_optimizer.hpp>

namespace checkpoints_test {

namespace ig = ingrain;
using namespace std::string_literals;
using names = std::vector<std::string>;
using support::check_failure;

/// tests/fixtures/checkpoint_1.safetensors is of this model, so it must not change.
struct net {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("x", {ig::batch, 3, 3, 2}, ig::layout::nhwc{}) * g.constant("gain", {2}, std::array{0.5, 2.0});
        x = ig::batch_norm(ig::conv2d(x, "body.conv", {.filters = 3, .kernel = 2, .bias = false}), "body.norm");
        g.output("y", ig::dense(ig::dropout(ig::flatten(x), 0.25), "head", {.units = 3}));
    }
};
using net_trainer = support::trainer<net, ig::cross_entropy, ig::adam, ig::options{.batch = 4}>;

struct probe {
    static constexpr void build(ig::graph& g) {
        g.output("y", ig::dense(g.input("x", {ig::batch, 2}), "head", {.units = 2}));
    }
};
using probe_trainer = support::trainer<probe, ig::mse, ig::sgd_momentum, ig::options{.updates = ig::updates::deferred},
                                       ig::backend::reference>;

auto samples() {
    auto x = ig::array<float>::from_shape({10, 3, 3, 2});
    for (std::size_t at = 0; at < x.size(); ++at) x.data()[at] = static_cast<float>(at * at % 17) / 8 - 1;
    return ig::in_memory(std::move(x), std::vector{0, 1, 2, 2, 1, 0, 0, 2, 1, 1});
}

net_trainer fresh_trainer() { return net_trainer({.optimizer = {.learning_rate = 0.05, .beta1 = 0.8}, .seed = ~0ULL}); }
ig::fit_options three_epochs() { return {.epochs = 3, .batch_size = 3, .seed = 7}; }

/// Stops once the trainer has taken `last` steps.
ig::fit_state run(net_trainer& trainer, const ig::fit_options& chosen, const std::string& path,
                  std::int64_t last = -1) {
    return ig::fit(trainer, samples(), chosen, ig::scheduler(ig::schedule::cosine{.from = 0.05, .steps = 12}),
                   ig::after_batch([&](ig::fit_run& now) {
                       if (trainer.steps() == last) now.stop();
                   }),
                   ig::checkpoints{path});
}

/// Everything that a checkpoint keeps of a trainer.
template <ig::any_trainer Trainer> std::string state_of(const Trainer& trainer) {
    const support::scratch_folder folder;
    ig::save_checkpoint(trainer, folder / "state");
    return support::content_of(folder / "state");
}

std::string safetensors(const std::string& header, const std::string& body) {
    return static_cast<char>(header.size()) + std::string(7, '\0') + header + body;
}

std::string one_bias(const std::string& type, const std::string& body, const std::string& label = "head.bias") {
    return safetensors(R"({")" + label + R"(":{"dtype":")" + type + R"(","shape":[2],"data_offsets":[0,)" +
                           std::to_string(body.size()) + "]}}",
                       body);
}

std::string replaced(std::string content, std::string_view part, std::string_view with) {
    return content.replace(content.find(part), part.size(), with);
}

TEST_CASE("a state dict has PyTorch's names, shapes and counters, and no constants") {
    const support::scratch_folder folder;
    net_trainer trained = fresh_trainer(), other;
    run(trained, three_epochs(), folder / "checkpoint", 5);
    ig::save_weights(trained, folder / "weights");

    const ig::safetensors_file file(folder / "weights");
    names listed;
    for (const auto& [label, tensor] : file.tensors()) listed.push_back(label);
    CHECK(listed == names{"body.conv.weight", "body.norm.bias", "body.norm.num_batches_tracked",
                          "body.norm.running_mean", "body.norm.running_var", "body.norm.weight", "head.bias",
                          "head.weight"});
    CHECK(file.read<float>("body.conv.weight") == trained.parameter("body.conv.weight"));
    CHECK(file.tensors().at("body.norm.num_batches_tracked").type == "I64");
    CHECK(file.read<int>("body.norm.num_batches_tracked")() == 5);

    CHECK(ig::load_weights(other, folder / "weights").loaded.size() == 7);
    for (const ig::parameter_info& each : trained.parameters())
        CHECK(other.parameter(each.name) == trained.parameter(each.name));
    CHECK(ig::load_weights(other, folder / "checkpoint").loaded.size() == 8);

    ig::save_weights(trained, folder / "weights", {.skip = "body, head.weight", .constants = "gain"});
    CHECK(ig::load_weights(other, folder / "weights", {.allow_missing = true}).loaded == names{"gain", "head.bias"});
}

TEST_CASE("weights of every floating type load") {
    const support::scratch_folder folder;
    for (const auto& [type, body] : {std::pair{"F16", "\0\x3e\0\xc0"s},
                                     {"BF16", "\xc0\x3f\0\xc0"s},
                                     {"F32", "\0\0\xc0\x3f\0\0\0\xc0"s},
                                     {"F64", "\0\0\0\0\0\0\xf8\x3f\0\0\0\0\0\0\0\xc0"s}}) {
        probe_trainer trainer;
        ig::load_weights(trainer, folder.holding(one_bias(type, body, "module.bias")),
                         {.skip = "*.weight", .file_prefix = "module.", .model_prefix = "head."});
        CHECK(trainer.parameter("head.bias").storage() == xt::uvector<float>{1.5, -2});
    }
}

TEST_CASE("a load is strict unless told otherwise, and changes nothing if it fails") {
    const support::scratch_folder folder;
    net_trainer trainer;
    const std::string before = state_of(trainer), small = folder / "small", body = folder / "body";
    ig::save_weights(probe_trainer(), small);
    ig::save_weights(fresh_trainer(), body, {.skip = "head"});

    check_failure(ig::try_load_weights(trainer, small), {small, "'head.weight' is [2, 2]; the model expects [3, 12]"});
    check_failure(ig::try_load_weights(trainer, body), {"it lacks 'head.weight', 'head.bias'"});
    check_failure(ig::try_load_weights(trainer, body, {.skip = "haed"}), {"'haed', which matches nothing"});
    check_failure(ig::try_load_weights(trainer, body, {.allow_missing = true, .file_prefix = "net."}),
                  {"none of the model's"});
    CHECK(state_of(trainer) == before);

    const auto head = trainer.parameter("head.weight");
    ig::load_weights(trainer, body, {.skip = "head"});
    CHECK(trainer.parameter("body.conv.weight") == fresh_trainer().parameter("body.conv.weight"));
    CHECK(trainer.parameter("head.weight") == head);

    probe_trainer other;
    check_failure(ig::try_load_weights(other, body, {.skip = "head"}), {"the model lacks 'body.conv.weight'", "more"});
    CHECK(ig::load_weights(other, body, {.skip = "head", .allow_unexpected = true}).unexpected.size() == 5);
}

TEST_CASE("a wrong safetensors file is refused with its name and the cause") {
    const support::scratch_folder folder;
    probe_trainer trainer;
    const auto refused = [&](const std::string& content, std::string_view cause) {
        check_failure(ig::try_load_weights(trainer, folder.holding(content), {.skip = "*.weight"}),
                      {folder / "file", cause});
    };
    const std::string whole = one_bias("F16", "abcd");
    for (std::size_t size = 0; size < whole.size(); ++size) refused(whole.substr(0, size), "truncated");
    refused(whole + "e", "goes on after");
    refused("PK\3\4 a pickle", "torch.save");
    refused("\xff\xff\xff\xff\xff\xff\xff\xff{}", "the limit is");
    refused(safetensors(R"({"a":[[[[[[[[[]]]]]]]]]})", ""), "nested");
    refused(safetensors(R"({"a":{"dtype":"U8","shape":[-1],"data_offsets":[0,1]}})", "a"), "'a' lacks");
    refused(replaced(whole, "[0,4]", "[1,5]") + "e", "overlap or leave a gap");
    refused(one_bias("F32", "abcd"), "is F32 [2] but has 4 bytes");
    refused(one_bias("I8", "ab"), "of type I8");
    refused(one_bias("F8_E4M3", "ab"), "of type F8_E4M3");
    refused(one_bias("F64", std::string(16, '\x7e')), "does not fit");
}

TEST_CASE("a run that is resumed after any step equals an unbroken one bit for bit") {
    const support::scratch_folder folder;
    const std::string path = folder / "checkpoint";
    net_trainer unbroken = fresh_trainer();
    const ig::fit_state whole = run(unbroken, three_epochs(), path);
    REQUIRE(unbroken.steps() == 12);

    for (std::int64_t last = 1; last <= 12; ++last) {
        CAPTURE(last);
        net_trainer first = fresh_trainer(), second;
        run(first, three_epochs(), path, last);
        for (int loads = 0; loads < 2; ++loads) {
            const ig::fit_state resumed = run(second, ig::load_checkpoint(second, path), folder / "later");
            CHECK(state_of(second) == state_of(unbroken));
            CHECK(std::ranges::equal(resumed.history, whole.history, {}, &ig::epoch_record::readings,
                                     &ig::epoch_record::readings));
        }
    }
}

TEST_CASE("a checkpoint has the optimizer's state in PyTorch's order") {
    const support::scratch_folder folder;
    net_trainer trainer = fresh_trainer();
    run(trainer, three_epochs(), folder / "checkpoint", 1);
    // Adam's first step follows from the first moment alone, which is 1 - beta1 times the gradient.
    for (const std::string label : {"body.conv.weight", "head.weight"}) {
        const auto moment = ig::safetensors_file(folder / "checkpoint").read<float>("ingrain/state/0/" + label);
        const auto before = fresh_trainer().parameter(label), after = trainer.parameter(label);
        for (std::size_t at = 0; at < moment.size(); ++at) {
            const double gradient = moment.data()[at] / 0.2;
            CHECK(before.data()[at] - after.data()[at] ==
                  doctest::Approx(0.05 * gradient / (std::abs(gradient) + 1e-8)));
        }
    }
}

TEST_CASE("checkpoints are saved every few steps, with the best weights so far") {
    const support::scratch_folder folder;
    net_trainer trainer = fresh_trainer(), other;
    ig::early_stopping stopping{.monitor = "loss"}, restored;
    std::vector<std::int64_t> saved;
    ig::fit(trainer, samples(), {.epochs = 2}, stopping, ig::checkpoints{folder / "c", 2, &stopping},
            ig::after_batch([&](ig::fit_run& /*run*/) {
                saved.push_back(ig::try_load_checkpoint(other, folder / "c") ? other.steps() : 0);
            }));
    CHECK(saved == std::vector<std::int64_t>{0, 2, 2, 4, 4, 6});
    ig::load_checkpoint(other, folder / "c", &restored);
    CHECK(!restored.best_weights.empty());
    CHECK(restored.best_weights == stopping.best_weights);
    ig::save_checkpoint(trainer, folder / "c", {}, &stopping); // The fit has put the best weights back.
    for (const std::string label : {"body.conv.weight", "body.norm.running_var", "head.bias"})
        CHECK(ig::safetensors_file(folder / "c").read<float>("ingrain/best/" + label) == trainer.parameter(label));
    const std::string lacking = replaced(support::content_of(folder / "c"), "best/head.bias", "best/tail.bias");
    check_failure(ig::try_load_checkpoint(other, folder.holding(lacking)), {"ingrain/best/head.bias"});
    std::string whole_numbers = support::content_of(folder / "c");
    whole_numbers.replace(whole_numbers.find("F32", whole_numbers.find("best/head.bias")), 3, "I32");
    check_failure(ig::try_load_checkpoint(other, folder.holding(whole_numbers)), {"ingrain/best/head.bias", "I32"});
    check_failure(ig::try_save_checkpoint(probe_trainer(), folder / "c", {}, &stopping), {"another model"});

    const std::int64_t steps = trainer.steps();
    check_failure(ig::try_fit(trainer, samples(), {}, ig::checkpoints{folder / "absent/c"}), {"cannot write it"});
    CHECK(trainer.steps() == steps);
}

TEST_CASE("early stopping and checkpoints resume together, in either order and with no wiring") {
    const support::scratch_folder folder;
    const std::string path = folder / "c";
    const auto go = [&](net_trainer& trainer, const ig::fit_options& chosen, bool saves_first, std::int64_t last) {
        // Taking the highest loss for the best keeps the best epoch an early one.
        ig::early_stopping stopping{.monitor = "loss", .patience = 9, .goal = ig::goal::higher};
        auto stop = ig::after_batch([&](ig::fit_run& now) { now.stop_wanted = trainer.steps() == last; });
        return saves_first ? ig::fit(trainer, samples(), chosen, ig::checkpoints{path}, stopping, stop)
                           : ig::fit(trainer, samples(), chosen, stopping, ig::checkpoints{path}, stop);
    };
    net_trainer unbroken = fresh_trainer();
    go(unbroken, three_epochs(), false, -1);
    for (const bool saves_first : {false, true})
        for (const std::int64_t last : {-1, 2, 4, 5, 8, 11}) {
            CAPTURE(last);
            net_trainer first = fresh_trainer(), second;
            go(first, three_epochs(), saves_first, last);
            go(second, ig::load_checkpoint(second, path), saves_first, -1);
            CHECK(state_of(second) == state_of(unbroken));
        }
}

TEST_CASE("a checkpoint keeps the factors of tune and the limit on the gradient") {
    const support::scratch_folder folder;
    probe_trainer first({.max_gradient_norm = 0.5}), second;
    first.tune("head.weight", {.learning_rate = 3, .weight_decay = 0});
    ig::save_checkpoint(first, folder / "c");
    ig::load_checkpoint(second, folder / "c");
    for (probe_trainer* each : {&first, &second}) each->train(std::array{1, 2}, std::array{30, 40});
    CHECK(state_of(second) == state_of(first));
}

TEST_CASE("a weight that is not finite does not replace a good checkpoint") {
    const support::scratch_folder folder;
    net_trainer trainer = fresh_trainer();
    const ig::fit_state done = run(trainer, three_epochs(), folder / "c");
    const std::string good = support::content_of(folder / "c");
    trainer.set_parameter("head.bias", std::array{0.0, HUGE_VAL, 0.0});
    check_failure(ig::try_save_checkpoint(trainer, folder / "c"), {"'head.bias' is not finite"});
    CHECK(!ig::try_fit(trainer, samples(), {.epochs = 4, .start = done}, ig::checkpoints{folder / "c"}).ok());
    CHECK(support::content_of(folder / "c") == good);
}

TEST_CASE("the history that N epochs save is linear in N, and a long epoch is always saved") {
    for (const double seconds : {1e-5, 1e-2, 30.0}) {
        std::vector<ig::epoch_record> history;
        double written = 0, saves = 0;
        while (history.size() < 20000) {
            history.push_back({.seconds = seconds});
            if (!ig::checkpoint_due(history)) continue;
            written += static_cast<double>(history.size());
            ++saves;
        }
        CHECK(written <= 20000 * (64 + 2000 * seconds));
        CHECK((saves == 20000) == (seconds == 30));
    }
}

TEST_CASE("a checkpoint of something else is refused, and changes nothing") {
    const support::scratch_folder folder;
    net_trainer trainer;
    const std::string before = state_of(trainer), sound = state_of(fresh_trainer());
    const auto refused = [&](const std::string& content, std::string_view cause) {
        check_failure(ig::try_load_checkpoint(trainer, folder.holding(content)), {folder / "file", cause});
        CHECK(state_of(trainer) == before);
    };
    refused(one_bias("F16", "abcd"), "no ingrain checkpoint");
    refused(state_of(probe_trainer()), "trained with sgd_momentum");
    refused(replaced(sound, R"("ingrain/version":"2")", R"("ingrain/version":"3")"), "version 3");
    refused(replaced(sound, R"(relu\":0)", R"(relu\":1)"), "another model, which has 1 of relu");
    refused(replaced(sound, "max_gradient_norm\\\":0.0", "max_gradient_norm\\\":1.0"), "its run clips gradients");
    refused(replaced(sound, "drop_last", "drop_lost"), "no sound 'drop_last'");
    refused(replaced(sound, "state/1/head.bias", "state/1/tail.bias"), "lacks 'ingrain/state/1/head.bias'");
    refused(sound.substr(0, sound.size() - 1), "truncated");
}

TEST_CASE("accumulated gradients are not saved, and do not outlive a load") {
    const support::scratch_folder folder;
    probe_trainer trainer;
    ig::save_checkpoint(trainer, folder / "c");
    trainer.accumulate(std::array{1, 2}, std::array{3, 4});
    check_failure(ig::try_save_checkpoint(trainer, folder / "c"), {"after the update"});
    ig::load_checkpoint(trainer, folder / "c");
    check_failure(trainer.try_update(), {"no gradients"});
}

TEST_CASE("a checkpoint of version 1 still opens and goes on as it did") {
    const support::scratch_folder folder;
    net_trainer trainer;
    const ig::fit_options chosen = ig::load_checkpoint(trainer, INGRAIN_FIXTURES "/../checkpoint_1.safetensors");
    CHECK(trainer.steps() == 6);
    ig::runtime::any_optimizer(trainer.optimizer()).visit([]<class Optimizer>(const Optimizer& loaded) {
        CHECK(std::same_as<Optimizer, ig::adam>);
        if constexpr (std::same_as<Optimizer, ig::adam>) CHECK(loaded.beta1 == 0.8);
    });
    CHECK(std::tuple(chosen.epochs, chosen.batch_size, chosen.seed, chosen.start.epoch, chosen.start.sample) ==
          std::tuple(3, 3, 7U, 1, 6U));
    const ig::fit_state end = run(trainer, chosen, folder / "c");
    const double losses[] = {1.042043, 1.050761, 0.754660};
    for (std::size_t epoch = 0; epoch < 3; ++epoch)
        CHECK(end.history.at(epoch)["loss"] == doctest::Approx(losses[epoch]).epsilon(1e-4));
}

TEST_CASE("a run from a checkpoint of version 1 validates on the tail, however often it is saved again") {
    const support::scratch_folder folder;
    const auto data = samples();
    const auto tail = ig::hold_out(data, {.fraction = 0.3, .shuffle = false});
    std::string path = INGRAIN_FIXTURES "/../checkpoint_1.safetensors";
    for (const int epochs : {2, 3}) {
        net_trainer trainer;
        const auto parts = ig::hold_out(data, {.fraction = 0.3});
        ig::fit_options chosen = ig::load_checkpoint(trainer, path);
        chosen.epochs = epochs;
        CHECK(ig::evaluate(trainer, parts.validation)["loss"] != ig::evaluate(trainer, tail.validation)["loss"]);
        path = folder / "c";
        const ig::fit_state end = ig::fit(trainer, parts.training, parts.validation, chosen, ig::checkpoints{path});
        CHECK(end.history.back()["validation_loss"] == ig::evaluate(trainer, tail.validation)["loss"]);
    }
}

} // namespace checkpoints_test
