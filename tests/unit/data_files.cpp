/// .npy, raw and CSV files, the data sets made of them, and atomic writes.
#include "support/scratch_folder.hpp"

#include <ingrain/io/csv.hpp>
#include <ingrain/io/idx.hpp>
#include <ingrain/io/npy.hpp>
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
    refused("1,2\n", "no .npy file");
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

TEST_CASE("a table reads the same however it was saved") {
    const support::scratch_folder folder;
    std::string wide = "\xff\xfe";
    for (const char letter : "a\tb\r\n1.5\t-2\r\n1000\t0.25\r\n"s) wide += {letter, '\0'};
    for (const std::string& content : std::vector<std::string>{
             "1.5,-2\n1000,0.25", "a,b\r\n1.5,-2\r\n1000,0.25\r\n", "a,b\r1.5,-2\r1000,0.25\r",
             "\ufeff1.5,-2\n1e3,.25\n", "a;b\n1,5;-2\n1000;0,25\n", "sep=;\na;b\n1,500;-2\n1.000;0,25\n",
             "a\tb\n1.5\t\u22122\n+1000\t0.25\n", "a|b\n1.5|-2\n1 000|0.25\n", "# a b\n 1.5   -2\n 1000  0.25\n",
             "\"a\",\"b,\nc\"\n\"1.5\", -2 \n\"1,000\",0.25\n", "a,b\n\"1,5\",-2\n1000,\"0,25\"\n",
             "Readings of 2024,,\nExported,2024\n,,\na,b,\n\n1.5,-2,\n,,\n1000,0.25,\n\n",
             "Readings\n1.5,-2\n# later, 2 more\n1000,0.25\n", ",0,1\n0,1.5,-2\n1,1000,0.25\n",
             "\"\",\"a\",\"b\"\n\"1\",1.5,-2\n\"2\",1000,0.25\n", wide})
        for (const std::size_t limit : {0U, 1000U}) {
            CAPTURE(content);
            const ig::array_file file = ig::open_csv(folder.holding(content), {.memory_limit = limit});
            CHECK(file.shape() == extents{2, 2});
            CHECK(values_of(file) == numbers{1.5, -2, 1000, 0.25});
        }
    CHECK(values_of(ig::open_csv(folder.holding("Labels of run 7\nlabel\n3\nTRUE\nfalse\n"))) == numbers{3, 1, 0});
    CHECK(values_of(ig::open_csv(folder.holding("0,1\n1,0\n"))) == numbers{0, 1, 1, 0});
}

TEST_CASE("a table longer than the reader's pieces is read whole") {
    const support::scratch_folder folder;
    std::string content;
    for (int at = 0; at < 3000; ++at) content += std::to_string(at) + "," + std::string(400, 'x') + "\r\n";
    CHECK(values_of(ig::open_csv(folder.holding(content), {.columns = {"0"}})) == counting(3000));
    check_failure(ig::try_open_csv(folder.holding(content + "x,1"), {.columns = {"0"}}), {"line 3001,"});
}

TEST_CASE("columns are chosen by name or position") {
    const support::scratch_folder folder;
    const std::string path = folder.holding("id,Width,label\nan,1,2\n#2,3,4\n");
    CHECK(values_of(ig::open_csv(path, {.columns = {"-1", "width"}})) == numbers{2, 1, 4, 3});
    CHECK(values_of(ig::open_csv(path, {.without = {"ID", "2"}})) == numbers{1, 3});
    check_failure(ig::try_open_csv(path, {.columns = {"height"}}), {"'height'", "id, Width, label"});
}

