#include "support/scratch_folder.hpp"

#include <ingrain/io/table_model.hpp>

namespace table_encoding_tests {

namespace ig = ingrain;
using support::check_failure;
using words = std::vector<std::string>;
using floats = std::vector<float>;

ig::record_file table(std::string_view content) {
    const support::scratch_folder folder;
    return ig::record_file::open(folder.holding(content));
}

/// The header, and a line for each number below `rows`.
ig::record_file table(std::string content, int rows, const std::function<ig::text<80>(int)>& line) {
    for (int row = 0; row < rows; ++row) content.append("\n").append(line(row));
    return table(content);
}

ig::result<ig::table_encoding> fitted(const ig::record_file& file, std::size_t held_out = 0) {
    return ig::table_encoding::try_fit(file, ig::detail::natural_order(file.columns().size()),
                                       ig::detail::natural_order(file.size() - held_out));
}

floats encoded(const ig::table_encoding& encoding, const ig::record_file& file) {
    floats values(file.size() * encoding.width(), NAN);
    encoding.encode(file, encoding.match(file), ig::detail::natural_order(file.size()), values.data()).check();
    return values;
}

TEST_CASE("table encoding: numbers, categories and missing values") {
    const ig::record_file file = table("size,colour\n1,red\n5,blue\nNA,red\n3,?\n9,Red\n100,green\n");
    const ig::table_encoding made = fitted(file, 2).value(), read = ig::table_encoding::parse(made.json());
    CHECK(made.json().find(R"({"name":"colour","type":"category","one_hot":["","blue","red"]})") != std::string::npos);
    CHECK(read.json() == made.json());
    CHECK(made.remarks().size() == 2);
    CHECK(made.shifts() == floats{3, 0, 0, 0});
    CHECK(made.factors()[0] == doctest::Approx(std::sqrt(3 / 8.0)));
    CHECK(encoded(read, file) == floats{1, 0, 0, 1, 5, 0, 1, 0, 3, 0, 0, 1, 3, 1, 0, 0, 9, 0, 0, 1, 100, 0, 0, 0});
    CHECK(encoded(read, table(R"({"Colour": "blue", "more": [], "size": 2.5})")) == floats{2.5, 0, 1, 0});
    check_failure(read.try_match(table("size,hue\n1,red\n")), {"no column 'colour'"});
    const words remarks = read.remarks_on(table("size,colour\n1,RED\n,blue\n2,red.\n3,teal\n"));
    REQUIRE(remarks.size() == 2);
    CHECK(remarks[0].find("line 3, column 'size': the value is missing") != std::string::npos);
    CHECK(remarks[1].ends_with("line 4, column 'colour': training did not see this category, so it counts as none "
                               "(2 of 4 rows)"));

    const ig::record_file spoilt = table("size,colour\nbig,red\n1e39,red\n");
    floats values(4);
    const std::array<std::size_t, 1> first{0}, second{1};
    check_failure(read.encode(spoilt, read.match(spoilt), first, values.data()), {"line 2", "'big' is not a number"});
    check_failure(read.encode(spoilt, read.match(spoilt), second, values.data()), {"line 3", "float32"});
}

TEST_CASE("table encoding: what is left out") {
    const auto line = [](int row) {
        return ig::text<80>{row * 7, ",", row + 501, ",name ", row, ",", 1990 + row, ",", row % 3 == 0 ? "more" : "2",
                            ",,4"};
    };
    const ig::table_encoding made = fitted(table("userId,sample,who,year,doors,nothing,same", 20, line)).value();
    CHECK(made.columns() == words{"year", "doors", "same"});
    CHECK(made.width() == 4);
    CHECK(made.factors().back() == 0);
    CHECK(made.remarks().size() == 6);

    const auto count = [](int row) { return ig::text<80>{row}; };
    CHECK(fitted(table("x", 20, count)).value().width() == 1);
    check_failure(fitted(table("index", 20, count)), {"no column is left", "numbers the rows"});
    const auto large = [](int row) { return ig::text<80>{1'000'000'000 + row % 5 * 40}; };
    CHECK(fitted(table("time", 20, large)).value().remarks().at(0).find("float32") != std::string::npos);
}

TEST_CASE("table encoding: a spoilt column of numbers is no category") {
    const auto stray = [](int row) { return row == 7 ? ig::text<80>{"see note"} : ig::text<80>{row % 3}; };
    check_failure(fitted(table("x", 30, stray)), {"line 9, column 'x'", "'see note' is not a number"});
    check_failure(fitted(table("x,y\n$5,1\n$5,2\n$7,1\n")), {"line 2", "'$5'"});
    check_failure(fitted(table("x;y\n1,234;1\n2,345;2\n")), {"line 2", "decimal option"});
    check_failure(fitted(table("x,x\n1,2\n3,4\n")), {"2 columns are named 'x'"});
}

TEST_CASE("table encoding: a stored one is checked") {
    check_failure(ig::table_encoding::try_parse("{"), {"not a JSON object"});
    check_failure(ig::table_encoding::try_parse(R"({"version": 2})"), {"version"});
    check_failure(ig::table_encoding::try_parse(R"({"version": 1, "columns": [{"name": "a", "type": "number"}]})"),
                  {"entry 1"});
}

TEST_CASE("table model: its seed and its head") {
    const ig::table_encoding encoding = fitted(table("x\n1\n3\n")).value();
    CHECK(ig::table_model(encoding, {.classes = 2}, 1) == ig::table_model(encoding, {.classes = 2}, 1));
    CHECK(ig::table_model(encoding, {.classes = 2}, 1) != ig::table_model(encoding, {.classes = 2}, 2));
    check_failure(ig::try_table_model(encoding, {.classes = 1}, 1), {"two classes or more"});
    check_failure(ig::try_table_model(encoding, {.mean = {1}}, 1), {"a deviation"});
}

} // namespace table_encoding_tests
