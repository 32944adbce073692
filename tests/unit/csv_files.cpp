/// Tables in text: how they are written, and which of their rows are samples.
#include "support/scratch_folder.hpp"

#include <ingrain/io/csv.hpp>

namespace csv_files_test {

namespace ig = ingrain;
using namespace std::string_literals;
using extents = std::vector<std::size_t>;
using numbers = std::vector<double>;
using support::check_failure;

numbers values_of(const ig::array<double>& all) { return {all.data(), all.data() + all.size()}; }
numbers values_of(const ig::array_file& file) { return values_of(file.read()); }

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
    numbers counting;
    for (int at = 0; at < 3000; ++at) {
        content += std::to_string(at) + "," + std::string(400, 'x') + "\r\n";
        counting.push_back(at);
    }
    CHECK(values_of(ig::open_csv(folder.holding(content), {.columns = {"0"}})) == counting);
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
        {"label\nabout 5\n1\n2\n", "line 2, column 'label': 'about 5' is not a number"},
        {"label\n1\n\"\"\n2\n", "line 3 is an empty row or a sample whose values are missing"},
        {"a,b\n.,.\n1,2\n3,4\n", "line 2, column 'a': '.' marks a missing value"},
        {"PK\3\4", "a zip archive"},
        {"1\0002"s, "not text"}};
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

TEST_CASE("numbers that may name the columns are no sample, unless the header option says so") {
    const support::scratch_folder folder;
    const std::string body = "7,5,4,2\n3,0,8,1\n6,6,1,5\n";
    const numbers values{7, 5, 4, 2, 3, 0, 8, 1, 6, 6, 1, 5};
    for (const std::string names : {"0,1,2,3", "1,2,3,4", "2019,2020,2021,2022", "660,520,850,450.5"}) {
        CAPTURE(names);
        const std::string path = folder.holding("Title\n" + names + "\n" + body);
        check_failure(ig::try_open_csv(path), {"line 2 may be a header or a sample", "header option"});
        CHECK(values_of(ig::open_csv(path, {.header = true})) == values);
        CHECK(ig::open_csv(path, {.header = false}).size() == 4);
    }
    check_failure(ig::try_open_csv(folder.holding("0\n0.5\n0.25\n")), {"line 1 may be a header"});
    check_failure(ig::try_open_csv(folder.holding("land,2020,2021\nFR,1,5\nDE,3,2\n"), {.columns = {"1"}}),
                  {"line 1 may be a header"});

    // A word, an unnamed index or a chosen name settles it.
    CHECK(values_of(ig::open_csv(folder.holding("0,1,2,label\n" + body))) == values);
    CHECK(values_of(ig::open_csv(folder.holding(",2020,2021\n0,7,5\n1,4,2\n"))) == numbers{7, 5, 4, 2});
    CHECK(values_of(ig::open_csv(folder.holding("5,30,9,12\n" + body), {.columns = {"30"}})) == numbers{5, 0, 6});
    for (const char* samples : {"1,2,3\n4,5,6\n7,8,9\n", "0,0,0\n1,5,2\n2,0,1\n", "0\n1\n2\n", "1,2\n3,4\n5,6\n"})
        CHECK(ig::open_csv(folder.holding(samples)).size() == 3);
}

