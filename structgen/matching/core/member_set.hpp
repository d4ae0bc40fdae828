// Members that may come in any order, as those of a JSON object may, and the cheapest way to finish them.
// structgen/gbnf/nodes.py has the definition, as `Unordered`.
#pragma once

#include <span>

#include "budget.hpp"
#include "distance.hpp"

namespace structgen {

// One bit for each condition.
using Conditions = uint64_t;

struct Member {
    Address body;
    Conditions meets;
};

// Members of which at most one may come.
struct Key {
    std::vector<Member> members;
    bool required = false;
    Conditions absence_meets = 0;
};

// All that matters about the members so far.
struct Written {
    std::vector<bool> keys;
    uint32_t count = 0;
    Conditions unmet = 0;
};

// Members that finish a set, and their length with a separator before each.
struct Plan {
    Distance length = kImpossible;
    std::vector<Address> bodies;
};

struct MemberSet {
    std::vector<Key> keys;
    std::vector<Member> others;  // These may come any number of times.
    Address separator = 0;
    uint32_t minimum = 1, maximum = kUnbounded;
    Conditions conditions = 0;

    // The program fills these in: the set's kMember and kSeparator, and the length of its cheapest plan.
    Address before_member = 0, after_member = 0;
    Distance shortest = kImpossible;

    Written nothing_written() const { return {std::vector<bool>(keys.size()), 0, conditions}; }

    // The shortest plan of `fewest` members or more. `distances` has the length of each address's rule.
    Plan cheapest(const Written& written, uint32_t fewest, std::span<const Distance> distances,
                  Budget& budget) const;
};

// The conditions that a key has a say in.
Conditions conditions_of(const Key& key);

}  // namespace structgen
