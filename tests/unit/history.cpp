/// A fit's history as CSV and as SVG.
#include <ingrain/io/history.hpp>

#include <doctest/doctest.h>

namespace history_test {

namespace ig = ingrain;

std::vector<ig::epoch_record> history() {
    std::vector<ig::epoch_record> records{{0, {}, 1.5}, {1, {}, 2}, {2, {}, 2}};
    for (ig::epoch_record& record : records) {
        record.readings.add("loss", {3, record.epoch + 1.0});
        record.readings.add("accuracy", {1, 4});
    }
    records[1].readings.add("=\"<a>\",&.loss", {0.75, 1});
    return records;
}

TEST_CASE("a history's table has a row an epoch, and keeps names as text") {
    CHECK(ig::detail::history_as_csv(history()) == R"(epoch,seconds,"loss","accuracy","'=""<a>"",&.loss"
1,1.5,3,0.25,
2,2,1.5,0.25,0.75
3,2,1,0.25,
)");
    CHECK(ig::detail::history_as_csv({}) == "epoch,seconds\n");
    CHECK(ig::try_save_history_csv(history(), "no such folder/history.csv").kind() == ig::failure::bad_file);
}

TEST_CASE("a loss curve spans its chart, leaves metrics out, and keeps names as text") {
    const std::string drawing = ig::detail::losses_as_svg(history());
    CHECK(drawing.find("points='64,16 304,166 544,216 '") != std::string::npos);
    CHECK(drawing.find(">=\"&lt;a&gt;\",&amp;.loss</text>") != std::string::npos);
    CHECK(drawing.find("accuracy") == std::string::npos);
    CHECK(ig::detail::losses_as_svg({}).find("nan") == std::string::npos);
}

} // namespace history_test
