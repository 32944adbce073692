/// Gives every buffer of the workspace an offset, so that no two that are live at once overlap.
#pragma once

#include <ingrain/ir/lifetimes.hpp>

#include <algorithm>
#include <limits>

namespace ingrain::detail {

struct placed_buffer {
    int tensor = 0;
    lifetime life;
    isize bytes = 0;
    isize offset = 0;
};

/// In the order in which their lives start.
constexpr list<placed_buffer> workspace_buffers(const program& p) {
    list<lifetime> lives = lifetimes_of(p);
    list<placed_buffer> buffers;
    const auto take = [&](int id, access /*use*/) {
        if (lives[id].first >= 0 && p.tensors[id].storage == storage::workspace)
            buffers.add({id, std::exchange(lives[id], {}), p.bytes_of(id)});
    };
    for (const port& each : p.ports)
        if (each.kind <= port_kind::target) take(p.tensors[each.tensor].base, access::write);
    for (const node& step : p.nodes) for_each_buffer(p, step, take);
    // Only inside an If or a While can a life start before the first use.
    for (int at = 1; at < buffers.size() && p.blocks.size() > 1; ++at)
        for (int to = at; to > 0 && buffers[to - 1].life.first > buffers[to].life.first; --to)
            std::swap(buffers[to - 1], buffers[to]);
    return buffers;
}

/// The most bytes that are live at once, which no placement can beat.
constexpr isize peak_bytes(const list<placed_buffer>& buffers, int steps) {
    list<isize> change(steps + 2, 0);
    for (const placed_buffer& buffer : buffers) {
        change[buffer.life.first] += buffer.bytes;
        change[buffer.life.last + 1] -= buffer.bytes;
    }
    isize live = 0, peak = 0;
    for (const isize bytes : change) peak = greater(peak, live += bytes);
    return peak;
}

/// The free parts of an arena, by offset. The last one has no end.
class free_space {
public:
    /// From the smallest gap that is large enough.
    constexpr isize take(isize bytes) {
        int best = gaps_.size() - 1;
        for (int at = best - 1; at >= 0; --at)
            if (gaps_[at].size() >= bytes && gaps_[at].size() <= gaps_[best].size()) best = at;
        const isize offset = std::exchange(gaps_[best].begin, gaps_[best].begin + bytes);
        if (gaps_[best].size() == 0) gaps_.erase(best);
        return offset;
    }
    /// From the lowest place that is clear of these parts, which are sorted by where they begin.
    constexpr isize take_beside(isize bytes, const list<interval>& reserved) {
        for (int at = 0;; ++at) {
            const interval gap = gaps_[at];
            if (gap.size() < bytes) continue;
            isize offset = gap.begin;
            for (const interval& part : reserved)
                if (part.begin < offset + bytes) offset = greater(offset, part.end);
            if (offset + bytes > gap.end) continue;
            gaps_[at].begin = offset + bytes;
            if (gaps_[at].size() == 0) gaps_.erase(at);
            if (offset > gap.begin) gaps_.insert(at, {gap.begin, offset});
            return offset;
        }
    }
    constexpr void give_back(interval part) {
        int next = 0;
        while (gaps_[next].begin < part.begin) ++next;
        if (gaps_[next].begin == part.end)
            gaps_[next].begin = part.begin;
        else
            gaps_.insert(next, part);
        if (next == 0 || gaps_[next - 1].end != part.begin) return;
        gaps_[next].begin = gaps_[next - 1].begin;
        gaps_.erase(next - 1);
    }

private:
    list<interval> gaps_{1, {0, std::numeric_limits<isize>::max()}};
};

/// In order of time, each into the smallest gap that holds it. Cheap at any size. They keep clear of a few
/// `fixed` ones, which are sorted by offset.
constexpr void place_by_best_fit(list<placed_buffer>& buffers, int steps, const list<placed_buffer>& fixed = {}) {
    // The buffers that die at each step, as linked lists.
    list<int> dying(steps + 1, -1), next(buffers.size(), -1);
    free_space space;
    list<interval> reserved;
    for (int at = 0, now = 0; at < buffers.size(); ++at) {
        placed_buffer& buffer = buffers[at];
        for (; now < buffer.life.first; ++now)
            for (int dead = dying[now]; dead >= 0; dead = next[dead])
                space.give_back({buffers[dead].offset, buffers[dead].offset + buffers[dead].bytes});
        if (reserved.size() > 0) reserved = {};
        for (const placed_buffer& other : fixed)
            if (other.life.last >= buffer.life.first && buffer.life.last >= other.life.first)
                reserved.add({other.offset, other.offset + other.bytes});
        buffer.offset = reserved.size() == 0 ? space.take(buffer.bytes) : space.take_beside(buffer.bytes, reserved);
        next[at] = std::exchange(dying[buffer.life.last], at);
    }
}

/// In the order given, each at the lowest offset that is free throughout its life. Tighter, but quadratic.
constexpr void place_by_first_fit(list<placed_buffer>& buffers) {
    list<placed_buffer> placed; // by offset
    for (placed_buffer& buffer : buffers) {
        buffer.offset = 0;
        for (const placed_buffer& other : placed) {
            if (other.life.last < buffer.life.first || buffer.life.last < other.life.first) continue;
            if (other.offset >= buffer.offset + buffer.bytes) break;
            buffer.offset = greater(buffer.offset, other.offset + other.bytes);
        }
        int position = placed.size();
        while (position > 0 && placed[position - 1].offset > buffer.offset) --position;
        placed.insert(position, buffer);
    }
}

constexpr void sort_from_largest(list<placed_buffer>& buffers) {
    std::sort(buffers.begin(), buffers.end(), [](const placed_buffer& a, const placed_buffer& b) {
        return a.bytes != b.bytes ? a.bytes > b.bytes : a.tensor < b.tensor;
    });
}

constexpr isize extent_of(const list<placed_buffer>& buffers) {
    isize end = 0;
    for (const placed_buffer& buffer : buffers) end = greater(end, buffer.offset + buffer.bytes);
    return end;
}

constexpr void adopt(program& p, const list<placed_buffer>& buffers) {
    for (const placed_buffer& buffer : buffers) p.tensors[buffer.tensor].offset = buffer.offset;
    p.region_bytes[static_cast<int>(region::workspace)] = extent_of(buffers);
}

constexpr void place_buffers(program& p) {
    list<placed_buffer> buffers = workspace_buffers(p);
    place_by_best_fit(buffers, p.nodes.size());
    adopt(p, buffers);
}

/// For too many buffers to place by first fit: the few that are a large part of the peak go first, so that no small
/// one splits the room that they need.
constexpr void place_largest_first(program& p, const list<placed_buffer>& buffers, isize peak) {
    constexpr int share = 8, most = 32;
    list<placed_buffer> large, others;
    for (const placed_buffer& buffer : buffers) (buffer.bytes * share >= peak ? large : others).add(buffer);
    if (large.size() == 0 || large.size() > most) return;
    sort_from_largest(large);
    place_by_first_fit(large);
    std::sort(large.begin(), large.end(),
              [](const placed_buffer& a, const placed_buffer& b) { return a.offset < b.offset; });
    place_by_best_fit(others, p.nodes.size(), large);
    for (const placed_buffer& buffer : large) others.add(buffer);
    if (extent_of(others) < p.region_bytes[static_cast<int>(region::workspace)]) adopt(p, others);
}

/// Where the first placement is over 2% off the peak, tries the tighter one: from the largest buffer down, and then
/// with the buffer that ended highest going first, for as many rounds as constant evaluation can afford.
constexpr void tighten_buffers(program& p) {
    constexpr int affordable = 250 * 250, most_rounds = 24;
    const isize& current = p.region_bytes[static_cast<int>(region::workspace)];
    list<placed_buffer> buffers = workspace_buffers(p);
    const isize peak = peak_bytes(buffers, p.nodes.size()), enough = peak * 51 / 50;
    const isize rounds = lesser(most_rounds, affordable / (isize{buffers.size()} * buffers.size() + 1));
    if (rounds == 0 && current > enough) place_largest_first(p, buffers, peak);
    for (isize round = 0; round < rounds && current > enough; ++round) {
        if (round == 0) {
            sort_from_largest(buffers);
        } else {
            placed_buffer* const highest =
                std::max_element(buffers.begin(), buffers.end(), [](const placed_buffer& a, const placed_buffer& b) {
                    return a.offset + a.bytes < b.offset + b.bytes;
                });
            std::rotate(buffers.begin(), highest, highest + 1);
        }
        place_by_first_fit(buffers);
        if (extent_of(buffers) < current) adopt(p, buffers);
    }
}

} // namespace ingrain::detail
