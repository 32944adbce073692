/// Photos by index, as a model's inputs, decoded on several threads and ahead of their use.
#pragma once

#include <ingrain/base/cores.hpp>
#include <ingrain/io/data/photos/frames.hpp>
#include <ingrain/train/fingerprint.hpp>

#include <functional>
#include <thread>

namespace ingrain {
namespace detail::photos {

/// Calls work(0) to work(count - 1) on `helpers` new threads, and on the one that calls finish(). What has not begun
/// when it is destroyed is left undone.
class shared_work {
public:
    shared_work(std::size_t count, std::size_t helpers, std::function<status(std::size_t)> work)
        : count_(count), work_(std::move(work)) {
        while (helpers_.size() < std::min(helpers, count) && start_helper()) {
        }
    }
    shared_work(const shared_work&) = delete;
    shared_work& operator=(const shared_work&) = delete;
    ~shared_work() {
        next_ = count_;
        join();
    }

    /// The failure with the lowest number, if any.
    status finish() {
        take_turns();
        join();
        return first_failure_;
    }
    std::size_t failures() const { return failures_; }

private:
    bool start_helper() {
#ifdef __cpp_exceptions
        try {
            helpers_.emplace_back([this] { take_turns(); });
        } catch (const std::system_error&) {
            return false;
        }
#else
        helpers_.emplace_back([this] { take_turns(); });
#endif
        return true;
    }

    status outcome_of(std::size_t at) const {
#ifdef __cpp_exceptions
        try {
            return work_(at);
        } catch (const std::bad_alloc&) {
            return status(failure::out_of_resources, "there is not enough memory to decode a photo");
        }
#else
        return work_(at);
#endif
    }

    void take_turns() {
        for (std::size_t at = next_++; at < count_; at = next_++) {
            const status outcome = outcome_of(at);
            if (outcome) continue;
            const std::scoped_lock lock(failing_);
            if (failures_++ > 0 && at > first_failed_) continue;
            first_failed_ = at;
            first_failure_ = outcome;
        }
    }

    void join() {
        for (std::thread& each : helpers_) each.join();
        helpers_.clear();
    }

    std::size_t count_;
    std::function<status(std::size_t)> work_;
    std::atomic<std::size_t> next_ = 0;
    std::mutex failing_;
    std::size_t failures_ = 0, first_failed_ = 0;
    status first_failure_;
    std::vector<std::thread> helpers_;
};

inline result<std::uint64_t> content_fingerprint(const stored_file& file) {
    fingerprint made;
    made.add_bits(file.size());
    file_bytes block(std::size_t{1} << 16U);
    for (std::uint64_t done = 0; done < file.size(); done += block.size()) {
        block.resize(static_cast<std::size_t>(std::min<std::uint64_t>(block.size(), file.size() - done)));
        if (status read = file.read_into(done, block); !read) return read;
        std::uint64_t word = 0;
        for (std::size_t at = 0; const unsigned char byte : block) {
            word = word << 8U | byte;
            if (++at % 8 == 0) made.add_bits(word);
        }
        made.add_bits(word);
    }
    return made.value();
}

} // namespace detail::photos

class photo_files {
public:
    /// Checks the options, and reads no file.
    static result<photo_files> try_create(std::vector<std::string> paths, photo_options chosen) {
        if (status usable = detail::photos::check_options(chosen); !usable) return usable;
        return photo_files(std::move(paths), std::move(chosen));
    }

    photo_files(std::vector<std::string> paths, photo_options chosen) {
        detail::photos::check_options(chosen).check();
        if (chosen.threads == 0) chosen.threads = std::min(detail::usable_cores(), 8);
        state_ = std::make_unique<state>(std::move(paths), std::move(chosen));
    }

    std::size_t size() const { return paths().size(); }
    const std::vector<std::string>& paths() const { return state_->frames.paths(); }
    const photo_options& options() const { return state_->frames.options(); }
    std::size_t sample_size() const {
        return static_cast<std::size_t>(options().height) * static_cast<std::size_t>(options().width) *
               static_cast<std::size_t>(options().channels);
    }

