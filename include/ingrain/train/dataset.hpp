/// What `fit` and `evaluate` ask of data, and the order in which an epoch visits it.
#pragma once

#include <ingrain/base/random.hpp>
#include <ingrain/exec/user_data.hpp>

#include <numeric>
#include <optional>
#include <span>
#include <vector>

namespace ingrain {
namespace detail {

template <class Batch> inline constexpr bool is_batch = false;
template <user_data... Columns> inline constexpr bool is_batch<std::tuple<Columns...>> = true;

} // namespace detail

/// Samples that can be fetched by index, from memory or anywhere else:
/// - `batch_type` is a std::tuple with a container for each of the model's inputs, then for each target;
/// - `size()` counts the samples;
/// - `gather(indices, batch)` makes the batch hold exactly those samples, in that order. The first call gets empty
///   containers and later ones get them back as they were left, so only a change of size needs to allocate.
///
/// It may also have any of these. An `epoch` is a std::optional<int>: from 0 for a batch that is trained on, and empty
/// for one that is read for any other reason.
/// - `gather(indices, batch, epoch)`, for data that is augmented. Without an epoch it gives what `gather` does;
/// - `expect(indices, epoch)` hears the arguments of the next gather, just before the step on the batch in hand. It is
///   a hint: the first batch of a pass comes without it, and a batch that was expected may never be asked for;
/// - `varies()` says whether a sample may differ from one epoch to the next;
/// - `sample_classes()` gives a range with each sample's class, so that `hold_out` need not read the samples.
template <class Data>
concept dataset =
    detail::is_batch<typename std::remove_cvref_t<Data>::batch_type> &&
    requires(Data& data, std::span<const std::size_t> indices, typename std::remove_cvref_t<Data>::batch_type& filled) {
        { data.size() } -> std::convertible_to<std::size_t>;
        { data.gather(indices, filled) } -> std::same_as<status>;
    };

namespace detail {

template <dataset Data> using batch_of = typename std::remove_cvref_t<Data>::batch_type;

/// Whether reading it may change it, so that nothing should be read that is not trained on.
template <class Data>
concept stateful = !dataset<const std::remove_cvref_t<Data>> || requires { requires Data::keeps_state; };

template <class Data>
concept looks_ahead =
    requires(Data& data, std::span<const std::size_t> indices) { data.expect(indices, std::optional<int>()); };

/// One that does not say is taken to if it has state, or is told the epoch.
template <dataset Data> bool varies([[maybe_unused]] Data& data) {
    if constexpr (requires { data.varies(); })
        return data.varies();
    else
        return stateful<Data> || requires(std::span<const std::size_t> indices, batch_of<Data>& filled) {
            data.gather(indices, filled, std::optional<int>());
        };
}

inline std::vector<std::size_t> natural_order(std::size_t size) {
    std::vector<std::size_t> order(size);
    std::iota(order.begin(), order.end(), std::size_t{0});
    return order;
}

inline status check_indices(std::span<const std::size_t> indices, std::size_t size) {
    for (const std::size_t index : indices)
        if (index >= size) return status(failure::out_of_range, "there is no sample ", index, " among ", size);
    return {};
}

} // namespace detail

/// For a data set that wraps another: these call the optional members where there are any.
template <dataset Data>
status gather_batch(Data& data, std::span<const std::size_t> indices, detail::batch_of<Data>& filled,
                    [[maybe_unused]] std::optional<int> epoch) {
    if constexpr (requires { data.gather(indices, filled, epoch); })
        return data.gather(indices, filled, epoch);
    else
        return data.gather(indices, filled);
}

template <dataset Data>
void expect_batch([[maybe_unused]] Data& data, [[maybe_unused]] std::span<const std::size_t> indices,
                  [[maybe_unused]] std::optional<int> epoch) {
    if constexpr (detail::looks_ahead<Data>)
        if (!indices.empty()) data.expect(indices, epoch);
}

/// A permutation of 0 to size - 1 that depends on its arguments alone, on every platform.
inline std::vector<std::size_t> shuffled_order(std::size_t size, std::uint64_t seed, int epoch) {
    const detail::random_stream stream =
        detail::random_stream(seed).split(detail::hash("shuffle")).split(static_cast<std::uint64_t>(epoch));
    std::vector<std::size_t> order = detail::natural_order(size);
    for (std::size_t left = size; left > 1; --left)
        std::swap(order[left - 1], order[static_cast<std::size_t>(stream.bits(left) % left)]);
    return order;
}

} // namespace ingrain
