/// .npy and raw files, the data sets made of them, and atomic writes.
#include "support/scratch_folder.hpp"

#include <ingrain/io/data_file.hpp>
#include <ingrain/io/raw.hpp>

#include <sys/resource.h>

#include <csignal>

namespace data_files_test {

namespace ig = ingrain;
using namespace std::string_literals;
using extents = std::vector<std::size_t>;
using numbers = std::vector<double>;
using support::check_failure;

template <ig::number Value> numbers values_of(const ig::array<Value>& all) {
    return {all.data(), all.data() + all.size()};
}
numbers values_of(const ig::array_file& file) { return values_of(file.read<double>()); }

template <ig::number Value> std::string bytes_of(const std::vector<Value>& values) {
    ig::detail::file_bytes bytes;
    ig::detail::append_little_endian<Value>(values, bytes);
    return {bytes.begin(), bytes.end()};
}

std::string npy(const std::string& type, const std::string& shape, const std::string& body,
                const char* fortran = "False") {
    const std::string header =
        "{'descr': '" + type + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }  \n";
    return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + body;
}

numbers counting(std::size_t count) {
    numbers all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
}

TEST_CASE("every type of .npy is read in both byte orders") {
    const support::scratch_folder folder;
    const std::tuple<std::string, std::string, double> cases[] = {{"b1", "\1", 1},
                                                                  {"u1", "\xfe", 254},
                                                                  {"i1", "\xfe", -2},
                                                                  {"u2", "\xff\xfe", 65534},
                                                                  {"i2", "\xff\xfe", -2},
                                                                  {"u4", "\xff\0\0\1"s, 4278190081.0},
                                                                  {"i4", "\xff\xff\xff\xfe", -2},
                                                                  {"u8", "\0\0\0\1\0\0\0\2"s, 4294967298.0},
                                                                  {"i8", "\xff\xff\xff\xff\xff\xff\xff\xfe", -2},
                                                                  {"f2", "\xc1\0"s, -2.5},
                                                                  {"f2", "\0\1"s, 0x1p-24},
                                                                  {"f2", "\x7b\xff", 65504},
                                                                  {"f2", "\x7c\0"s, INFINITY},
                                                                  {"f4", "\xbf\xc0\0\0"s, -1.5},
                                                                  {"f8", "\x40\x04\0\0\0\0\0\0"s, 2.5}};
    for (const auto& [type, big, value] : cases) {
        CHECK(values_of(ig::open_npy(folder.holding(npy(">" + type, "(1,)", big)))) == numbers{value});
        CHECK(values_of(ig::open_npy(folder.holding(npy("<" + type, "()", {big.rbegin(), big.rend()})))) ==
              numbers{value});
    }
}

TEST_CASE("a .npy file gives the same samples in either order, from memory or from the disk") {
    const support::scratch_folder folder;
    numbers columns;
    for (int k = 0; k < 3; ++k)
        for (int j = 0; j < 2; ++j)
            for (int i = 0; i < 5; ++i) columns.push_back(6 * i + 3 * j + k);
    for (const std::string& content :
         {npy("<f8", "(5, 2, 3)", bytes_of(counting(30))), npy("<f8", "(5, 2, 3)", bytes_of(columns), "True")})
        for (const std::size_t limit : {0U, 100U, 10000U}) {
            const ig::array_file file = ig::open_npy(folder.holding(content), limit);
            CHECK(values_of(file) == counting(30));
            ig::array<int> rows;
            file.columns(4, 2).gather(extents{4, 1, 2, 2}, rows).check();
            CHECK(rows.shape() == extents{4, 2});
            CHECK(values_of(rows) == numbers{28, 29, 10, 11, 16, 17, 16, 17});
            check_failure(file.gather(extents{5}, rows), {"no sample 5"});
        }
}

TEST_CASE("a file beyond the memory limit is read when its samples are wanted") {
    const support::scratch_folder folder;
    for (const auto& [header, open] :
         {std::pair{npy("|u1", "(2,)", ""), &ig::open_npy}, {"\0\0\x08\1\0\0\0\2"s, &ig::open_idx}}) {
        const std::string path = folder.holding(header + "\1\2");
        const ig::array_file streamed = open(path, 0), held = open(path, 1000);
        folder.holding(header + "\3\4");
        CHECK(values_of(streamed) == numbers{3, 4});
        CHECK(values_of(held) == numbers{1, 2});
        folder.holding(header);
        check_failure(streamed.try_read(), {path, "cut short"});
    }
}

