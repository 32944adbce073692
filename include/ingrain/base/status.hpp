/// Run-time errors. Every call that can fail has a `try_` form that returns a status or a result, and a plain form
/// that throws `error` or, in a build without exceptions, prints the message and aborts.
#pragma once

#include <ingrain/base/text.hpp>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <utility>

#ifdef __NEWLIB__
#include <unistd.h>
#endif

namespace ingrain {

enum class failure : std::uint8_t {
    none,
    wrong_shape,      ///< Data does not have the shape that the model was compiled for.
    out_of_range,     ///< A label, an index or the trips of a loop.
    not_finite,       ///< A loss or a gradient.
    unknown_name,     ///< No parameter, input or output has that name.
    invalid_argument, ///< A setting or a buffer.
    wrong_order,      ///< A call that needs another before it.
    out_of_resources, ///< Memory or threads.
    bad_file,         ///< One that cannot be read or written, or is not what it should be.
};

/// Success, or a kind of failure with a message. Never allocates.
class [[nodiscard]] status {
public:
    constexpr status() = default;
    template <text_part... Parts>
    INGRAIN_COLD constexpr explicit status(failure kind, const Parts&... parts) : kind_(kind), message_(parts...) {}

    constexpr bool ok() const { return kind_ == failure::none; }
    constexpr explicit operator bool() const { return ok(); }
    constexpr failure kind() const { return kind_; }
    constexpr std::string_view message() const { return message_; }

    /// Throws, or aborts, unless ok().
    void check() const {
        if (!ok()) raise();
    }

private:
    [[noreturn]] void raise() const;

    failure kind_ = failure::none;
    detail::message message_;
};

class error : public std::runtime_error {
public:
    error(failure kind, const char* message) : std::runtime_error(message), kind_(kind) {}
    failure kind() const { return kind_; }

private:
    failure kind_;
};

INGRAIN_COLD inline void status::raise() const {
#ifdef __cpp_exceptions
    throw error(kind_, message_.c_str());
#elif defined(__NEWLIB__) // Its stdio needs a heap.
    const text<detail::message::capacity + 16> line{"ingrain: ", message(), "\n"};
    static_cast<void>(::write(STDERR_FILENO, line.c_str(), line.view().size()));
    std::abort();
#else
    static_cast<void>(std::fprintf(stderr, "ingrain: %s\n", message_.c_str()));
    std::abort();
#endif
}

/// A value, or the status that explains its absence.
template <class Value>
    requires std::is_object_v<Value>
class [[nodiscard]] result : public status {
public:
    result(Value value) : value_(std::move(value)) {}
    result(const status& problem) : status(problem) {}

    /// Throws, or aborts, unless ok().
    Value& value() & {
        check();
        return *value_; // NOLINT(bugprone-unchecked-optional-access): check() returns only when there is a value
    }
    Value value() && { return std::move(value()); }

private:
    std::optional<Value> value_;
};

} // namespace ingrain
