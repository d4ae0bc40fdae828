// The numbers that a program is made of.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace structgen {

using Address = uint32_t;
inline constexpr uint32_t kUnbounded = ~uint32_t{0};

// A number of bytes. Sums stop at kFar, so that only what matches nothing is kImpossible.
using Distance = uint64_t;
inline constexpr Distance kImpossible = ~Distance{0}, kFar = Distance{1} << 62;

inline Distance add(Distance left, Distance right) {
    return left == kImpossible || right == kImpossible ? kImpossible : std::min(left + right, kFar);
}

// Takes back a `part` that was added to make `sum`.
inline Distance subtract(Distance sum, Distance part) {
    return sum < kFar ? sum - part : sum;
}

}  // namespace structgen
