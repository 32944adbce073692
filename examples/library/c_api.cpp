/// The functions of ingrain.h.
#include "c_tensors.hpp"

#include <ingrain/io/checkpoint.hpp>

using namespace ingrain;
using namespace ingrain::c_api;

static_assert(INGRAIN_LOGITS == static_cast<int>(output_kind::logits) &&
              INGRAIN_PROBABILITIES == static_cast<int>(output_kind::probabilities));
static_assert(INGRAIN_MAX_RANK == max_rank && INGRAIN_BAD_FILE == static_cast<int>(failure::bad_file));

struct ingrain_model {
    using either = std::variant<prebuilt::trainer, prebuilt::predictor>;

    ingrain_model(model_file read, const ingrain_settings& given)
        : file(std::move(read)),
          owner(given.loss == INGRAIN_NO_LOSS ? either(predictor_of(file, given)) : either(trainer_of(file, given))) {
        for (const model_port& each : file.inputs()) names[INGRAIN_INPUT].push_back(each.name);
        for (const model_port& each : file.outputs()) names[INGRAIN_OUTPUT].push_back(each.name);
        for (const port_info& each : std::visit([](const auto& own) { return own.targets(); }, owner))
            names[INGRAIN_TARGET].emplace_back(each.name);
        for (const model_parameter& each : file.parameters())
            if (each.kind != parameter_kind::constant) {
                names[INGRAIN_WEIGHT].push_back(each.name);
                weight_shapes.push_back(each.shape);
            }
    }

    model_file file;
    either owner;
    std::array<std::vector<std::string>, INGRAIN_WEIGHT + 1> names; ///< By kind of port.
    std::vector<shape> weight_shapes;
    call_data data;
};

namespace {

thread_local text<2048> last_message;

/// No exception leaves a call.
template <std::invocable Call> ingrain_status guarded(const Call& call) noexcept {
    const auto failed = [](failure kind, const char* cause) {
        last_message = {cause};
        return static_cast<ingrain_status>(kind);
    };
    try {
        call();
        return INGRAIN_OK;
    } catch (const error& problem) {
        return failed(problem.kind(), problem.what());
    } catch (const std::bad_alloc&) {
        return failed(failure::out_of_resources, "there is too little memory");
    } catch (const std::exception& problem) {
        return failed(failure::invalid_argument, problem.what());
    }
}

auto* present(auto* given, const char* what) {
    require(given != nullptr, what, " is null");
    return given;
}

auto& trainer_in(auto* model) {
    auto* const found = std::get_if<prebuilt::trainer>(&present(model, "the model")->owner);
    if (found == nullptr) throw error(failure::wrong_order, "the model was opened without a loss, so it only predicts");
    return *found;
}

/// Calls use(its trainer or predictor).
auto with_owner(auto* model, const auto& use) { return std::visit(use, present(model, "the model")->owner); }

template <std::invocable<const import_options&> Read>
ingrain_status open_with(const Read& read, const ingrain_settings* settings, ingrain_model** model) {
    return guarded([&] {
        *present(model, "the place for the model") = nullptr;
        const ingrain_settings given = settings != nullptr ? *settings : ingrain_settings{};
        *model = std::make_unique<ingrain_model>(read(import_options_of(given)).value(), given).release();
    });
}

port_info port_of(const ingrain_model& model, ingrain_port_kind kind, std::size_t index) {
    if (kind == INGRAIN_WEIGHT) return {{}, model.weight_shapes[index]};
    return with_owner(&model, [&](const auto& owner) {
        return (kind == INGRAIN_INPUT    ? owner.inputs()
                : kind == INGRAIN_TARGET ? owner.targets()
                                         : owner.outputs())[index];
    });
}

/// Sets `loss`, unless that is null, to step(the trainer, the tensors).
ingrain_status loss_of(ingrain_model* model, const ingrain_tensor* tensors, std::size_t count, float* loss,
                       const auto& step) {
    return guarded([&] {
        prebuilt::trainer& trainer = trainer_in(model);
        model->data.take(tensors, count);
        const float found = step(trainer, model->data.tensors);
        if (loss != nullptr) *loss = found;
    });
}

void require_room(std::size_t room, std::size_t needed, const text<160>& what) {
    if (room != needed)
        status(failure::wrong_shape, what, " has ", needed, " values; there is room for ", room).check();
}

/// Nothing may be rounded on its way out.
void require_type(const ingrain_model& model, std::size_t output, ingrain_type type) {
    const dtype element = model.file.outputs()[output].element;
    if (element == dtype::real) require(type == INGRAIN_FLOAT32, "output ", output, " needs a buffer of float32");
    if (element == dtype::integer)
        require(type == INGRAIN_INT32 || type == INGRAIN_INT64, "output ", output, " needs a buffer of int32 or int64");
}

} // namespace

const char* ingrain_message() { return last_message.c_str(); }

ingrain_status ingrain_open(const char* path, const ingrain_settings* settings, ingrain_model** model) {
    return open_with(
        [&](const import_options& chosen) { return prebuilt::try_read_model(present(path, "the path"), chosen); },
        settings, model);
}

ingrain_status ingrain_open_memory(const void* file, size_t bytes, const ingrain_settings* settings,
                                   ingrain_model** model) {
    const auto read = [&](const import_options& chosen) {
        const auto* const first = present(static_cast<const unsigned char*>(file), "the file");
        return prebuilt::try_read_model("model", std::vector(first, first + bytes), chosen);
    };
    return open_with(read, settings, model);
}

