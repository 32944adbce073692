/// Trains the top of a model on outputs of its frozen layers that are computed once. Needs POSIX.
#pragma once

#include <ingrain/compiler/frozen_part.hpp>
#include <ingrain/io/data/frozen_outputs.hpp>
#include <ingrain/train/by_length.hpp>
#include <ingrain/train/runtime_predictor.hpp>
#include <ingrain/train/runtime_trainer.hpp>

namespace ingrain {
namespace detail {

/// A model as two, which store their weights alike.
class split_model {
public:
    /// With `lengths`, the front runs by length, and the frontier must come after the length has gone.
    template <runtime::model Model>
    split_model(const Model& given, const runtime::any_loss& loss, const options& chosen,
                const std::optional<length_options>& lengths)
        : model_(any_model::of(given)), loss_(loss), options_(chosen) {
        if (lengths) {
            result<length_model> found = length_model::of(given, model_, loss, {options_, purpose::train, 0}, *lengths);
            if (!found) return;
            if (found.value().shortens) lengths_ = std::move(found).value();
        }
        part_ = std::make_shared<frozen_part>(part_at({}, options_));
        usable_ = part_->found() && chosen.input_layout == layout_id::none && chosen.output_layout == layout_id::none;
        if (usable_ && lengths_)
            usable_ = part_at(lengths_->inputs_at(lengths_->ladder.rung_for(1)), options_).shapes() == part_->shapes();
    }

    bool usable() const { return usable_; }
    bool pays() const { return usable_ && part_->pays(); }
    const std::optional<length_model>& lengths() const { return lengths_; }

    /// It has its losses.
    any_model rest() const {
        const auto build = [*this](graph& g, runtime::input_shapes /*shapes*/) {
            build_whole(g, {});
            program& p = internals::tables(g);
            if (!p.failed()) part_->keep_rest(g);
            // The front's constants count here, as its weights do.
            p.count_constants(p.constant_bytes + greater(p.constant_bytes, lengths_ ? lengths_->constant_bytes : 0));
        };
        return {build, false, model_.supplied};
    }

    any_model front() const {
        const auto build = [*this](graph& g, runtime::input_shapes shapes) {
            build_whole(g, shapes);
            options now = options_;
            now.batch = g.max_batch();
            if (internals::tables(g).failed()) return;
            if (!lengths_) return part_->keep_front(g);
            frozen_part own = part_at(shapes, now);
            if (g.require(own.found() && own.shapes() == part_->shapes(), "its frozen layers end elsewhere"))
                own.keep_front(g);
        };
        return {build, lengths_.has_value()};
    }

private:
    void build_whole(graph& g, runtime::input_shapes shapes) const {
        model_.build(g, shapes);
        if (!internals::tables(g).failed()) loss_.insert(g, options_.reduction);
    }
    frozen_part part_at(runtime::input_shapes shapes, const options& chosen) const {
        return {[&](graph& g) { build_whole(g, shapes); }, chosen, lengths_.has_value()};
    }

    any_model model_;
    runtime::any_loss loss_;
    options options_;
    std::optional<length_model> lengths_;
    std::shared_ptr<frozen_part> part_;
    bool usable_ = false;
};

} // namespace detail

namespace runtime {

/// A trainer with all of a model's parameters, which runs only what comes after the frozen layers. Its inputs are their
/// outputs, so give `fit` and `evaluate` the data sets that `cached` makes.
template <optimizer Optimizer = any_optimizer, backend_choice Backend = backend::cpu<>,
          layout_tag Layout = layout::nhwc, std::floating_point Scalar = float,
          detail::operation_list Operations = operations<>>
class cached_trainer : public trainer<Optimizer, Backend, Layout, Scalar, Operations> {
    using base = trainer<Optimizer, Backend, Layout, Scalar, Operations>;
    using front_predictor = predictor<Backend, Layout, Scalar, Operations>;
    using front_type = detail::frozen_front<Scalar>;

public:
    using typename base::settings_type;

    /// Whether the frozen layers are a fair share of a step, and take longer to run than their outputs take to read.
    template <model Model>
    static bool pays(const Model& given, const settings_type& chosen,
                     const std::optional<length_options>& lengths = {}) {
        return detail::split_model(given, chosen.loss, chosen.options, lengths).pays();
    }

