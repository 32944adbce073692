/// The constants that belong to a model's plans and are no parameters, since they change with the shapes.
#pragma once

#include <ingrain/ir/program.hpp>

#include <cstring>
#include <vector>

namespace ingrain::detail {

/// A block for each graph that has some. Graphs whose blocks are equal, as those of one shape are, share one.
class plan_constants {
public:
    std::size_t blocks() const { return blocks_.size(); }
    isize bytes() const {
        isize total = 0;
        for (const list<float>& each : blocks_) total += bytes_in(each);
        return total;
    }

    /// Afterwards the graph reads its constants from here, and counts all that are here as its memory.
    void take_from(program& p) {
        if (!p.constants.empty()) {
            const float* const first = keep(std::exchange(p.constants, {})).begin();
            for (tensor_record& each : p.tensors) {
                if (each.storage != storage::constants) continue;
                each.storage = storage::outside;
                each.offset = reinterpret_cast<isize>(first + each.offset);
            }
        }
        p.count_constants(bytes());
    }

    /// No plan may read the later ones any more.
    void keep_first(std::size_t count) { blocks_.resize(count); }

private:
    static isize bytes_in(const list<float>& block) { return block.size() * isize{sizeof(float)}; }

    const list<float>& keep(list<float> block) {
        for (const list<float>& known : blocks_)
            if (known.size() == block.size() &&
                std::memcmp(known.begin(), block.begin(), static_cast<std::size_t>(bytes_in(block))) == 0)
                return known;
        return blocks_.emplace_back(std::move(block));
    }

    std::vector<list<float>> blocks_; ///< A list that moves leaves its items where they are.
};

} // namespace ingrain::detail
