/// Reads a file that may be gzipped, from start to end. Link with zlib.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>

#include <zlib.h>

#include <memory>

namespace ingrain::detail {

class input_file {
public:
    explicit input_file(std::string path)
        : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb")), open_error_(errno) {}

    /// Of the bytes that are read at a time.
    static constexpr std::size_t chunk = 1 << 16;

    const std::string& path() const { return path_; }
    template <text_part... Parts> status complaint(const Parts&... cause) const {
        return file_complaint(path_, cause...);
    }
    bool compressed() const { return file_ && gzdirect(file_.get()) == 0; }

    /// The next `count` bytes, or fewer where the file ends. Memory grows with what is there, not with `count`.
    result<file_bytes> read(std::size_t count) {
        if (!file_) return complaint("cannot open it: ", system_message(open_error_));
        file_bytes bytes;
        while (bytes.size() < count) {
            // Otherwise zlib takes a stream for whole that is cut off just where a buffer fills.
            gzclearerr(file_.get());
            const std::size_t had = bytes.size(), wanted = std::min(chunk, count - had);
            bytes.resize(had + wanted);
            const int got = gzread(file_.get(), bytes.data() + had, static_cast<unsigned>(wanted));
            if (status sound = check(errno); !sound) return sound;
            bytes.resize(had + static_cast<std::size_t>(got));
            if (got == 0) break;
        }
        return bytes;
    }

private:
    struct closer {
        void operator()(gzFile file) const { gzclose(file); }
    };

    status check(int system_error) const {
        int code = Z_OK;
        gzerror(file_.get(), &code);
        switch (code) {
        case Z_OK: return {};
        case Z_ERRNO: return complaint("cannot read it: ", system_message(system_error));
        case Z_BUF_ERROR: return complaint("it is truncated: the gzip stream ends early");
        case Z_DATA_ERROR: return complaint("its gzip stream is corrupt");
        default: return complaint("cannot read it: ", zError(code));
        }
    }

    std::string path_;
    std::unique_ptr<gzFile_s, closer> file_;
    int open_error_;
};

} // namespace ingrain::detail
