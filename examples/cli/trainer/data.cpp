#include "data.hpp"

#include "dynamic_axes.hpp"

#include <ingrain/io/raw.hpp>

#include <filesystem>
#include <iostream>
#include <sstream>

namespace ingrain::cli {
namespace {

/// A sample's shape without the classes.
extent_list labels_of(const model_port& port) {
    extent_list sample = sample_of(port);
    sample.erase(sample.begin() + port.shape.axis(port.class_axis) - (port.shape.batched ? 1 : 0));
    return sample;
}

/// Extents of 1 say nothing, and a flat row says only how long it is. Another order of the axes is a mistake.
bool fits(extent_list found, extent_list wanted) {
    std::erase(found, 1);
    std::erase(wanted, 1);
    return found == wanted || (found.size() == 1 && found[0] == product_of(wanted));
}

std::vector<array_file> open_together(const std::string& path, const std::vector<model_port>& ports) {
    std::vector<extent_list> shapes;
    std::ranges::transform(ports, std::back_inserter(shapes), sample_of);
    return open_raw_arrays(path, shapes);
}

/// Refuses the first value that is not `sound`.
template <std::predicate<double> Sound>
void require_values(const array_file& file, const Sound& sound, const text<320>& wanted) {
    const std::size_t most = 65536 / std::max<std::size_t>(file.sample_size(), 1) + 1;
    std::vector<std::size_t> indices;
    array<double> values;
    for (std::size_t first = 0; first < file.size(); first += most) {
        indices.resize(std::min(most, file.size() - first));
        std::iota(indices.begin(), indices.end(), first);
        file.gather(indices, values).check();
        const double* const found = std::find_if_not(values.data(), values.data() + values.size(), sound);
        if (const auto at = static_cast<std::size_t>(found - values.data()); at < values.size())
            refuse(file.path(), ": sample ", first + at / file.sample_size(), ", counted from 0, has ",
                   (std::ostringstream() << *found).str(), "; ", wanted);
    }
}

/// One file as a data set.
struct target_file {
    using batch_type = std::tuple<array<double>>;

    const array_file& file;

