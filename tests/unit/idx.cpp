/// IDX files, sound and damaged.
#include <ingrain/io/idx.hpp>

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <random>

namespace idx_test {

namespace ig = ingrain;
using bytes = std::vector<unsigned char>;

class scratch_file {
public:
    scratch_file() = default;
    scratch_file(const scratch_file&) = delete;
    scratch_file& operator=(const scratch_file&) = delete;
    ~scratch_file() { static_cast<void>(std::remove(path_.c_str())); }

    const std::string& holding(const bytes& content) const {
        std::ofstream out(path_, std::ios::binary);
        std::ranges::copy(content, std::ostreambuf_iterator<char>(out));
        return path_;
    }

private:
    std::string path_ =
        std::filesystem::temp_directory_path() / ("ingrain-idx-" + std::to_string(std::random_device{}()));
};

bytes gzipped(const bytes& content) {
    const scratch_file file;
    const std::string& path = file.holding({});
    gzFile out = gzopen(path.c_str(), "wb");
    REQUIRE(std::cmp_equal(gzwrite(out, content.data(), static_cast<unsigned>(content.size())), content.size()));
    REQUIRE(gzclose(out) == Z_OK);
    std::ifstream in(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
}

template <ig::number Value> std::vector<Value> values_in(const bytes& content) {
    const auto read = ig::read_idx<Value>(scratch_file().holding(content));
    return {read.storage().begin(), read.storage().end()};
}

template <ig::number Value = float> void check_refused(const bytes& content, std::string_view cause) {
    const scratch_file file;
    const std::string& path = file.holding(content);
    const std::string message(ig::try_read_idx<Value>(path).message());
    CAPTURE(message);
    CHECK(message.starts_with(path));
    CHECK(message.find(cause) != std::string::npos);
}

bytes two_by_three() { return {0, 0, 8, 2, 0, 0, 0, 2, 0, 0, 0, 3, 1, 2, 3, 4, 5, 255}; }

/// Longer than zlib's buffers and than one of the reader's chunks.
bytes long_file() {
    bytes content{0, 0, 8, 1, 0, 0x20, 0, 0};
    for (unsigned at = 0; at < 0x200000; ++at) content.push_back(static_cast<unsigned char>(at % 251));
    return content;
}

TEST_CASE("an IDX file reads the same gzipped or not") {
    for (const bytes& content : {two_by_three(), gzipped(two_by_three())}) {
        const auto read = ig::read_idx<float>(scratch_file().holding(content));
        CHECK(read.shape() == std::vector<std::size_t>{2, 3});
        CHECK(values_in<int>(content) == std::vector{1, 2, 3, 4, 5, 255});
    }
    const bytes content = long_file();
    CHECK(std::ranges::equal(values_in<std::uint8_t>(gzipped(content)), bytes(content.begin() + 8, content.end())));
    CHECK(values_in<int>({0, 0, 8, 1, 0, 0, 0, 0}).empty());
}

TEST_CASE("every IDX element type is big-endian") {
    CHECK(values_in<int>({0, 0, 9, 1, 0, 0, 0, 2, 0xff, 0x7f}) == std::vector{-1, 127});
    CHECK(values_in<int>({0, 0, 11, 1, 0, 0, 0, 2, 1, 2, 0xff, 0xfe}) == std::vector{258, -2});
    CHECK(values_in<int>({0, 0, 12, 1, 0, 0, 0, 1, 1, 2, 3, 4}) == std::vector{0x01020304});
    CHECK(values_in<double>({0, 0, 13, 1, 0, 0, 0, 1, 0xbf, 0xc0, 0, 0}) == std::vector{-1.5});
    CHECK(values_in<float>({0, 0, 14, 1, 0, 0, 0, 1, 0x40, 0x04, 0, 0, 0, 0, 0, 0}) == std::vector{2.5F});
}

TEST_CASE("an IDX value that does not fit is refused") {
    check_refused<std::int8_t>(two_by_three(), "position 5");
    check_refused<std::uint8_t>({0, 0, 9, 1, 0, 0, 0, 1, 0xff}, "position 0");
    check_refused<int>({0, 0, 13, 1, 0, 0, 0, 1, 0xbf, 0xc0, 0, 0}, "does not fit");
    check_refused<float>({0, 0, 14, 1, 0, 0, 0, 1, 0x7f, 0, 0, 0, 0, 0, 0, 0}, "does not fit");
}

TEST_CASE("an IDX file cut off anywhere is refused") {
    for (bytes content : {two_by_three(), gzipped(two_by_three())})
        while (!content.empty()) {
            content.pop_back();
            check_refused(content, content.size() < 4 ? "" : "truncated");
        }
    bytes without_trailer = gzipped(long_file());
    without_trailer.resize(without_trailer.size() - 8);
    check_refused(without_trailer, "truncated");
}

TEST_CASE("a wrong IDX file is refused with its name and the cause") {
    check_refused({'1', ',', '2', '\n'}, "no IDX file");
    check_refused({0, 0, 0, 0}, "no axes");
    check_refused({0, 0, 7, 1}, "element type is 7");
    check_refused({0, 0, 8, 1, 0, 0, 0, 1, 5, 6}, "goes on after");
    check_refused({0, 0, 8, 2, 0, 1, 0, 0, 0, 0, 0x70, 0, 9}, "[65536, 28672] takes 1879048192 bytes and it has 1");
    check_refused({0, 0, 8, 2, 0x10, 0, 0, 0, 0x10, 0, 0, 0}, "[268435456, 268435456]");
    check_refused({0, 0, 14, 2, 0x80, 0, 0, 0, 0x80, 0, 0, 0}, "more than memory can address");

    bytes wrong_checksum = gzipped(two_by_three());
    wrong_checksum[wrong_checksum.size() - 8] ^= 1U;
    check_refused(wrong_checksum, "corrupt");

    CHECK(ig::try_read_idx<int>(std::filesystem::temp_directory_path()).message().find("cannot read") !=
          std::string::npos);
    const std::string absent = std::string(400, '/') + "no-such-folder/labels";
    CHECK(ig::try_read_idx<int>(absent).message().find("no-such-folder/labels: cannot open") != std::string::npos);
    CHECK_THROWS_AS(ig::read_idx<int>(absent), ig::error);
}

} // namespace idx_test
