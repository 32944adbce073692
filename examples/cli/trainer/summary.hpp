/// What a run says on the standard error before it trains.
#pragma once

#include "step_limit.hpp"

#include <iostream>
#include <sstream>

namespace ingrain::cli {

inline void print_parameters(const model_file& model, const std::vector<parameter_info>& table) {
    std::vector<std::string> training, frozen, held;
    isize values = 0;
    for (const model_parameter& each : model.parameters()) {
        if (each.held) held.push_back(each.name);
        if (each.kind != parameter_kind::weight) continue;
        // No gradient reaches what only feeds an output without a target.
        const bool trains = std::ranges::find(table, each.name, &parameter_info::name)->has_gradient;
        (trains ? training : frozen).push_back(each.name);
        values += trains ? each.shape.size() : 0;
    }
    std::cerr << "ingrain: training " << values << " weights, in " << training.size() << " of "
              << training.size() + frozen.size() << " tensors: " << some_of(training, 6) << '\n';
    if (!frozen.empty()) std::cerr << "ingrain: frozen: " << some_of(frozen, 6) << '\n';
    if (!held.empty())
        std::cerr << "ingrain: held fixed as constants, unless --train names them: " << some_of(held, 16) << '\n';
}

inline void print_summary(const training_job& job, const training_engine& engine, bool limits_steps) {
    if (!job.changes_nothing) print_parameters(job.model, engine.parameters());
    const trainer_state state = engine.state();
    const double rate = job.optimizer.settings.at("learning_rate");
    std::ostringstream chosen;
    const auto unless = [&](bool given, const char* label, const auto& value) {
        if (!given) chosen << (chosen.view().empty() ? "" : ", ") << label << ' ' << value;
    };
    unless(job.loss_given, "loss", job.request.loss);
    unless(!job.request.optimizer.empty(), "optimizer", job.optimizer.kind);
    unless(job.request.learning_rate.has_value(), "learning rate", rate);
    unless(job.request.batch_size.has_value(), "batch size", job.batch_size);
    unless(job.request.epochs || job.request.onert.epochs, "epochs", job.epochs);
    if (!chosen.view().empty())
        std::cerr << "ingrain: " << (job.earlier ? "from the checkpoint or by default: " : "by default: ")
                  << chosen.view() << '\n';

    if (!state.tunings || state.tunings->empty()) return;
    double lowest = std::numeric_limits<double>::infinity(), highest = 0;
    for (const auto& [label, factors] : *state.tunings) {
        lowest = std::min(lowest, factors.learning_rate);
        highest = std::max(highest, factors.learning_rate);
    }
    std::ostringstream rates;
    rates.precision(2);
    rates << rate * lowest << " to " << rate * highest;
    std::cerr << "ingrain: " << state.tunings->size() << " tensors have rates of their own, from " << rates.view();
    if (limits_steps)
        std::cerr << " at first and up to " << limit_margin
                  << " times that later, since whole steps harmed these trained layers in a trial";
    std::cerr << '\n';
}

} // namespace ingrain::cli
