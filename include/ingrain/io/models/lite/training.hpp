/// circle+: training settings, as a FlatBuffer of their own in a model's metadata.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>
#include <ingrain/io/model_settings.hpp>
#include <ingrain/io/models/lite/schema.hpp>

namespace ingrain::detail::lite {

inline constexpr std::string_view training_entry = "CIRCLE_TRAINING", training_identifier = "CTR0";

namespace slot {

struct training {
    enum {
        version,
        optimizer,
        optimizer_kind,
        optimizer_options,
        loss,
        loss_kind,
        loss_options,
        epochs,
        batch_size,
        reduction,
        operators
    };
};
struct optimizer {
    enum { learning_rate, beta1, beta2, epsilon };
};

struct loss {
    enum { from_logits };
};
} // namespace slot

inline training_settings read_training(byte_span stored) {
    using field = slot::training;
    const file_bytes aligned(stored.begin(), stored.end());
    require(has_identifier(aligned, training_identifier), "its training settings are corrupt");
    const table root = table::root(aligned), method = root.child(field::optimizer_options);
    const auto choice = [&root](int which, int count, std::string_view what) {
        const auto number = root.number<std::uint8_t>(which);
        require(number < count, "its training settings name ", what, " ", number, ", which is unknown");
        return number;
    };
    const auto or_default = [&method](int which, float& setting) {
        if (const auto number = method.number<float>(which); number != 0) setting = number;
    };
    training_settings settings;
    settings.optimizer = static_cast<training_settings::method>(choice(field::optimizer, 2, "optimizer"));
    or_default(slot::optimizer::learning_rate, settings.learning_rate);
    or_default(slot::optimizer::beta1, settings.beta1);
    or_default(slot::optimizer::beta2, settings.beta2);
    or_default(slot::optimizer::epsilon, settings.epsilon);
    settings.loss = static_cast<training_settings::objective>(choice(field::loss, 3, "loss"));
    settings.from_logits = root.child(field::loss_options).flag(slot::loss::from_logits);
    settings.sum_over_batch = choice(field::reduction, 2, "reduction") == 1;
    settings.epochs = root.number<std::int32_t>(field::epochs);
    settings.batch_size = root.number<std::int32_t>(field::batch_size);
    settings.trainable_operators = numbers_in<std::int32_t, int>(root.bytes(field::operators, 4));
    return settings;
}

inline file_bytes training_bytes(const training_settings& settings) {
    using field = slot::training;
    using reference = flatbuffers::Offset<void>;
    flatbuffers::FlatBufferBuilder out;
    const auto optimizer = static_cast<std::uint8_t>(settings.optimizer),
               loss = static_cast<std::uint8_t>(settings.loss);
    const auto operators = out.CreateVector(settings.trainable_operators);

    flatbuffers::uoffset_t start = out.StartTable();
    out.AddElement(field_at(slot::optimizer::learning_rate), settings.learning_rate);
    if (settings.optimizer == training_settings::method::adam) {
        out.AddElement(field_at(slot::optimizer::beta1), settings.beta1);
        out.AddElement(field_at(slot::optimizer::beta2), settings.beta2);
        out.AddElement(field_at(slot::optimizer::epsilon), settings.epsilon);
    }
    const reference method = out.EndTable(start);

    start = out.StartTable();
    if (settings.loss != training_settings::objective::mse)
        out.AddElement<std::uint8_t>(field_at(slot::loss::from_logits), settings.from_logits);
    const reference objective = out.EndTable(start);

    start = out.StartTable();
    out.AddElement(field_at(field::optimizer), optimizer);
    out.AddElement(field_at(field::optimizer_kind), static_cast<std::uint8_t>(optimizer + 1));
    out.AddOffset(field_at(field::optimizer_options), method);
    out.AddElement(field_at(field::loss), loss);
    out.AddElement(field_at(field::loss_kind), static_cast<std::uint8_t>(loss + 1));
    out.AddOffset(field_at(field::loss_options), objective);
    out.AddElement<std::int32_t>(field_at(field::epochs), settings.epochs);
    out.AddElement<std::int32_t>(field_at(field::batch_size), settings.batch_size);
    out.AddElement<std::uint8_t>(field_at(field::reduction), settings.sum_over_batch);
    out.AddOffset(field_at(field::operators), operators);
    out.Finish(reference(out.EndTable(start)), std::string(training_identifier).c_str());
    return {out.GetBufferPointer(), out.GetBufferPointer() + out.GetSize()};
}

} // namespace ingrain::detail::lite