TEST_CASE("a first row that is written or ordered as no sample is may be a header") {
    const support::scratch_folder folder;
    const auto repeated = [](const std::string& rows) { return rows + rows + rows + rows; };
    const std::string fractions = repeated("0.31572,-1.20931,2.51893,1\n4.77215,0.00318,-3.14159,0\n"),
                      integers = repeated("70,5,41,2\n3,0,88,19\n"), flags = repeated("1,0,0,1\n0,1,1,0\n");
    const std::pair<std::string, std::string> cases[] = {{"0,1,2,0", fractions},
                                                         {"0,1,2,0", integers},
                                                         {"3,0,5,1", fractions},
                                                         {"0.1,0.5,0.9,1", fractions},
                                                         {"2,0,3,1", integers},
                                                         {"0.5,1.5,4.5,8.5", integers},
                                                         {"\"9\",\"4\",\"7\",\"5\"", integers},
                                                         {"0,2,3,5", flags},
                                                         {"1,2", repeated("70,5\n3,88\n")},
                                                         {"10,20,30", repeated("70,5,41\n3,33,8\n")}};
    for (const auto& [names, body] : cases) {
        CAPTURE(names);
        check_failure(ig::try_open_csv(folder.holding(names + "\n" + body)), {"line 1 may be a header or a sample"});
        CHECK(ig::open_csv(folder.holding(body)).size() == 8);
    }
    const ig::array_file inputs = ig::open_csv(folder.holding(integers, "x"));
    for (const std::string& targets : {repeated("0.5\n7.25\n"), repeated("1\n2\n")})
        CHECK(ig::from_files(ig::open_csv(folder.holding("4\n" + targets)), inputs).size() == 8);
}

TEST_CASE("a spoilt first sample is no header, and a total is no sample") {
    const support::scratch_folder folder;
    const std::string body = "c,1,2\nd,3,4\ne,5,6\n";
    const auto open = [&](const std::string& content) {
        return ig::try_open_csv(folder.holding(content), {.columns = {"1", "2"}});
    };
    for (const char* spoilt : {"a,(1.5),(2)\n", "a,$5,7-\n", "a,5 kg,6 kg\nb,7 kg,8 kg\n", "a,unknown,unknown\n"})
        check_failure(open("id,x,y\n" + (spoilt + body)), {"line 2, column 'x'"});
    check_failure(open("a,5%,7%\n" + body), {"line 1, cell 2"});
    check_failure(open(body + "Total,9,12\n\n"), {"line 4 is called 'Total'"});
    CHECK(open("Total,9,12\n" + body + "Total,7,7\n").value().size() == 5);
}

TEST_CASE("a header may have no cell for the names of the rows, as R writes it") {
    const support::scratch_folder folder;
    for (const char* content : {"\"a\" \"b\"\n\"1\" 7 5\n\"2\" 4 2\n", "a b\n1 7 5\n2 4 2\n",
                                "a\tb\nFR\t7\t5\nDE\t4\t2\n", "\"a\",\"b\"\n\"17\",7,5\n\"3\",4,2\n"}) {
        CAPTURE(content);
        const std::string path = folder.holding(content);
        CHECK(values_of(ig::open_csv(path)) == numbers{7, 5, 4, 2});
        CHECK(values_of(ig::open_csv(path, {.columns = {"b"}})) == numbers{5, 2});
        CHECK(values_of(ig::open_csv(path, {.header = true})) == numbers{7, 5, 4, 2});
    }
    const std::string subset = folder.holding("a b\n17 7 5\n3 4 2\n9 1 1\n");
    check_failure(ig::try_open_csv(subset), {"line 1 may be a title, or a header", "header option"});
    CHECK(values_of(ig::open_csv(subset, {.header = true})) == numbers{7, 5, 4, 2, 1, 1});
    CHECK(ig::open_csv(subset, {.header = false}).shape() == extents{3, 3});
    CHECK(values_of(ig::open_csv(folder.holding("\"x\"\n\"1\" 7\n\"2\" 4\n"))) == numbers{7, 4});
    CHECK(values_of(ig::open_csv(folder.holding("a,b,\n7,5,1\n4,2,0\n"), {.header = true})) ==
          numbers{7, 5, 1, 4, 2, 0});
    CHECK(values_of(ig::open_csv(folder.holding("a,b\ncm,kg\n7,5\n4,2\n"), {.columns = {"b"}})) == numbers{5, 2});
}

