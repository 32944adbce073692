#include "support/scratch_folder.hpp"

#include <ingrain/io/class_names.hpp>

namespace record_tests {

namespace ig = ingrain;
using support::check_failure;
using words = std::vector<std::string>;
using namespace std::string_literals;

ig::result<ig::record_file> opened(std::string_view content, const ig::record_options& chosen = {}) {
    const support::scratch_folder folder;
    return ig::record_file::try_open(folder.holding(content), chosen);
}

/// The names and then each row, as "a|b/1|2".
std::string shown(std::string_view content, const ig::record_options& chosen = {}) {
    ig::result<ig::record_file> file = opened(content, chosen);
    if (!file) return std::string(file.message());
    const auto joined = [](const words& cells) {
        std::string all;
        for (const std::string& cell : cells) all += cell + "|";
        return all.substr(0, all.size() - 1);
    };
    const std::vector<std::size_t> columns = ig::detail::natural_order(file.value().columns().size());
    std::string all = joined(file.value().columns());
    for (std::size_t row = 0; row < file.value().size(); ++row) all += "/" + joined(file.value().cells(row, columns));
    return all;
}

TEST_CASE("records: one table, however it was saved") {
    for (const std::string_view saved : {
             "text,topic\n\"a, b\nc\",x\n#1 5\" disk,y\n",
             "\xef\xbb\xbftext,topic\r\n\"a, b\r\nc\",x\r\n\"#1 5\"\" disk\",y",
             "text;topic\n\"a, b\nc\";x\n\n;\n#1 5\" disk;y\n\n",
             "text\ttopic\t\n\"a, b\nc\"\tx\t\n#1 5\" disk\ty\t\n",
             "sep=:\ntext:topic\n\"a, b\nc\":x\n#1 5\" disk:y\n",
             "My reviews,\n,\ntext,topic\n\"a, b\nc\",x\n#1 5\" disk,y\n",
             ",text,topic\n0,\"a, b\nc\",x\n1,#1 5\" disk,y\n",
             ",Unnamed: 0,text,topic\n0,0,\"a, b\nc\",x\n1,1,#1 5\" disk,y\n",
             "\"text\",\"topic\"\n\"1\",\"a, b\nc\",\"x\"\n\"2\",\"#1 5\"\" disk\",\"y\"\n",
             "text,topic\n\"a, b\nc\",x\ntext,topic\n#1 5\" disk,y\n",
             "{\"text\": \"a, b\\nc\", \"topic\": \"x\"}\r\n\r\n{\"topic\": \"y\", \"text\": \"#1 5\\\" disk\"}",
         }) {
        CAPTURE(saved);
        CHECK(shown(saved) == "text|topic/a, b\nc|x/#1 5\" disk|y");
        CHECK(shown(saved, {.wanted = {"Topic"}, .memory_limit = 4}) == "text|topic/a, b\nc|x/#1 5\" disk|y");
    }
    CHECK(shown("\xff\xfe"
                "a\0,\0b\0\n\0\xe9\0,\0y\0"s) == "a|b/é|y");

    const support::scratch_folder folder;
    gzFile packed = gzopen((folder / "packed").c_str(), "wb");
    gzputs(packed, "{\"a\": 1}\n");
    gzclose(packed);
    CHECK(ig::record_file::open(folder / "packed").cell(0, 0) == "1");
}

TEST_CASE("records: sentences without quoting") {
    CHECK(shown("text\nOne, two.\nThree\nFour, five, six\n") == "text/One, two./Three/Four, five, six");
    CHECK(shown("text\nYes, sir.\nNo, thanks.\n") == "text/Yes, sir./No, thanks.");
    CHECK(shown("text\na,b\nc,d\n", {.wanted = {"text"}}) == "text/a,b/c,d");
    CHECK(shown("text\n\"a, b\"\n\"\"\nc\n") == "text/a, b//c");
    CHECK(shown("text\n\"Go,\" she said\nc\n") == "text/\"Go,\" she said/c");
    CHECK(shown("text\ty\n\"Go,\" she said\t1\n\"open\t0\n") == "text|y/\"Go,\" she said|1/\"open|0");
    CHECK(shown("\"Go,\" she said\nc\n", {.separator = '\t', .header = false}) == "0/\"Go,\" she said/c");
    const std::string long_text(200'000, 'x');
    CHECK(opened("text,y\n" + long_text + ",1\n").value().cell(0, 0) == long_text);
}

TEST_CASE("records: a header is found, or asked for") {
    CHECK(shown("5.1,3.5,cat\n4.9,3.0,dog\n6.2,2.8,cat\n") == "0|1|2/5.1|3.5|cat/4.9|3.0|dog/6.2|2.8|cat");
    CHECK(shown("# a b\n1.5  2\n3  4\n") == "a|b/1.5|2/3|4");
    CHECK(shown("a b\nx y\n", {.separator = ' '}) == "a|b/x|y");
    CHECK(shown("0,1,2,y\n.5,.2,.1,a\n.3,.9,.4,b\n", {.wanted = {"y"}}) == "0|1|2|y/.5|.2|.1|a/.3|.9|.4|b");
    CHECK(shown("Made,today\ntext,y\na,b\n", {.wanted = {"text"}}) == "text|y/a|b");
    CHECK(shown("Made,today\ntext,y\na,b\n", {.skip_lines = 1}) == "text|y/a|b");
    for (const char* open :
         {"good,pos\nbad,neg\nfine,pos\n", "It was fine.\nIt was not.\n", "0,1,2\n.5,.2,.1\n.3,.9,.4\n"})
        check_failure(opened(open), {"line 1 may be a header or a sample"});
}

TEST_CASE("records: a row of units, or more of the header, is no sample") {
    const std::string body = "1,5,x\n2,6,y\n3,7,x\n4,8,y\n", rows = "/1|5|x/2|6|y/3|7|x/4|8|y";
    const ig::record_options named{.wanted = {"kind"}};
    CHECK(shown("mass,area,kind\nkg,m2,\n" + body, named) == "mass|area|kind" + rows);
    for (const std::string top : {"mass,area,kind\n-,-,\n", "mass,area,kind\nkg,-,-\n", "size,,kind\nmass,area,\n"})
        check_failure(opened(top + body, named), {"line 2", "like units or more of the header"});
    check_failure(opened("size,size,class\nmass,area,kind\n" + body), {"line 2", "more of the header"});
    CHECK(shown("mass,area,kind\nNA,,x\n" + body, named) == "mass|area|kind/NA||x" + rows);
    CHECK(shown("mass,area,kind\n5 kg,$3,x\n" + body, named) == "mass|area|kind/5 kg|$3|x" + rows);
    CHECK(shown("rooms,kind\nmore,x\n1,x\n2,y\n3,y\n4,y\nmore,y\n", named).starts_with("rooms|kind/more|x"));
}

TEST_CASE("records: mistakes are named by their line") {
    check_failure(opened("text,y\n\"a\nb\",1\nc, d,2\n"), {"line 4 has 3 cells, and the header 2", "quotation marks"});
    check_failure(opened("text,y\na,1\n#b\nc,1\n"), {"line 3 has 1 cell"});
    check_failure(opened("text,y\na,1\n\"b,2\nc,1\n"), {"line 3", "never closed"});
    check_failure(opened("text,y\na,1\ncaf\xe9,2\n"), {"line 3 is not UTF-8", "Windows-1252"});
    check_failure(opened("text,y\na,1\n,\nb,2\n", {.skip_empty_rows = false}), {"line 3 is an empty row"});
    check_failure(opened("n,a,b\nx,1,2\ny,3,4\nTotal,4,6\n"), {"line 4 is called 'Total'"});
    check_failure(opened("text,y\n"), {"no rows"});
    check_failure(opened("PK\3\4"), {"zip"});
    check_failure(opened("{\"a\": 1}\r\n\r\n{\"a\": \n"), {"line 3", "not valid JSON"});
    check_failure(opened("// made today\n{\"a\": 1}\n"), {"line 1", "not valid JSON"});
    check_failure(opened("{\"a\": 1, \"a\": 2}"), {"'a' twice"});
    check_failure(opened("[{\"a\": 1}]"), {"jq -c"});
}

TEST_CASE("records: JSON's values as text") {
    CHECK(shown(R"({"a": 1.50, "b": true, "c": null, "d": NaN})"
                "\n"
                R"({"e": " \"NaN", "a": -7})") == "a|b|c|d|e/1.50|true|||/-7|||| \"NaN");
    const ig::record_file file = opened(R"({"deep": [{"a": [2]}], "a": 1})").value();
    CHECK(file.cell(0, 1) == "1");
    check_failure(file.try_cell(0, 0), {"line 1, column 'deep'", "a list or an object"});
}

TEST_CASE("records: columns, lines and fingerprints") {
    const ig::record_file file = opened(",Été,b,b,c\n0,\"x\ny\",1,2,3\n1,z,4,5,6\n").value();
    CHECK(file.column(" ÉTÉ ") == 0);
    CHECK(file.column("1") == 0);
    CHECK(file.column("-1") == 3);
    CHECK(file.line(1) == 4);
    check_failure(file.try_column("0"), {"an index"});
    check_failure(file.try_column("b"), {"2 columns are named 'b'"});
    check_failure(file.try_column("d"), {"no column 'd'", "Été, b, b, c"});
    check_failure(file.try_cell(2, 0), {"no sample 2"});
    check_failure(file.try_cell(0, 4), {"no column 4"});
    const std::array<std::size_t, 1> first{0}, last{3};
    CHECK(file.fingerprint(last) == opened("{\"c\": 3}\n{\"c\": 6}").value().fingerprint(first));
    CHECK(file.fingerprint(last) != file.fingerprint(first));
}

TEST_CASE("records: the decimal mark") {
    CHECK(opened("a;b\n1.234;1,5\n").value().number(0, 0) == 1234);
    CHECK(opened("a,b\n\"1,234\",1.5\n").value().number(0, 0) == 1234);
    CHECK(opened("a,b\n1.234,1\n").value().number(0, 0) == 1.234);
    CHECK(opened("a;b\n1,234;1\n", {.decimal = ','}).value().number(0, 0) == 1.234);
    for (const char* open : {"a;b\n1,234;1\n", "a;b\n1.234;1\n", "a,b\n\"1,234\",1\n"})
        check_failure(opened(open).value().try_number(0, 0), {"line 2, column 'a'", "decimal option"});
}

TEST_CASE("class names: order and spellings") {
    const auto names = [](const words& labels) { return ig::class_names::of(labels).names(); };
    CHECK(names({"dog", " cat", "Dog", "dog", "Zebra"}) == words{"Zebra", "cat", "dog"});
    CHECK(names({"10", "2", "-1", "2.0", "2"}) == words{"-1", "2", "10"});
    CHECK(names({"9007199254740993", "9007199254740992"}).size() == 2);
    CHECK(names({"1.1", "1.10", "other"}).size() == 3);
    CHECK(names({"caf\u00e9", "cafe\u0301", "caf\u00e9", "tea"}) == words{"caf\u00e9", "tea"});
    CHECK(names({"a", "A", "b"}) == words{"A", "a", "b"});
    CHECK(names({"word", "WORD"}).size() == 2);
    CHECK(names({"M", "M", "M", "M", "M", "m", "F"}) == words{"F", "M"});
    CHECK(names({"no", "No", "no", "yes"}) == words{"no", "yes"});
    check_failure(ig::class_names::try_of(words{"a", " "}), {"label 2 is empty"});

    const ig::class_names stored({"dog", "Caf\u00e9", "1"}), letters({"a", "A", "b"});
    CHECK(stored.index_of(" DOG") == 0);
    CHECK(stored.index_of("cafe\u0301") == 1);
    CHECK(stored.index_of("1.0") == 2);
    CHECK_FALSE(stored.index_of("cat"));
    CHECK(letters.index_of("A") == 1);
    CHECK_FALSE(letters.index_of("B"));
}

TEST_CASE("class names: labels of a file") {
    CHECK(ig::labels_in(opened("x,y\n1,EU\n2,NA\n").value(), 1) == words{"EU", "NA"});
    check_failure(ig::try_labels_in(opened("x,y\n1,a\n2,\n").value(), 1), {"line 3, column 'y'", "empty"});
    check_failure(ig::try_labels_in(opened("x,y\n1,0\n2,NA\n").value(), 1), {"line 3", "missing label"});
}

TEST_CASE("csv_cell keeps a text a text") {
    for (const char* plain : {"cat", "-1", "+2.5", "é", ""}) CHECK(ig::csv_cell(plain) == plain);
    for (const std::string formula : {"=1+1", "+a", "-1+1", "@x", "-inf"})
        CHECK(ig::csv_cell(formula) == "'" + formula);
    CHECK(ig::csv_cell("\t1") == "\"'\t1\"");
    CHECK(ig::csv_cell("=a,\"b\"\n") == "\"'=a,\"\"b\"\"\n\"");
}

} // namespace record_tests