    std::size_t size() const { return file.size(); }
    status gather(std::span<const std::size_t> indices, batch_type& filled) const {
        return file.gather(indices, std::get<0>(filled));
    }
};

} // namespace

void require_one_each(std::size_t given, const std::vector<model_port>& ports, std::string_view flag,
                      std::string_view kind) {
    if (given == ports.size()) return;
    std::vector<std::string> listed;
    for (const model_port& port : ports) listed.push_back(in_quotes(port.name) + ' ' + declared_shape(port));
    refuse(flag, " is given ", given, " times; it is needed once for each ", kind, " of the model: ", joined(listed));
}

std::vector<std::string> input_files(const data_request& request, const std::vector<model_port>& inputs) {
    std::vector<std::string> names, paths(inputs.size()), unnamed;
    std::ranges::transform(inputs, std::back_inserter(names), &model_port::name);
    for (std::size_t at = 0; const std::string& path : request.inputs) {
        const std::string& label = request.input_names[at++];
        const auto position = static_cast<std::size_t>(std::ranges::find(names, label) - names.begin());
        if (label.empty())
            unnamed.push_back(path);
        else if (position == names.size())
            refuse("--input ", label, '=', path, ": there is no such file, and the model has no input ",
                   in_quotes(label), "; it has ", printable(joined(names), 400));
        else if (!std::exchange(paths[position], path).empty())
            refuse("--input names ", in_quotes(label), " twice");
    }
    require_one_each(request.inputs.size(), inputs, "--input", "input");
    for (auto next = unnamed.begin(); std::string & path : paths)
        if (path.empty() && next != unnamed.end()) path = *next++;
    return paths;
}

extent_list sample_of(const model_port& port) {
    return {port.shape.extents + (port.shape.batched ? 1 : 0), port.shape.extents + port.shape.rank};
}

extent_list extents_for(const model_port& port, std::size_t count) {
    extent_list extents = sample_of(port);
    if (port.shape.batched) extents.insert(extents.begin(), count);
    return extents;
}

file_samples::file_samples(const data_request& request, const std::vector<model_port>& inputs)
    : inputs_(inputs.size()) {
    check_data_flags(request, inputs);
    std::vector<array_file> files;
    if (request.raw_inputs.empty())
        for (const std::string& path : input_files(request, inputs))
            files.push_back(open_input(request, path, sample_of(inputs[files.size()])));
    else
        files = open_together(request.raw_inputs, inputs);
    for (std::size_t at = 0; at < inputs.size(); ++at) {
        const bool real = inputs[at].element == dtype::real;
        add(files[at].scaled(real ? request.input_scale.value_or(1) : 1), inputs[at], "input", false);
        const auto whole = [](double value) { return std::abs(value) < 0x1p31 && value == std::trunc(value); };
        if (!real)
            require_values(files[at], whole, {"input ", in_quotes(inputs[at].name), " takes whole numbers of 32 bits"});
    }
    if (request.expected.empty() && request.raw_expected.empty()) count_samples();
}

void file_samples::add_targets(const data_request& request, const std::vector<model_port>& targets, bool may_be_labels,
                               int ignored) {
    ignored_ = ignored;
    if (!request.raw_expected.empty() && targets.size() > 1) {
        for (std::size_t at = 0; const array_file& file : open_together(request.raw_expected, targets))
            add(file, targets[at++], "output", false);
        return count_samples();
    }
    const bool raw = !request.raw_expected.empty();
    if (!raw) require_one_each(request.expected.size(), targets, "--expected", "output");
    for (std::size_t at = 0; at < targets.size(); ++at) {
        const model_port& port = targets[at];
        const std::string& path = raw ? request.raw_expected : request.expected[at];
        if (!raw && !is_raw(path)) {
            add(open_expected(request, path), port, "output", may_be_labels);
            continue;
        }
        const bool labels = may_be_labels && product_of(labels_of(port)) * size_ == open_floats(path, {}).size();
        add(open_floats(path, labels ? labels_of(port) : sample_of(port)), port, "output", labels);
    }
    count_samples();
}

void file_samples::warn_if_clipped() const {
    for (const auto& [file, port, labels] : columns_) {
        if (!port.quantized_range || labels) continue;
        const auto [low, high] = *port.quantized_range;
        std::vector<std::size_t> indices(
            std::min(file.size(), 65536 / std::max<std::size_t>(file.sample_size(), 1) + 1));
        std::iota(indices.begin(), indices.end(), 0);
        array<float> values;
        file.gather(indices, values).check();
        const float slack = std::isinf(high) ? 0 : 0.02F * (high - low);
        std::size_t outside = 0;
        for (const float each : values) outside += each < low - slack || each > high + slack ? 1U : 0U;
        if (20 * outside > values.size())
            std::cerr << "ingrain: " << file.path() << ": " << 100 * outside / values.size()
                      << "% of its first values lie outside " << low << " to " << high
                      << ", which is all that the quantised " << in_quotes(port.name)
                      << " can hold. Data is given as real values, not as the file's integers\n";
    }
}

void file_samples::count_samples() {
    std::vector<array_file*> batched;
    for (column& each : columns_)
        if (each.port.shape.batched) batched.push_back(&each.file);
    if (!batched.empty()) size_ = settle_rows(batched, columns_.size() == inputs_);
}

void file_samples::add(const array_file& file, const model_port& port, std::string_view kind, bool may_be_labels) {
    const bool batched = port.shape.batched;
    const extent_list found(file.shape().begin() + (batched && !file.shape().empty() ? 1 : 0), file.shape().end());
    const bool labels = may_be_labels && fits(found, labels_of(port));
    if (!labels && !fits(found, sample_of(port)))
        refuse(file.path(), ": it is ", in_brackets(file.shape()), ", and ", kind, " ", in_quotes(port.name),
               " of the model is ", port.shape,
               may_be_labels ? "; give that shape, or labels without the axis of classes" : "");
    if (file.size() == 0) refuse(file.path(), ": it has no samples");
    if (batched) size_ = file.size();
    if (labels) {
        const int classes = port.shape[port.class_axis];
        bool counts = false;
        const auto sound = [&](double label) {
            counts = counts || label != ignored_;
            return label == ignored_ || (label >= 0 && label < classes && label == std::trunc(label));
        };
        require_values(file, sound,
                       {"a label is a whole number from 0 to ", classes - 1, ", or ", ignored_,
                        " to be ignored; --classes and --ignore-label change these"});
        if (!counts) refuse(file.path(), ": every label is ", ignored_, ", which is ignored");
    }
    columns_.push_back({file, port, labels});
}

void file_samples::require_probabilities() const {
    for (const column& each : std::span(columns_).subspan(inputs_))
        if (!each.labels)
            require_values(
                each.file, [](double value) { return value >= 0 && value <= 1; },
                "this loss expects values from 0 to 1");
}

std::uint64_t file_samples::check() const {
    fingerprint all;
    const auto sound = [&all](double value) {
        all.add_bits(std::bit_cast<std::uint64_t>(value));
        return std::abs(value) <= std::numeric_limits<float>::max();
    };
    for (const column& each : columns_) require_values(each.file, sound, "training needs finite numbers");
    return all.value();
}

std::vector<double> file_samples::classes() const {
    for (std::size_t at = columns_.size(); at-- > inputs_;) {
        if (!columns_[at].port.shape.batched) continue;
        target_file target{columns_[at].file};
        if (std::vector<double> found = classes_of(target); !found.empty()) return found;
    }
    return {};
}

std::vector<dtype> file_samples::elements() const {
    std::vector<dtype> all;
    for (const column& each : columns_) all.push_back(each.port.element);
    return all;
}

template <number Value>
status file_samples::read(const column& each, std::span<const std::size_t> indices, std::vector<Value>& values) const {
    // What has no batch axis is the same in every call: the whole file.
    const std::vector<std::size_t> whole = counting(each.port.shape.batched ? 0 : each.file.size());
    const std::span<const std::size_t> rows = each.port.shape.batched ? indices : std::span(whole);
    values.resize(rows.size() * each.file.sample_size());
    return each.file.gather_into(rows, values.data());
}

status file_samples::gather(std::size_t index, std::span<const std::size_t> indices,
                            std::vector<std::int32_t>& values) const {
    return read(columns_[index], indices, values);
}

status file_samples::gather(std::size_t index, std::span<const std::size_t> indices, std::vector<float>& values) const {
    const column& each = columns_[index];
    if (status filled = read(each, indices, values); !filled || !each.labels) return filled;

    const shape& extents = each.port.shape;
    const auto classes = static_cast<std::size_t>(extents[each.port.class_axis]);
    const auto inner = static_cast<std::size_t>(extents.size(extents.axis(each.port.class_axis) + 1));
    const std::vector<float> labels = values;
    values.assign(labels.size() * classes, 0);
    for (std::size_t at = 0; at < labels.size(); ++at) {
        const bool counts = labels[at] != static_cast<float>(ignored_);
        if (counts && !(labels[at] >= 0 && labels[at] < static_cast<float>(classes)))
            return status(failure::bad_file, each.file.path(), ": its labels changed during the run");
        const std::size_t marked = counts ? static_cast<std::size_t>(labels[at]) : 0;
        values[(at / inner * classes + marked) * inner + at % inner] = counts ? 1 : -1;
    }
    return {};
}

} // namespace ingrain::cli