TEST_CASE("a sample that has only its label is not taken for a header or a title") {
    const support::scratch_folder folder;
    for (const std::string top : {"id,a,b\n", ""})
        for (const char* first : {"x,NA,NA", "x,,"})
            check_failure(ig::try_open_csv(folder.holding(top + first + "\ny,1,2\nz,3,4\n"), {.columns = {"1"}}),
                          {"missing"});
}

TEST_CASE("files that go together settle which rows are samples, or are refused with the line") {
    const support::scratch_folder folder;
    const auto labels_of = [&](const char* inputs, const char* labels) -> ig::result<numbers> {
        const auto data =
            ig::from_files(ig::open_csv(folder.holding(inputs, "x")), ig::open_csv(folder.holding(labels, "y")));
        decltype(data)::batch_type batch;
        if (ig::status read = data.gather(ig::detail::natural_order(data.size()), batch); !read) return read;
        return values_of(std::get<1>(batch));
    };
    CHECK(labels_of("7,5\n4,2\n", "0\n2\n1\n").value() == numbers{2, 1});
    CHECK(labels_of("7,5\n4,2\n3,3\n", "0\n2\n1\n").value() == numbers{0, 2, 1});
    check_failure(labels_of("0\n7\n4\n", "0\n2\n1\n"), {"x: line 1 may be a header"});

    CHECK(labels_of("7,5\n,\n4,2\n,\n", "2\n1\n").value() == numbers{2, 1});
    CHECK(labels_of("7,5\n,\n4,2\n", "2\n\n1\n").value() == numbers{2, 1});
    check_failure(labels_of("7,5\n,\n4,2\n", "0\n2\n1\n"), {"x: line 2 is an empty row or a sample"});
    check_failure(labels_of("7,5\n,\n4,2\n3,3\n", "2\n1\n\n1\n"), {"y: line 3 is an empty row or a sample"});

    check_failure(ig::try_open_csv(folder.holding("7,5\n,\n4,2\n"), {.skip_empty_rows = false}), {"line 2"});
    CHECK(ig::open_csv(folder.holding("7\r\r\n4\r\r\n"), {.skip_empty_rows = false}).size() == 2);
    CHECK(ig::open_csv(folder.holding("7\n\"\"\n4\n"), {.skip_empty_rows = true}).size() == 2);
}

TEST_CASE("positions with gaps and round steps may be a header, and samples like those below are none") {
    const support::scratch_folder folder;
    std::uint32_t state = 1;
    const auto table = [&state](int rows, int columns, std::uint32_t values, bool fractions) {
        std::string content;
        for (int cell = 1; cell <= rows * columns; ++cell) {
            state = state * 1664525U + 1013904223U;
            const std::uint32_t drawn = state >> 8U;
            content += std::to_string(drawn % values);
            if (fractions) content += "." + std::to_string(drawn / values % 1000);
            content += cell % columns == 0 ? '\n' : ',';
        }
        return content;
    };
    const std::pair<std::string, std::string> cases[] = {{"0,2,3,4", table(200, 4, 256, false)},
                                                         {"0,1,2,4", table(12, 4, 256, false)},
                                                         {"1,3,4", table(12, 3, 256, false)},
                                                         {"0,2", table(50, 2, 256, false)},
                                                         {"0.5,1.0,2.0,4.0", table(12, 4, 3, true)}};
    for (const auto& [names, body] : cases) {
        CAPTURE(names);
        check_failure(ig::try_open_csv(folder.holding(names + "\n" + body)), {"line 1 may be a header or a sample"});
    }
    CHECK(ig::open_csv(folder.holding("1,3\n2,5\n3,7\n4,9\n5,11\n6,13\n7,15\n8,17\n9,19\n")).size() == 9);
    int refused = 0;
    for (const std::uint32_t values : {5U, 10U, 17U, 256U})
        for (int trial = 0; trial < 50; ++trial)
            refused += ig::try_open_csv(folder.holding(table(20, 3 + trial % 3, values, trial % 5 == 0))) ? 0 : 1;
    CHECK(refused <= 4);
}

} // namespace csv_files_test
