/// The data files of a run, checked against the model.
#pragma once

#include "engine.hpp"
#include "formats.hpp"

namespace ingrain::cli {

/// The file for one input or target.
struct column {
    array_file file;
    model_port port;
    bool labels = false; ///< Whether the file has the numbers of classes where the port takes one-hot values.
};

class training_samples : public samples {
public:
    /// Reads all of it once, for what would spoil a run halfway. Returns a fingerprint of the values.
    virtual std::uint64_t check() const = 0;
    /// Each sample's class, from the last target that has classes, or nothing.
    virtual std::vector<double> classes() const = 0;
};

class file_samples final : public training_samples {
public:
    /// Those that the request names for the inputs.
    file_samples(const data_request& request, const std::vector<model_port>& inputs);

    void add_targets(const data_request& request, const std::vector<model_port>& targets, bool may_be_labels,
                     int ignored);
    /// Refuses a target that is not from 0 to 1.
    void require_probabilities() const;
    /// Of values beyond a quantised port's range. A device would clip them too, but they are more often a mistake.
    void warn_if_clipped() const;
    std::uint64_t check() const override;
    std::vector<double> classes() const override;
    bool has_labels() const { return std::ranges::any_of(columns_, &column::labels); }

    std::size_t size() const override { return size_; }
    std::vector<dtype> elements() const override;
    status gather(std::size_t index, std::span<const std::size_t> indices, std::vector<float>& values) const override;
    status gather(std::size_t index, std::span<const std::size_t> indices,
                  std::vector<std::int32_t>& values) const override;

private:
    template <number Value>
    status read(const column& each, std::span<const std::size_t> indices, std::vector<Value>& values) const;
    void add(const array_file& file, const model_port& port, std::string_view kind, bool may_be_labels);
    /// Once all files are added.
    void count_samples();

    std::vector<column> columns_;
    std::size_t inputs_ = 0;
    int ignored_ = 0; ///< A label that becomes a negative target.
    std::size_t size_ = 1;
};

/// Refuses a flag that is not given once for each of the ports, which are of this `kind`.
void require_one_each(std::size_t given, const std::vector<model_port>& ports, std::string_view flag,
                      std::string_view kind);

/// The file for each of the inputs: those that name one, and then the others in order.
std::vector<std::string> input_files(const data_request& request, const std::vector<model_port>& inputs);

/// The extents of a port without the batch.
extent_list sample_of(const model_port& port);

/// The extents of a port in a call with this many samples.
extent_list extents_for(const model_port& port, std::size_t count);

} // namespace ingrain::cli
