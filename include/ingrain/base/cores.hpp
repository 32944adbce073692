/// How many cores this process may keep busy.
#pragma once

#include <ingrain/base/config.hpp>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <string>
#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace ingrain::detail {

/// Empty if it cannot be read.
inline std::string start_of_file(const std::string& path) {
    std::FILE* const file = std::fopen(path.c_str(), "r");
    if (file == nullptr) return {};
    std::array<char, 4096> letters{};
    const std::size_t size = std::fread(letters.data(), 1, letters.size(), file);
    static_cast<void>(std::fclose(file));
    return {letters.data(), size};
}

/// The lowest quota of a cgroup and those above it, in cores and rounded up. Version 2 has quota and period in one
/// file, version 1 in two, and no quota is "max" or -1.
inline int lowest_quota(const std::string& mount, std::string group) {
    for (long long lowest = INT_MAX;; group.erase(group.rfind('/'))) {
        const auto read = [&](const char* file) { return start_of_file(mount + group + file); };
        const std::string both = read("/cpu.max") + read("/cpu.cfs_quota_us") + read("/cpu.cfs_period_us");
        char* rest = nullptr;
        const long long quota = std::strtoll(both.c_str(), &rest, 10), period = std::strtoll(rest, nullptr, 10);
        if (quota > 0 && period > 0) lowest = std::min(lowest, (quota - 1) / period + 1);
        if (!group.starts_with('/')) return static_cast<int>(lowest);
    }
}

/// `membership` is the text of /proc/self/cgroup: lines of ID:CONTROLLERS:GROUP.
inline int cgroup_cores(const std::string& membership, const std::string& mount) {
    int cores = INT_MAX;
    for (std::size_t line = 0, end = 0; (end = membership.find('\n', line)) != std::string::npos; line = end + 1) {
        const std::size_t first = membership.find(':', line) + 1, second = membership.find(':', first);
        if (first == 0 || second > end) continue;
        const std::string controllers = "," + membership.substr(first, second - first) + ",";
        const std::string group = membership.substr(second + 1, end - second - 1);
        if (controllers == ",,") cores = std::min(cores, lowest_quota(mount, group));
        if (controllers.find(",cpu,") != std::string::npos)
            cores = std::min(cores, lowest_quota(mount + "/cpu", group));
    }
    return cores;
}

/// Those in the calling thread's affinity mask, as far as the quota of its cgroup goes.
inline int usable_cores() {
    auto cores = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
    if (cpu_set_t mask; ::sched_getaffinity(0, sizeof mask, &mask) == 0) cores = CPU_COUNT(&mask);
    cores = std::min(cores, cgroup_cores(start_of_file("/proc/self/cgroup"), "/sys/fs/cgroup"));
#endif
    return std::max(cores, 1);
}

} // namespace ingrain::detail