void ingrain_close(ingrain_model* model) { std::default_delete<ingrain_model>()(model); }

size_t ingrain_port_count(const ingrain_model* model, ingrain_port_kind kind) {
    const auto at = static_cast<std::size_t>(kind);
    return model != nullptr && at < model->names.size() ? model->names[at].size() : 0;
}

ingrain_status ingrain_describe(const ingrain_model* model, ingrain_port_kind kind, size_t index, ingrain_port* port) {
    return guarded([&] {
        const std::size_t count = ingrain_port_count(present(model, "the model"), kind);
        require(index < count, "there is no port ", index, "; the model has ", count, " of this kind");
        const port_info found = port_of(*model, kind, index);
        const ingrain_type type = found.element == dtype::real      ? INGRAIN_FLOAT32
                                  : found.element == dtype::integer ? INGRAIN_INT32
                                                                    : INGRAIN_UINT8;
        *present(port, "the port") = {model->names[kind][index].c_str(), type, found.shape.rank, {}};
        for (int axis = 0; axis < found.shape.rank; ++axis)
            port->extents[axis] = axis == 0 && found.shape.batched ? -1 : found.shape[axis];
        if (kind == INGRAIN_INPUT)
            for (const dynamic_axis& each : model->file.inputs()[index].dynamic_axes) port->extents[each.axis] = -1;
    });
}

ingrain_status ingrain_describe_result(const ingrain_model* model, size_t index, ingrain_port* port) {
    if (const ingrain_status found = ingrain_describe(model, INGRAIN_OUTPUT, index, port); found != INGRAIN_OK)
        return found;
    return guarded([&] {
        const shape found = with_owner(model, [&](const auto& owner) { return owner.output_shape(index); });
        std::copy_n(found.extents, found.rank, port->extents);
    });
}

ingrain_status ingrain_get_result(const ingrain_model* model, size_t index, const ingrain_buffer* place) {
    return guarded([&] {
        const array<double> found =
            with_owner(model, [&](const auto& owner) { return owner.template output<double>(index); });
        require_room(present(place, "the buffer")->count, found.size(), {"output ", index});
        require_type(*model, index, place->type);
        with_type(place->type, [&]<number Value>(Value) {
            std::ranges::transform(found.storage(), static_cast<Value*>(present(place->values, "the buffer's place")),
                                   [](double value) { return static_cast<Value>(value); });
        });
    });
}

ingrain_status ingrain_train(ingrain_model* model, const ingrain_tensor* tensors, size_t count, float* loss) {
    return loss_of(model, tensors, count, loss, [](auto& trainer, const auto& data) { return trainer.train(data); });
}

ingrain_status ingrain_evaluate(ingrain_model* model, const ingrain_tensor* tensors, size_t count, float* loss) {
    return loss_of(model, tensors, count, loss, [](auto& trainer, const auto& data) { return trainer.evaluate(data); });
}

ingrain_status ingrain_predict(ingrain_model* model, const ingrain_tensor* inputs, size_t input_count,
                               const ingrain_buffer* outputs, size_t output_count) {
    return guarded([&] {
        call_data& data = present(model, "the model")->data;
        require(input_count == model->file.inputs().size(), "the call has ", input_count, " inputs; the model has ",
                model->file.inputs().size());
        data.take(inputs, input_count);
        data.take(outputs, output_count);
        for (std::size_t at = 0; at < std::min(output_count, model->file.outputs().size()); ++at)
            require_type(*model, at, outputs[at].type);
        with_owner(model, [&](auto& owner) { owner.predict_into(data.tensors, data.buffers); });
    });
}

ingrain_status ingrain_set_learning_rate(ingrain_model* model, double rate) {
    return guarded([&] {
        require(rate >= 0 && std::isfinite(rate), "a learning rate is a finite number from 0 up");
        trainer_in(model).optimizer().learning_rate = rate;
    });
}

ingrain_status ingrain_get_weight(const ingrain_model* model, const char* name, float* values, size_t count) {
    return guarded([&] {
        const array<float> held =
            with_owner(model, [&](const auto& owner) { return owner.parameter(present(name, "the name")); });
        require_room(count, held.size(), {"'", name, "'"});
        std::copy_n(held.data(), count, present(values, "the place for the values"));
    });
}

ingrain_status ingrain_set_weight(ingrain_model* model, const char* name, const float* values, size_t count) {
    return guarded([&] {
        const std::span given(present(values, "the array of values"), count);
        if (!std::ranges::all_of(given, [](float value) { return std::isfinite(value); }))
            status(failure::not_finite, "'", present(name, "the name"), "' was given a value that is not finite")
                .check();
        with_owner(model, [&](auto& owner) { owner.set_parameter(present(name, "the name"), given); });
    });
}

ingrain_status ingrain_save_checkpoint(const ingrain_model* model, const char* path) {
    return guarded([&] { save_checkpoint(trainer_in(model), present(path, "the path")); });
}

ingrain_status ingrain_load_checkpoint(ingrain_model* model, const char* path) {
    return guarded([&] { load_checkpoint(trainer_in(model), present(path, "the path")); });
}

ingrain_status ingrain_check_export(const ingrain_model* model) {
    return guarded([&] { present(model, "the model")->file.can_be_tuned().check(); });
}

ingrain_status ingrain_export(ingrain_model* model, const char* path) {
    return guarded([&] {
        with_owner(model, [&](const auto& owner) { model->file.take_from(owner); });
        model->file.save(present(path, "the path"));
    });
}