    /// Decodes each once, and names the first that is broken. Returns a fingerprint of the files' bytes, in order.
    result<std::uint64_t> try_check() const {
        std::vector<std::uint64_t> contents(size());
        detail::photos::shared_work checking(size(), threads() - 1, [&](std::size_t index) -> status {
            result<detail::stored_file> opened = detail::stored_file::open(paths()[index]);
            if (!opened) return opened;
            if (status decoded = state_->frames.decode(index, opened.value()); !decoded) return decoded;
            result<std::uint64_t> content = detail::photos::content_fingerprint(opened.value());
            if (content) contents[index] = content.value();
            return content;
        });
        if (const status sound = checking.finish(); !sound) {
            const std::size_t more = checking.failures() - 1;
            if (more == 0) return sound;
            return status(sound.kind(), sound.message(), " (and ", more, " more cannot be read)");
        }
        fingerprint made;
        for (const std::uint64_t each : contents) made.add_bits(each);
        return made.value();
    }
    std::uint64_t check() const { return try_check().value(); }

    /// Writes sample_size() values for each index. They are augmented if the options say so and there is an epoch, by a
    /// draw that depends on the seed, the epoch and the index alone.
    status gather(std::span<const std::size_t> indices, float* pixels, std::optional<int> epoch = {}) const {
        if (status known = detail::check_indices(indices, size()); !known) return known;
        const auto write = [&](std::size_t at, const detail::photos::picture& view) {
            detail::photos::write_input(view, options(), pixels + at * sample_size());
        };
        if (const std::unique_ptr<expected> ready = take_expected(indices, epoch)) {
            if (status decoded = ready->work.finish(); !decoded) return decoded;
            for (std::size_t at = 0; at < indices.size(); ++at) write(at, ready->views[at]);
            return {};
        }
        const auto make = [&](std::size_t at) -> status {
            result<detail::photos::picture> view = view_of(state_->frames, indices[at], epoch);
            if (view) write(at, view.value());
            return view;
        };
        return detail::photos::shared_work(indices.size(), threads() - 1, make).finish();
    }

    /// Starts to decode these in the background, a byte for each value, for a gather with the same arguments. It
    /// replaces the batch that was expected before, and changes no result.
    void expect(std::span<const std::size_t> indices, std::optional<int> epoch = {}) const {
        const std::scoped_lock lock(state_->expecting);
        state_->ahead.reset();
        if (!indices.empty() && detail::check_indices(indices, size()))
            state_->ahead = std::make_unique<expected>(state_->frames, indices, epoch, threads());
    }

private:
    static result<detail::photos::picture> view_of(detail::photos::frame_source& frames, std::size_t index,
                                                   std::optional<int> epoch) {
        const photo_options& chosen = frames.options();
        result<detail::photos::picture> frame = frames.frame(index);
        if (!frame) return frame;
        if (chosen.augment && epoch) return detail::photos::random_view(frame.value(), chosen, *epoch, index);
        return detail::photos::plain_view(std::move(frame).value(), chosen);
    }

    struct expected {
        expected(detail::photos::frame_source& frames, std::span<const std::size_t> chosen, std::optional<int> when,
                 std::size_t threads)
            : indices(chosen.begin(), chosen.end()), epoch(when), views(chosen.size()),
              work(chosen.size(), threads, [this, &frames](std::size_t at) -> status {
                  result<detail::photos::picture> view = view_of(frames, indices[at], epoch);
                  if (view) views[at] = std::move(view.value());
                  return view;
              }) {}

        std::vector<std::size_t> indices;
        std::optional<int> epoch;
        std::vector<detail::photos::picture> views;
        detail::photos::shared_work work; ///< Last, so that its threads end first.
    };

    /// Stays where it is when the object moves, since threads point to it.
    struct state {
        state(std::vector<std::string> paths, photo_options chosen) : frames(std::move(paths), std::move(chosen)) {}

        detail::photos::frame_source frames;
        std::mutex expecting;
        std::unique_ptr<expected> ahead;
    };

    std::size_t threads() const { return static_cast<std::size_t>(options().threads); }

    std::unique_ptr<expected> take_expected(std::span<const std::size_t> indices, std::optional<int> epoch) const {
        const std::scoped_lock lock(state_->expecting);
        std::unique_ptr<expected>& ahead = state_->ahead;
        const bool matches = ahead && ahead->epoch == epoch && std::ranges::equal(ahead->indices, indices);
        return matches ? std::move(ahead) : nullptr;
    }

    std::unique_ptr<state> state_;
};

} // namespace ingrain
