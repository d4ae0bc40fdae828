// A deterministic automaton over bytes, built as far as it is walked. A state is a set of parses.
// Every state but kDead can still be completed.
#pragma once

#include <functional>

#include "stacks.hpp"

namespace structgen {

using State = uint32_t;
inline constexpr State kDead = 0;

class Automaton {
public:
    explicit Automaton(const Program& program);
    Automaton(const Automaton&) = delete;

    const Program& program() const { return program_; }
    const Stacks& stacks() const { return stacks_; }
    Budget& budget() { return budget_; }
    size_t size() const { return facts_.size(); }
    size_t bytes() const;

    State start();
    // Complete, with nothing more to come.
    State finished();
    // The state that means here what `state` means in `other`.
    State import(const Automaton& other, State state);

    State step(State state, uint8_t byte) {
        const Facts& facts = facts_[state];
        if (!facts.alive.contains(byte)) return kDead;
        if (facts.row) {
            if (const State known = transitions_[facts.row + (byte - facts.lowest)]) return known;
        } else {
            for (size_t edge = 0; edge < facts.edges; ++edge)
                if (facts.edge_bytes[edge] == byte) return facts.edge_targets[edge];
        }
        return explore(state, byte);
    }

    // Where the token terminals that `matches` picks lead from `state`, joined with the state `as_text`.
    State step_terminals(State state, const std::function<bool(uint32_t)>& matches, State as_text);

    // Valid until the next step.
    std::span<const Item> items(State state) const { return states_[state]; }
    ByteSet alive(State state) const { return facts_[state].alive; }
    bool is_complete(State state) const { return facts_[state].complete; }
    bool expects_terminal(State state) const { return facts_[state].expects_terminal; }
    bool expects_class(State state) const { return facts_[state].expects_class; }
    bool is_inside_class(State state) const { return facts_[state].inside_class; }

    // The first bytes of the characters that lead from `state` to where the ASCII `character` does.
    ByteSet alike(State state, uint8_t character) const;

    // The bytes that `item` can take next.
    ByteSet bytes_for(const Item& item) const;

private:
    // One line of the processor's cache. Most states are left by a few bytes only, which it holds itself.
    struct alignas(64) Facts {
        static constexpr size_t kMostEdges = 5;

        ByteSet alive;
        std::array<State, kMostEdges> edge_targets{};
        uint32_t row = 0;  // With more edges: where the transitions for the bytes from `lowest` on start.
        std::array<uint8_t, kMostEdges> edge_bytes{};
        uint8_t edges = 0, lowest = 0;
        bool complete : 1 = false, expects_terminal : 1 = false;
        bool expects_class : 1 = false, inside_class : 1 = false;
        bool any_continuation : 1 = true;  // All continuation bytes lead to one state.
    };

    State explore(State state, uint8_t byte);
    void remember(State state, uint8_t byte, State next);
    State successor(State state, uint8_t byte);
    bool takes(const Item& item, uint8_t byte) const;
    State advance(std::span<const Item> takers, uint8_t byte);
    void advance_in_class(const Item& item, uint8_t byte);
    State intern(std::vector<Item>& items);

    const Program& program_;
    Budget budget_;
    Stacks stacks_;
    Interner<Item> states_;
    std::vector<Facts> facts_{1};
    std::vector<State> transitions_{kDead};  // kDead marks those that are not known yet.
    std::optional<State> start_;

    // Where a byte leads depends only on the items that take it, and many states have those in common.
    Interner<Item> kernels_;
    std::vector<State> kernel_targets_{kDead};
    std::vector<Item> takers_;
};

}  // namespace structgen
