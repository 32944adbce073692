/// Runs the padded sequences of a batch in passes of like length, so that little arithmetic goes to padding.
#pragma once

#include <ingrain/exec/runtime/executors.hpp>
#include <ingrain/train/length_model.hpp>
#include <ingrain/train/runtime_front.hpp>

namespace ingrain::runtime {

/// A run-time trainer or predictor for sequences that are padded on the right, in a model that ignores what its mask
/// leaves out. A call gives the losses, the outputs and the step of the whole batch. Flat data has the model's own
/// length, and data with axes has any length up to that.
template <weight_owner Base> class by_length : public Base {
    static constexpr bool trains = requires { typename Base::optimizer_type; };

public:
    using typename Base::scalar, typename Base::settings_type;

    template <model Model>
    explicit by_length(const Model& given, const settings_type& chosen = {}, const length_options& lengths = {})
        : by_length(try_create(given, chosen, lengths).value()) {}

    template <model Model>
    static result<by_length> try_create(const Model& given, const settings_type& chosen = {},
                                        const length_options& lengths = {}) {
        const detail::any_model held = detail::any_model::of(given);
        result<detail::length_model> found = detail::length_model::of(
            given, held, chosen.loss, {chosen.options, trains ? purpose::train : purpose::predict, 0}, lengths);
        if (!found) return status(found);
        result<by_length> made = try_create(held, chosen, found.value());
        return made ? detail::with_weights_of(given, std::move(made).value()) : std::move(made);
    }

    /// The library's own way in, where a predictor may be given the `owner` of its weights.
    template <weight_owner... Owner>
    static result<by_length> try_create(const detail::any_model& held, settings_type chosen,
                                        const detail::length_model& found, const Owner&... owner) {
        if (found.shortens) chosen.options.updates = updates::deferred;
        const detail::any_model planned = found.shortens ? found.in_passes(held) : held;
        // So that no length finds too little memory in the middle of a run.
        if (found.shortens && chosen.options.memory_budget > 0) {
            detail::memory_tally<scalar> needed = Base::tally_for(chosen);
            for (const int rung : found.ladder.rungs())
                for (const purpose use : {purpose::train, purpose::evaluate, purpose::predict})
                    if (trains || use == purpose::predict) needed.add(planned, use, found.inputs_at(rung));
            if (status fits = needed.fits(); !fits) return fits;
        }
        result<Base> base = Base::try_create(planned, owner..., chosen);
        if (!base) return status(base);
        return by_length(std::move(base).value(), found);
    }

    /// False if batches run whole: the model's length is fixed, an output or a target has that axis, or a sample's
    /// results depend on the others.
    bool shortens() const { return model_.shortens; }

    template <user_data... Data> scalar train(const Data&... data) { return try_train(data...).value(); }
    template <user_data... Data> result<scalar> try_train(const Data&... data) {
        if (!shortens()) return Base::try_train(data...);
        result<scalar> loss = try_accumulate(data...);
        if (!loss) return loss;
        if (status updated = this->try_update(); !updated) return updated;
        return loss;
    }

    /// A failure discards all gradients since the last update, since some passes may have added theirs.
    template <user_data... Data> scalar accumulate(const Data&... data) { return try_accumulate(data...).value(); }
    template <user_data... Data> result<scalar> try_accumulate(const Data&... data) {
        if (!shortens()) return Base::try_accumulate(data...);
        result<scalar> loss = run_losses(io(data...), [this] { return status(Base::try_accumulate(pass_)); });
        if (!loss) this->discard_gradients();
        return loss;
    }

    template <user_data... Data> scalar evaluate(const Data&... data) { return try_evaluate(data...).value(); }
    template <user_data... Data> result<scalar> try_evaluate(const Data&... data) {
        if (!shortens()) return Base::try_evaluate(data...);
        return run_losses(io(data...), [this] { return status(Base::try_evaluate(pass_)); });
    }

    template <user_data... Data> array<scalar> predict(const Data&... inputs) { return try_predict(inputs...).value(); }
    template <user_data... Data> result<array<scalar>> try_predict(const Data&... inputs) {
        if (status ran = try_predict_into(inputs...); !ran) return ran;
        return try_output();
    }

    template <user_data... Data> void predict_into(Data&&... data) {
        try_predict_into(std::forward<Data>(data)...).check();
    }
    template <user_data... Data> status try_predict_into(Data&&... data) {
        if (!shortens()) return Base::try_predict_into(std::forward<Data>(data)...);
        const auto all = io(std::forward<Data>(data)...);
        const std::size_t inputs = executors_.input_count;
        if (const std::size_t count = count_of(all); count != inputs && count != inputs + executors_.output_count)
            return status(failure::invalid_argument, "the call has ", count, " tensors; pass the model's ", inputs,
                          " inputs, and for predict_into a place for each of its outputs");
        status outcome = receive(all, inputs);
        if (outcome) outcome = run_passes([this] { return Base::try_predict_into(pass_); });
        detail::for_each_tensor(all, [&]<class Item>(std::size_t index, Item& item) {
            if (index < inputs || !outcome) return;
            const port_info port = executors_.output_info(index - inputs);
            outcome = detail::check_shape(item, {"output", port.name}, port.shape, samples_);
            if constexpr (!detail::writable_data<Item>)
                outcome = status(failure::invalid_argument, "the place for output '", port.name, "' cannot be written");
            else if (outcome)
                detail::write_elements(outputs_[index - inputs].data(), std::ssize(outputs_[index - inputs]), item);
        });
        return outcome;
    }

    /// For all samples of the last call, in their order.
    template <number Element = scalar> array<Element> output(std::size_t index = 0) const {
        return try_output<Element>(index).value();
    }
    template <number Element = scalar> result<array<Element>> try_output(std::size_t index = 0) const {
        if (!shortens()) return Base::template try_output<Element>(index);
        if (index >= outputs_.size() || outputs_[index].empty())
            return status(failure::wrong_order, "output ", index, " was not made by the last call");
        const port_info port = executors_.output_info(index);
        const shape extents = port.shape.for_samples(samples_);
        auto values =
            array<Element>::from_shape(std::vector<std::size_t>(extents.extents, extents.extents + extents.rank));
        detail::write_elements(outputs_[index].data(), extents.size(), values);
        if (port.element == dtype::integer && !std::ranges::equal(outputs_[index], values, std::equal_to<double>{}))
            return status(failure::out_of_range, "output '", port.name,
                          "' holds integers that this type cannot; read it as std::int32_t");
        return values;
    }

private:
    friend detail::trainer_access;
    using Base::executors_;

    /// A double holds any element exactly.
    struct column {
        std::vector<double> values;
        shape extents;
    };
    struct loss_total {
        double sum = 0;
        double divisor = 0;
    };

    by_length(Base&& made, detail::length_model found)
        : Base(std::move(made)), model_(std::move(found)), outputs_(executors_.output_count) {}

    bool read_output(std::size_t index, std::vector<double>& values) const {
        if (!shortens()) return executors_.read_output(index, values);
        values = outputs_[index];
        return !values.empty();
    }

    template <user_data... Data> static std::size_t count_of(const std::tuple<Data...>& data) {
        return detail::for_each_tensor(data, [](std::size_t /*index*/, const auto& /*item*/) {});
    }

    /// Copies the first `count` tensors into whole_.
    template <user_data... Data> status receive(const std::tuple<Data...>& data, std::size_t count) {
        for (std::vector<double>& each : outputs_) each.clear();
        whole_.resize(count);
        samples_ = 0;
        int length = 0;
        status outcome;
        detail::for_each_tensor(data, [&]<class Item>(std::size_t index, const Item& item) {
            if (index >= count || !outcome) return;
            const std::size_t inputs = executors_.input_count;
            const port_info port =
                index < inputs ? executors_.input_info(index) : executors_.target_info(index - inputs);
            if (index < inputs && model_.axes[index] != 0 && length == 0) {
                auto found = static_cast<std::size_t>(model_.ladder.longest);
                if constexpr (expression<Item>)
                    if (std::cmp_equal(item.dimension(), port.shape.rank))
                        found = std::clamp<std::size_t>(
                            item.shape()[static_cast<std::size_t>(std::countr_zero(model_.axes[index]))], 1, found);
                length = static_cast<int>(found);
            }
            const shape expected =
                (index < inputs ? model_.input_at(index, length) : port.shape).for_samples(this->max_batch());
            outcome = detail::check_shape(item, {index < inputs ? "input" : "target", port.name}, expected, samples_);
            whole_[index].extents = expected;
            if (outcome) detail::copy_as_doubles(item, whole_[index].values);
        });
        return outcome;
    }

    /// Copies the part of `from` that lies within `to`, from this axis on. The rest of the target stays.
    static void copy_overlap(const double* source, const shape& from, double* target, const shape& to, int axis) {
        const isize count = std::min(from[axis], to[axis]), stride = from.size(axis + 1);
        if (axis + 1 >= from.rank) {
            std::copy_n(source, count, target);
            return;
        }
        for (isize at = 0; at < count; ++at)
            copy_overlap(source + at * stride, from, target + at * to.size(axis + 1), to, axis + 1);
    }

    void fill_pass(const detail::length_passes::pass& next) {
        pass_.resize(whole_.size());
        parts_.resize(std::max(parts_.size(), whole_.size()));
        for (std::size_t index = 0; index < whole_.size(); ++index) {
            const auto& [values, from] = whole_[index];
            pass_[index] = {values, from};
            if (!from.batched) continue;
            const shape to = (index < model_.inputs.size() ? model_.input_at(index, next.length) : from)
                                 .for_samples(static_cast<int>(next.samples.size()));
            parts_[index].assign(static_cast<std::size_t>(to.size()), 0);
            double* target = parts_[index].data();
            for (const std::size_t sample : next.samples)
                copy_overlap(values.data() + static_cast<isize>(sample) * from.size(1), from,
                             std::exchange(target, target + to.size(1)), to, 1);
            pass_[index] = {parts_[index], to};
        }
    }

    void keep_outputs(std::span<const std::size_t> samples) {
        for (std::size_t index = 0; index < outputs_.size() && executors_.read_output(index, made_); ++index) {
            const std::size_t size = made_.size() / samples.size();
            outputs_[index].resize(size * static_cast<std::size_t>(samples_));
            for (std::size_t at = 0; at < samples.size(); ++at)
                std::copy_n(made_.data() + at * size, size, outputs_[index].data() + samples[at] * size);
        }
    }

    template <std::invocable Call> status run_passes(const Call& call) {
        const column& mask = whole_[model_.mask];
        lengths_.clear();
        for (isize sample = 0; sample < samples_; ++sample) {
            int length = mask.extents[1];
            while (length > 0 && mask.values.data()[sample * mask.extents[1] + length - 1] == 0) --length;
            // With nothing to attend to, a model may weigh all its padding alike.
            lengths_.push_back(length > 0 ? length : mask.extents[1]);
        }
        for (const detail::length_passes::pass& next : passes_.cut(lengths_, model_.ladder, model_.overhead)) {
            fill_pass(next);
            if (status ran = call(); !ran) {
                for (std::vector<double>& each : outputs_) each.clear();
                return ran;
            }
            keep_outputs(next.samples);
        }
        return {};
    }

    template <user_data... Data, std::invocable Call>
    result<scalar> run_losses(const std::tuple<Data...>& data, const Call& call) {
        const std::size_t count = executors_.input_count + executors_.target_count;
        if (count_of(data) != count)
            return status(failure::invalid_argument, "the call has ", count_of(data), " tensors; pass the model's ",
                          executors_.input_count, " inputs, then its ", executors_.target_count, " targets");
        if (status received = receive(data, count); !received) return received;
        totals_.assign(executors_.loss_count, {});
        const status outcome = run_passes([&] {
            const status ran = call();
            for (std::size_t at = 0; ran && at < totals_.size(); ++at) {
                const double divisor = executors_.divisor(at);
                totals_[at].sum += double{executors_.loss(at)} * (executors_.loss_averages(at) ? divisor : 1);
                totals_[at].divisor += divisor;
            }
            return ran;
        });
        if (!outcome) return outcome;
        for (std::size_t at = 0; const auto& [sum, divisor] : totals_) {
            executors_.note_loss(at, executors_.loss_averages(at) && divisor != 0 ? sum / divisor : sum, divisor);
            ++at;
        }
        return executors_.total_loss();
    }

    detail::length_model model_;
    detail::length_passes passes_;
    int samples_ = 0;
    std::vector<column> whole_;
    std::vector<int> lengths_;
    std::vector<std::vector<double>> parts_; ///< What pass_ refers to.
    std::vector<detail::shaped_span> pass_;
    std::vector<double> made_;                 ///< One output of one pass.
    std::vector<std::vector<double>> outputs_; ///< Empty unless the last call made them.
    std::vector<loss_total> totals_;
};

} // namespace ingrain::runtime