TEST_CASE("a .npy file that is written reads back, in row-major order") {
    const support::scratch_folder folder;
    const xt::xtensor<std::int16_t, 2> table{{1, 2, 3}, {4, 5, -6}};
    ig::write_npy(folder / "t", xt::transpose(table));
    CHECK(support::content_of(folder / "t")
              .substr(10)
              .starts_with("{'descr': '<i2', 'fortran_order': False, 'shape': (3, 2), }"));
    CHECK(values_of(ig::read_npy<float>(folder / "t")) == numbers{1, 4, 2, 5, 3, -6});
    check_failure(ig::try_read_npy<std::uint8_t>(folder / "t"), {"position 5"});
}

TEST_CASE("a wrong .npy file is refused with its name and the cause") {
    const support::scratch_folder folder;
    const auto refused = [&](const std::string& content, std::string_view cause) {
        check_failure(ig::try_open_npy(folder.holding(content)), {folder / "file", cause});
    };
    const std::string whole = npy("<u2", "(2,)", "abcd");
    for (std::size_t size = 6; size < whole.size(); ++size) refused(whole.substr(0, size), "truncated");
    refused(whole + "e", "goes on after");
    refused("1,2\n", "it is text");
    refused("\1\2\3", "no .npy file");
    refused("PK\3\4", ".npz");
    refused(npy("<c8", "(1,)", "12345678"), "'<c8'");
    refused(npy("|O", "(1,)", ""), "Python objects");
    refused(npy("<f4", "(4294967296, 4294967296)", ""), "more than memory can address");
    for (const char* shape : {"(-1, 0)", "(2x,)", "(2.5,)", "(,2)", "(2,,)", "[2]", ""})
        refused(npy("<u2", shape, "abcd"), "header is damaged");
    refused(npy("<u2", "(2,)", "abcd", "Maybe"), "header is damaged");
    CHECK(ig::open_npy(folder.holding(npy("<u2", "(2L, 1L)", "abcd"))).size() == 2);
    refused("\x93NUMPY\1\0\0\0ab"s, "damaged");
    refused("\x93NUMPY\2\0\xff\xff\xff\xff"s, "the limit is 4096");
    check_failure(ig::try_open_npy(folder / ""), {"a folder"});
}

TEST_CASE("a raw file holds all samples of one array and then all of the next") {
    const support::scratch_folder folder;
    const std::string path = folder.holding(bytes_of<float>({1, 2, 3, 4, 5, 6}));
    const std::vector<ig::array_file> arrays = ig::open_raw_arrays(path, {{2}, {}});
    CHECK(arrays[0].shape() == extents{2, 2});
    CHECK(values_of(arrays[1]) == numbers{5, 6});
    CHECK(values_of(ig::open_raw(path, {3}).columns(2, 1).scaled(0.5, 1).scaled(2)) == numbers{5, 8});
    check_failure(ig::try_open_raw(path, {2, 2}), {"24 bytes", "[2, 2]", "16"});
    check_failure(arrays[0].try_reshaped({3}), {"[2, 2]", "[3]"});
    check_failure(arrays[0].try_columns(1, 2), {"2 values"});

    const auto data = ig::from_files(arrays[0].reshaped({1, 2}), arrays[1]);
    static_assert(ig::dataset<decltype(data)>);
    decltype(data)::batch_type batch;
    data.gather(extents{1}, batch).check();
    CHECK(std::get<0>(batch).shape() == extents{1, 1, 2});
    CHECK(values_of(std::get<0>(batch)) == numbers{3, 4});
    CHECK(values_of(std::get<1>(batch)) == numbers{6});
    check_failure(ig::from_files(arrays[0], ig::open_raw(path, {})).gather(extents{0}, batch), {"6 samples", "has 2"});
}

TEST_CASE("values are picked by position, from memory or from the disk") {
    const support::scratch_folder folder;
    for (const std::size_t limit : {0U, 1000U}) {
        const ig::array_file file = ig::open_npy(folder.holding(npy("<f8", "(2, 4)", bytes_of(counting(8)))), limit);
        CHECK(values_of(file.picked({3, 0, 3})) == numbers{3, 0, 3, 7, 4, 7});
        CHECK(values_of(file.columns(1, 3).picked({2, 0, 1}).columns(0, 2).picked({1, 0})) == numbers{1, 3, 5, 7});
        check_failure(file.try_picked({4}), {"4 values", "position 4"});
    }
}

