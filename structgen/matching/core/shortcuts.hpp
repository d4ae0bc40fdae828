// Ways to tell what a state allows of many tokens at once, found on first use and remembered.
#pragma once

#include "automaton.hpp"
#include "tokens/vocabulary.hpp"

namespace structgen {

// Characters that all lead from a state to one other, and an ASCII one among them.
struct Group {
    ByteSet characters;
    uint8_t example = 0;
};

// A character of `first` and then some of `rest` are allowed up to `length` in all, and no further:
// a string's content, a number's digits or white space.
struct Run {
    Group first, rest;
    uint32_t length;
    ByteSet alive;  // The bytes that some state after the first character takes.
};

// Most characters lead to a `state` that they then stay in, and which allows much the same tokens:
// from the start of a key into any key that is no known word.
struct Loop {
    State state;
    uint8_t example;
    const CharClass* plain;  // If there is one, both states allow all text of this class.
};

class Shortcuts {
public:
    Shortcuts(Automaton& automaton, const Vocabulary& vocabulary)
        : automaton_(automaton), vocabulary_(vocabulary) {}

    std::optional<Loop> loop(State state);
    // The runs that can start with one of `bytes`. No two start alike. Valid until the next call.
    std::span<const Run> runs(State state, const ByteSet& bytes);

    size_t bytes() const { return bytes_of(index_) + bytes_of(entries_) + bytes_of(starts_); }

private:
    // A group that a run may start with. Looking for the run makes states, so that waits until it is needed.
    struct Start {
        Group group;
        bool is_sought = false;
        std::optional<Run> run{};
    };

    // A state's starts, the heaviest first.
    struct Entry {
        size_t first_start = 0, end_start = 0;
        bool is_loop_sought = false;
        std::optional<Loop> loop{};
    };

    // The address of a class, and the link to the counter that repeats it.
    using Round = std::pair<Address, Link>;

    uint32_t entry(State state);
    // Those of two characters or more, the heaviest first. Valid until the next call.
    std::span<const Group> groups(State state, const ByteSet& within);
    std::optional<Group> heaviest_group(State state, const ByteSet& within);
    const CharClass* free_class(State state, uint8_t example) const;
    std::optional<Loop> find_loop(State state, const Group& group);
    std::optional<Run> find_run(State state, const Group& first);
    bool find_rounds(State state, const ByteSet& characters, std::vector<Round>& rounds) const;
    std::optional<uint32_t> rounds_left(State state, State next, const ByteSet& characters);

    Automaton& automaton_;
    const Vocabulary& vocabulary_;
    std::vector<uint32_t> index_;
    std::vector<Entry> entries_{1};
    std::vector<Start> starts_;

    std::vector<Group> groups_;
    std::vector<Run> runs_;
    std::vector<Round> before_, after_;
};

}  // namespace structgen