TEST_CASE("a table that is wrong or ambiguous is refused with the place and the cause") {
    const support::scratch_folder folder;
    const std::pair<std::string, std::string> cases[] = {
        {"a,b\r\n1,2\r\n\r\n3,\r\n", "line 4, column 'b': the value is missing"},
        {"1,x\n3,4\n5,6\n", "line 1, cell 2: 'x' is not a number"},
        {"NA\n1\n2\n", "'NA' marks a missing value"},
        {"a\n#DIV/0!\n2\n", "line 2"},
        {"1,2\n3,4\n5,6,7\n", "line 3 has 3 cells"},
        {"1,2\n3,4\nTotal,6\n", "'Total' is not a number"},
        {"1,2\n3,\"4\n5,6\n", "line 2 has a quotation mark"},
        {"1;1,234\n2;5\n", "'1,234' may have a decimal mark or thousands"},
        {"1;1.234\n2;5\n", "'1.234' may have"},
        {"1;1,5\n2;2.5\n", "'2.5' has another decimal mark"},
        {"0,1\n0.5,0.25\n", "a header or a sample"},
        {"a,b\n", "no numbers"},
        {"", "no numbers"},
        {"PK\3\4", "not text"}};
    for (const auto& [content, cause] : cases)
        check_failure(ig::try_open_csv(folder.holding(content)), {folder / "file", cause});
    CHECK(values_of(ig::open_csv(folder.holding("1;1,234\n"), {.decimal = '.'})) == numbers{1, 1234});
    CHECK(values_of(ig::open_csv(folder.holding("1;1,234\n"), {.decimal = ','})) == numbers{1, 1.234});
    CHECK(values_of(ig::open_csv(folder.holding("0,1\n0.5,0.25\n"), {.header = true})) == numbers{0.5, 0.25});
    CHECK(values_of(ig::open_csv(folder.holding("9,9\n0,1\n0.5,0.25\n"), {.header = false, .skip_lines = 1})) ==
          numbers{0, 1, 0.5, 0.25});
}

TEST_CASE("no sample of a CSV file is taken for a header, and no comment for a sample") {
    const support::scratch_folder folder;
    for (const std::string header : {"a,b,c", "Title\nyear,2020,2021"})
        CHECK(values_of(ig::open_csv(folder.holding(header + "\n1,,3\n4,5,6\n7,8,9"),
                                     {.columns = {"0", "2"}, .header = true})) == numbers{1, 3, 4, 6, 7, 9});
    for (const char* content : {"x,y\n1,2\n# 3,4\n5,6", "x,y\n1,2\n#3,4\n5,6", "x,y\na,2\n# b,4\n#5,6"})
        CHECK(values_of(ig::open_csv(folder.holding(content), {.columns = {"y"}})) == numbers{2, 6});
}

TEST_CASE("the lines that are skipped may be many and hold anything") {
    const support::scratch_folder folder;
    for (const std::string ending : {"\n", "\r", "\r\n"}) {
        std::string start;
        for (int line = 0; line < 20'000; ++line) start += "12\" pipe." + ending;
        start += "1,2" + ending;
        CHECK(values_of(ig::open_csv(folder.holding(start + "3,4"), {.skip_lines = 20'000})) == numbers{1, 2, 3, 4});
        check_failure(ig::try_open_csv(folder.holding(start + "3,x"), {.skip_lines = 20'000}), {"line 20002"});
    }
}

TEST_CASE("a character of UTF-16 may have four bytes, wherever it lies") {
    const support::scratch_folder folder;
    const std::u16string wide =
        u"\ufeff" + std::u16string(ig::detail::input_file::chunk / 2 - 2, u'a') + u"\U0001F600,b\n1,2\U0001F600";
    const std::string bytes(reinterpret_cast<const char*>(wide.data()), 2 * wide.size());
    CHECK(values_of(ig::open_csv(folder.holding(bytes), {.columns = {"0"}})) == numbers{1});
    check_failure(ig::try_open_csv(folder.holding(bytes.substr(0, bytes.size() - 2))), {"UTF-16"});
}

TEST_CASE("a write that fails or is given up leaves the old file and nothing else") {
    const support::scratch_folder folder;
    const std::string path = folder.holding("old");
    ig::detail::output_file(path).write("new"s);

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