    /// With `lengths`, the frozen layers run as in by_length.
    template <model Model>
    explicit cached_trainer(const Model& given, const settings_type& chosen = {},
                            const std::optional<length_options>& lengths = {})
        : cached_trainer(try_create(given, chosen, lengths).value()) {}
    template <model Model>
    static result<cached_trainer> try_create(const Model& given, settings_type chosen = {},
                                             std::optional<length_options> lengths = {}) {
        // A sample's outputs must not depend on the batch in which it is first met.
        if (lengths) lengths->overhead = 0;
        const detail::split_model split(given, chosen.loss, chosen.options, lengths);
        const detail::any_model whole = detail::any_model::of(given);
        const detail::program ports = detail::build_graph([&](graph& g) { whole.build(g, {}); }, chosen.loss.insert,
                                                          {chosen.options, purpose::evaluate, 0});
        if (ports.failed()) return status(failure::invalid_argument, ports.error);
        if (!split.usable())
            return status(failure::invalid_argument, "the model has no frozen layers whose outputs can be kept",
                          lengths ? " without their length" : "", "; use a plain trainer");

        const auto shared = std::make_shared<front_state>(ports);
        const detail::any_model rest = split.rest(), front = split.front();
        chosen.loss.insert = [](graph& /*g*/, reduction /*how*/) {};
        predictor_settings predicting{.loss = chosen.loss, .options = chosen.options, .threads = chosen.threads};
        if (chosen.options.memory_budget > 0)
            if (status fits = shared->share_workspace(split, chosen); !fits) return fits;
        predicting.buffers.workspace = chosen.buffers.workspace;

        result<base> made = base::try_create(rest, chosen);
        if (!made) return status(made);
        const status opened = split.lengths()
                                  ? shared->open(by_length<front_predictor>::try_create(front, predicting,
                                                                                        *split.lengths(), made.value()))
                                  : shared->open(front_predictor::try_create(front, made.value(), predicting));
        if (!opened) return opened;
        shared->note_ports(made.value());
        return detail::with_weights_of(given, cached_trainer(std::move(made).value(), shared));
    }

    /// `data` has the model's own inputs and targets. It and this trainer must outlive the result, and the frozen
    /// weights must not change once that has been read.
    template <dataset Data> frozen_outputs<Data, Scalar> cached(Data& data, const cache_options& chosen = {}) {
        return {data, front_, chosen};
    }

private:
    struct front_state : front_type {
        detail::program tables; ///< The names of `given` point into it.
        detail::aligned_block workspace;

        explicit front_state(detail::program whole) : front_type{}, tables(std::move(whole)) {
            for (const port_kind kind : {port_kind::input, port_kind::target})
                for (const detail::port& each : tables.ports)
                    if (each.kind == kind) this->given.push_back(place_port(tables, each, tables.name(each.name)));
            this->inputs = static_cast<std::size_t>(detail::count_ports(tables, port_kind::input));
        }

        void note_ports(const base& rest) {
            this->kept = rest.inputs();
            this->frontier = this->kept.size();
            for (const port_info& each : rest.targets()) this->kept.push_back(each);
        }

        template <weight_owner Predictor> status open(result<Predictor> made) {
            if (!made) return status(made);
            this->run = [front = std::make_shared<Predictor>(std::move(made).value())](auto from, auto to) {
                return front->try_predict_into(from, to);
            };
            return {};
        }

        /// The two parts never run at once, so under a budget one workspace serves both.
        status share_workspace(const detail::split_model& split, settings_type& chosen) {
            detail::memory_tally<Scalar> needed = base::tally_for(chosen);
            for (const purpose use : {purpose::train, purpose::evaluate, purpose::predict})
                needed.add(split.rest(), use);
            if (const auto& lengths = split.lengths())
                for (const int rung : lengths->ladder.rungs())
                    needed.add(lengths->in_passes(split.front()), purpose::predict, lengths->inputs_at(rung));
            else
                needed.add(split.front(), purpose::predict);
            if (status fits = needed.fits(); !fits) return fits;
            this->memory_left = static_cast<std::size_t>(chosen.options.memory_budget - needed.bytes());
            const isize room = needed.workspace();
            if (chosen.buffers.workspace.data() != nullptr) return {};
            workspace = detail::allocate_aligned(room);
            chosen.buffers.workspace = {workspace.get(), static_cast<std::size_t>(room)};
            return workspace ? status{} : detail::cannot_allocate(room);
        }
    };

    cached_trainer(base&& made, std::shared_ptr<front_type> front) : base(std::move(made)), front_(std::move(front)) {}

    std::shared_ptr<front_type> front_;
};

} // namespace runtime
} // namespace ingrain