TEST_CASE("ids beyond 2^24 arrive exact") {
    const support::scratch_folder folder;
    const ig::array_file stored = ig::open_npy(folder.holding(npy("<i4", "(1,)", bytes_of<int>({16777217}))));
    const auto data = ig::from_files(stored, ig::open_csv(folder.holding("id\n2147483647\n")));
    decltype(data)::batch_type batch;
    data.gather(extents{0}, batch).check();
    CHECK(values_of(std::get<0>(batch)) == numbers{16777217});
    CHECK(values_of(std::get<1>(batch)) == numbers{2147483647});
    CHECK(values_of(stored.read()) == numbers{16777217});
    const auto large = ig::read_csv<std::int64_t>(folder.holding("a,b\n1e3,-9007199254740993\n"));
    CHECK(large(0, 0) == 1000);
    CHECK(large(0, 1) == -9007199254740993);
}

TEST_CASE("content decides the format, whatever the name") {
    const support::scratch_folder folder;
    const auto gzipped = [&](const std::string& content) {
        gzFile file = gzopen((folder / "packed").c_str(), "wb");
        gzwrite(file, content.data(), static_cast<unsigned>(content.size()));
        gzclose(file);
        return folder / "packed";
    };
    const std::pair<std::string, std::string> formats[] = {{npy("|u1", "(2, 2)", "\5\7\2\1", "True"), "a .npy file"},
                                                           {"\0\0\x08\2\0\0\0\2\0\0\0\2\5\2\7\1"s, "an IDX file"},
                                                           {"5 2\n7 1\n", "text"},
                                                           {"\xff\xfe"
                                                            "5\0,\0"
                                                            "2\0\n\0"
                                                            "7\0,\0"
                                                            "1\0"s,
                                                            "text"}};
    for (const auto& [content, kind] : formats) {
        for (const std::string& path : {folder.holding(content, "x.dat"), gzipped(content)})
            for (const std::size_t limit : {0U, 1000U})
                CHECK(values_of(ig::open_data(path, limit)) == numbers{5, 2, 7, 1});
        check_failure(ig::try_open_raw(folder / "x.dat", {}), {"it is " + kind, "not float32"});
    }
    check_failure(ig::try_open_npy(gzipped(formats[0].first)), {"gzipped", "open_data"});
    check_failure(ig::try_open_data(folder.holding("PK\3\4")), {".npz"});
    check_failure(ig::try_open_raw(folder.holding("\x80\4\x95\1\0\0\0\0\0\0\0."s), {}), {"a pickle"});
}

TEST_CASE("floats are not taken for another format") {
    const support::scratch_folder folder;
    // Every byte of some of these is a letter, a digit or a line break.
    for (const float value : {0.0F, 1.0F, 0.7F, 0.175F, 0.01F, 0.2F, 44.8F, 12.078431F, 255.0F, -3e-5F})
        for (const std::size_t count : {1U, 4U, 20'000U})
            CHECK(ig::open_raw(folder.holding(bytes_of(std::vector(count, value))), {}).size() == count);
}

TEST_CASE("a write that fails or is given up leaves the old file and nothing else") {
    const support::scratch_folder folder;
    const std::string path = folder.holding("old");
    ig::output_file(path).write("new"s);

    // A limit on the size of files fails a write halfway, as a full disk does.
    rlimit usual{};
    REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    const rlimit small{100, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &small) == 0);
    const ig::status outcome = ig::detail::write_file(path, std::string(1000, 'x'));
    REQUIRE(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    std::signal(SIGXFSZ, handler);

    check_failure(outcome, {path, "cannot write it"});
    CHECK(support::content_of(path) == "old");
    CHECK(folder.file_count() == 1);
    check_failure(ig::detail::write_file(folder / "absent/file", "new"s), {"No such file"});
}

TEST_CASE("a file that is replaced keeps its permissions and the links to it") {
    const support::scratch_folder folder;
    const std::string path = folder.holding("old");
    const auto own = std::filesystem::perms::owner_read | std::filesystem::perms::owner_write;
    std::filesystem::permissions(path, own);
    std::filesystem::create_symlink("file", folder / "link");
    ig::detail::write_file(folder / "link", "new"s).check();
    CHECK(support::content_of(path) == "new");
    CHECK(std::filesystem::status(path).permissions() == own);
}

} // namespace data_files_test
