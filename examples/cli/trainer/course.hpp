/// The course of a run, whatever its model: where the fit begins, and what it leaves besides the model.
#pragma once

#include "resume.hpp"

#include <ingrain/io/history.hpp>

#include <iostream>

namespace ingrain::cli {

inline fit_options plan_fit(const train_request& request, const std::optional<earlier_run>& earlier, int epochs,
                            int batch_size) {
    const bool raw = !request.data.raw_inputs.empty();
    fit_options chosen{epochs, batch_size, request.shuffle.value_or(!raw), request.seed.value_or(0), raw};
    if (earlier) chosen.start = earlier->record.fit.start;
    fit_state& start = chosen.start;
    if (request.adds_epochs()) chosen.epochs += std::min(start.epoch, INT_MAX - chosen.epochs);
    if (start.epoch > chosen.epochs || (start.epoch == chosen.epochs && start.sample > 0))
        refuse(request.checkpoint, ": it has come further than --epochs ", chosen.epochs,
               ", which counts from the very start");
    // A run keeps its rule, so that nothing it has trained on comes to be validated on.
    if (request.validation_split > 0 && !start.split)
        start.split = {chosen.shuffle && !request.validates_on_tail ? split_method::by_class : split_method::tail,
                       chosen.seed};
    return chosen;
}

/// How many of `size` samples this --validation-split holds out.
inline std::size_t held_out_of(std::size_t size, double share) {
    // As in Keras and onert, the training part is rounded down; but 10 * (1 - 0.9) counts as 1.
    const auto kept = static_cast<std::size_t>(static_cast<double>(size) * (1 - share) * (1 + 1e-12));
    if (kept == 0 || (kept == size && share > 0))
        refuse("--validation-split leaves none of the ", size, " samples for ", kept == 0 ? "training" : "validation");
    return size - kept;
}

/// Refuses to go on over other samples. `data` is their fingerprint.
inline void require_same_course(const train_request& request, const earlier_run& earlier, const fit_options& chosen,
                                std::uint64_t data, std::size_t training, std::size_t validation) {
    if (chosen.start.sample > 0 && (chosen.start.sample > training || chosen.shuffle != earlier.record.fit.shuffle ||
                                    (earlier.notes.data != 0 && earlier.notes.data != data)))
        refuse(request.checkpoint, ": it stopped inside an epoch over other data, or with another choice of ",
               "shuffling; finish epoch ", chosen.start.epoch + 1, " as it began");
    require_unseen_validation(request, earlier, data, training, validation);
}

inline void say_if_complete(const fit_options& chosen) {
    if (chosen.start.epoch == chosen.epochs)
        std::cerr << "ingrain: the checkpoint has all " << chosen.epochs << " epochs already; --epochs can add more\n";
}

inline void print_json(const epoch_record& epoch) {
    nlohmann::ordered_json line{{"epoch", epoch.epoch + 1}};
    for (const reading& each : epoch.readings) line[each.name] = each.total.mean();
    line["seconds"] = epoch.seconds;
    std::cout << line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << std::endl;
}

inline void save_reports(const train_request& request, const std::vector<epoch_record>& history) {
    if (!request.history.empty()) try_save_history_csv(history, request.history).check();
    if (!request.curve.empty()) try_save_loss_curve(history, request.curve).check();
}

} // namespace ingrain::cli
