// Which members of a set a parse has read. A tally is numbered by its content and made when it is first
// reached, so a set of n keys costs what is visited of it, and not its 2^n subsets.
#pragma once

#include "program.hpp"
#include "tables.hpp"

namespace structgen {

// Never 0, which in a Link says that the set has not been entered.
using Tally = uint32_t;

class Tallies {
public:
    // A member after which the set can still be finished.
    struct Move {
        Address body;
        Tally tally;
    };

    Tallies(const Program& program, Budget& budget) : program_(program), budget_(budget) {}

    Tally start(uint32_t set);
    // Valid until the next call.
    std::span<const Move> moves(Tally tally);

    // The fewest bytes that finish the set after a member: 0 if it may end there.
    Distance after_member(Tally tally) const { return entries_[tally].after_member; }
    // The same after a separator, where a member has to come. Known once `moves` has been called.
    Distance after_separator(Tally tally) const { return entries_[tally].after_separator; }

    Written written(Tally tally) const { return written(entries_[tally].content); }

    // The tally that means here what `tally` means in `other`.
    Tally import(const Tallies& other, Tally tally);

    size_t bytes() const;

private:
    // The keys that have come are a list from the last to the first. List 0 is empty.
    struct KeyList {
        uint32_t key = 0, earlier = 0;

        bool operator==(const KeyList&) const = default;
        uint64_t hash(uint64_t seed) const { return mix(seed, key, earlier); }
    };

    struct Content {
        uint32_t set = 0, keys = 0, count = 0;
        Conditions unmet = 0;

        bool operator==(const Content&) const = default;
        uint64_t hash(uint64_t seed) const { return mix(mix(seed + unmet, set, keys), 0, count); }
    };

    struct Entry {
        Content content;
        Distance after_member = kImpossible, after_separator = kImpossible;
        size_t first_move = 0, end_move = 0;
        bool is_expanded = false;
    };

    void expand(Tally tally);
    Written written(const Content& content) const;
    uint32_t intern(KeyList keys);
    Tally intern(const Content& content, Distance after_member);

    const Program& program_;
    Budget& budget_;
    std::vector<KeyList> lists_{1};
    std::vector<Entry> entries_{1};
    std::vector<Move> moves_;
    ScratchMap<KeyList> list_numbers_;
    ScratchMap<Content> numbers_;
};

}  // namespace structgen
